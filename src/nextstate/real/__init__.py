"""Real environments, each an `Env` like the simulator."""
