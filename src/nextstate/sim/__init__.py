"""The simulator: worlds, episodes, and the responders that answer their steps."""
