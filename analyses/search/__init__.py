"""Similarity search with BLAST's five programs. The names below are the public API; the modules
are private.

Imports `tasks`, `formats` and `kernels`.
"""

from typing import TYPE_CHECKING

from helixbox.analyses.lazy import from_api
from helixbox.analyses.search.options import SearchOptions
from helixbox.formats.blast.model import Hit, Hsp, QueryResult
from helixbox.tasks.errors import HelixboxError, InputError

if TYPE_CHECKING:
    from helixbox.analyses.search.api import SearchResult, search

__all__ = [
    "HelixboxError",
    "Hit",
    "Hsp",
    "InputError",
    "QueryResult",
    "SearchOptions",
    "SearchResult",
    "search",
]
__getattr__ = from_api(__name__, __all__)
