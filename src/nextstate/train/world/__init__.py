"""Training a world model."""
