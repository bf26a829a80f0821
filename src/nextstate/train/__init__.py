"""Training a world model: continued pre-training, fine-tuning on reasoning, and RL."""
