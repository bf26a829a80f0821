"""The memory that each GPU needs for recipes/agentworld-35b.yaml. No weight is allocated.

    python examples/fsdp_memory.py

Weights and optimiser state are counted. Activations are an estimate.
"""

from pathlib import Path

import torch
import transformers
import yaml

RECIPES = Path(__file__).parents[1] / "recipes"


def outline():
    """Transformers' defaults for this architecture are the 35B model's."""
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(transformers.Qwen3_5MoeTextConfig())


def gigabytes(model, launch, stage):
    config, layers = model.config, model.model.layers
    sizes = [sum(weight.numel() for weight in layer.parameters()) for layer in layers]
    total = model.num_parameters()
    tokens = stage["max_length"]  # this architecture gets one sequence a pass
    predicted = stage.get("max_new_tokens") or tokens
    routed = config.num_experts_per_tok * (config.hidden_size + 3 * config.moe_intermediate_size)
    parts = {
        "fp32 weights, gradients and Adam, sharded": 16 * total / launch["num_processes"],
        "two gathered layers and the embeddings": 8 * (2 * max(sizes) + total - sum(sizes)),
        "each layer's input": 2 * tokens * config.hidden_size * len(layers),
        "one layer's activations": 4 * tokens * (routed + 32 * config.hidden_size),
        "logits": 12 * predicted * config.vocab_size,
    }
    return {name: size / 1e9 for name, size in parts.items()}


def main():
    recipe = yaml.safe_load((RECIPES / "agentworld-35b.yaml").read_text())
    launch, model = yaml.safe_load((RECIPES / recipe["accelerate"]).read_text()), outline()
    print(f"{model.num_parameters() / 1e9:.1f}B parameters on {launch['num_processes']} GPUs")
    for stage in recipe["stages"]:
        parts = gigabytes(model, launch, stage)
        print(f"{stage['stage']}: {sum(parts.values()):.0f} GB")
        for name, size in parts.items():
            print(f"  {size:5.1f}  {name}")


if __name__ == "__main__":
    main()
