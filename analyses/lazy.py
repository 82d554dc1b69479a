"""Keeps an analysis's engine out of commands that need only its options."""

from collections.abc import Callable, Collection
from importlib import import_module


def from_api(package: str, names: Collection[str]) -> Callable[[str], object]:
    """A `__getattr__` for the package, which imports its module `api` on first use."""

    def load(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.api"), name)

    return load
