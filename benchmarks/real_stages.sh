#!/bin/sh
# The parts of training that need a second model, run with real ones at the smallest size.
# Run `make recipe` first. The last command fails if the teacher gives no usable answer.
set -eu
small=HuggingFaceTB/SmolLM2-135M-Instruct larger=HuggingFaceTB/SmolLM2-360M-Instruct

nextstate train rl runs/shell/rl.jsonl --model runs/recipe/cpt --out runs/stages/judged \
  --judge-model $larger --judge-temperature 0 --generations 4 --max-steps 4 --updates 1 \
  --max-length 1024 --max-new-tokens 48
nextstate train prompts runs/shell/sft.jsonl --model $small --max-tokens 48 --out runs/stages/prompts \
  --teacher-model $larger --teacher-max-tokens 200 \
  --runs 2 --rounds 1 --study-turns 2 --validation-turns 6 --test-turns 8
nextstate train sft runs/shell/sft.jsonl --model runs/recipe/cpt --out runs/stages/taught \
  --teacher-model $larger --no-teacher-guided --teacher-max-tokens 96 \
  --queries 2 --samples 2 --threshold 0.1 --max-length 1024
