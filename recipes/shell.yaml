# A world model of a shell, in under an hour on two cores. `make recipe` records its data.
format: 1
model: HuggingFaceTB/SmolLM2-135M-Instruct
stages:
  - stage: cpt
    data: ../runs/shell/cpt.jsonl
    max_length: 1024
    pack_length: 768
    max_steps: 280
    save_steps: 150
  - stage: sft  # with no `teacher`, the model learns from its own best answers
    data: ../runs/shell/sft.jsonl
    queries: 60
    max_length: 1024
  - stage: rl
    data: ../runs/shell/rl.jsonl
    max_length: 1024
    max_new_tokens: 48
    prompts: 2
    max_steps: 90
  - stage: cpt
    name: cpt-unweighted
    start: base
    data: ../runs/shell/cpt.jsonl
    turn_weights: false
    max_length: 1024
    pack_length: 768
    max_steps: 280
    save_steps: 150
eval:
  data: ../runs/shell/test.jsonl
  limit: 200
  model: {temperature: 0, confidence: tokens, concurrency: 4, max_tokens: 200}
export: rl
