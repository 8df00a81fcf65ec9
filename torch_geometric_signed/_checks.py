"""Argument checks shared by the whole package."""

from collections.abc import Collection


def check_choice(name: str, value: object, known: Collection[str]) -> None:
    """Raise an error that lists the known values unless ``value`` is one of them."""
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"Unknown {name} {value!r}; choose from {', '.join(map(repr, known))}")
