"""A first look, on real ratings."""


def demo() -> None:
    """See a list with its confidence, made from real MovieLens ratings."""
