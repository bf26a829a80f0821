# A world model of a shell, in about twenty minutes on one core. `make recipe` records its data.
format: 1
model: HuggingFaceTB/SmolLM2-135M-Instruct
stages:
  - stage: cpt
    data: ../runs/shell/cpt.jsonl
    max_length: 1024
    pack_length: 768
    save_steps: 200
eval:
  data: ../runs/shell/test.jsonl
  limit: 150
  model: {temperature: 0, confidence: tokens, max_tokens: 64}
export: cpt
