"""Messages to the master from processes in which a board can run code.

Such a message is never pickled. It is plain data, checked against its dataclass on arrival.
"""

import dataclasses
from functools import cache
from typing import Any, get_args

import msgpack

from helixbox.tasks.contract import DIGEST
from helixbox.tasks.store import files_in

# File names that are not UTF-8 hold surrogates.
_TEXT = {"unicode_errors": "surrogatepass"}


def encode(message: object) -> bytes:
    packed: bytes = msgpack.packb([type(message).__name__, message], default=_simplify, **_TEXT)
    return packed


def decode(packed: bytes, union: Any) -> Any:
    """Raises ValueError unless it is a sound message of one of the union's dataclasses."""
    kinds = {kind.__name__: kind for kind in get_args(union) or [union]}
    try:
        name, fields = msgpack.unpackb(packed, **_TEXT)
        message = _adapter(kinds[name]).validate_python(fields)
    except (KeyError, TypeError, msgpack.UnpackException) as error:
        raise ValueError(f"no known message ({error!r})") from None
    # A digest becomes part of a path.
    if not all(DIGEST.fullmatch(file.digest) for file in files_in(message)):
        raise ValueError("a file's name is no digest")
    return message


def _simplify(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return value.item() if hasattr(value, "item") else list(value)  # NumPy's numbers; sets


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # here, since a driver only encodes

    return TypeAdapter(kind)
