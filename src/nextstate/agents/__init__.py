"""Policies, and the loop that plays them in any environment."""
