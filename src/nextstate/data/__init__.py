"""Trajectory data: importing it from other tools, and curating it."""
