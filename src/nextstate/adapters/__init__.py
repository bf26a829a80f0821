"""Worlds in the shapes that other libraries expect. Import each adapter from its own module."""
