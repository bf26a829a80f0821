"""Tasks, which run the same in a simulated and a real environment."""
