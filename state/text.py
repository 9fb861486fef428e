"""Text that every saver can store."""


def storable(text: str) -> str:
    """Postgres refuses NUL, and no serializer takes a lone surrogate."""
    return text.encode("utf-8", "replace").decode().replace("\0", "")
