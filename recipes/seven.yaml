# One small model for all seven domains. examples/balance_corpus.py writes its data.
format: 1
model: HuggingFaceTB/SmolLM2-135M-Instruct
stages:
  - stage: cpt
    data: ../runs/seven/train.jsonl
    max_length: 1024
    save_steps: 150
eval:
  data: ../runs/seven/test.jsonl
  limit: 20
  model: {temperature: 0, confidence: tokens, concurrency: 4, context_length: 1800}
