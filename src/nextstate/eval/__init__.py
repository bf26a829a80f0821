"""Measuring a simulator: AgentWorldBench, and fidelity on any trajectories."""
