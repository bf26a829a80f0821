"""A bash and its utilities over an in-memory file system that may be only partly known.

Nothing here touches the host. Whatever cannot be computed exactly raises, and is never guessed:
see `signals`. All text is held one character to a byte (see `text`), as in the C locale.
"""
