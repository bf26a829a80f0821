# The three stages at the size of Qwen-AgentWorld-35B-A3B, on one node of eight 141 GB GPUs.
# examples/fsdp_memory.py works out its memory. It has been checked on the meta device, and never run.
format: 1
model: Qwen/Qwen3.5-35B-A3B
accelerate: fsdp.yaml
stages:
  - stage: cpt
    data: ../corpus/pools/cpt.jsonl
    max_length: 8192
    accumulation: 4
    save_steps: 500
  - stage: sft
    data: ../corpus/pools/sft.jsonl
    max_length: 8192
    teacher: {base_url: "http://localhost:8001/v1", thinking: true}
    judge: {base_url: "http://localhost:8002/v1"}
  - stage: rl
    data: ../corpus/pools/rl.jsonl
    max_length: 8192
    max_new_tokens: 2048
    generations: 4
    vllm_url: "http://localhost:8003"  # on GPUs of its own
    judge: {base_url: "http://localhost:8002/v1"}
eval:
  data: ../corpus/pools/test.jsonl
  limit: 100
  model: {backend: transformers}
