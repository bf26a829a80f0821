#!/bin/sh
# The parts of training that need a teacher, with SmolLM2-1.7B as one. Run `make recipe` first.
# The last command fails if the teacher gives no usable answer.
set -eu
small=HuggingFaceTB/SmolLM2-135M-Instruct teacher=HuggingFaceTB/SmolLM2-1.7B-Instruct

nextstate train prompts runs/shell/test.jsonl --out runs/stages/prompts \
  --model $small --max-tokens 24 --context-length 768 \
  --teacher-model $teacher --teacher-max-tokens 160 \
  --runs 2 --rounds 1 --study-turns 3 --validation-turns 12 --test-turns 24
nextstate train sft runs/shell/cpt.jsonl --model runs/recipe/cpt --out runs/stages/taught \
  --teacher-model $teacher --no-teacher-guided --teacher-max-tokens 96 \
  --teacher-context-length 1024 --queries 5 --samples 1 --threshold 0.5 --max-length 1024
