"""Training an agent's policy."""
