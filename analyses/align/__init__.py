"""Multiple sequence alignment. The names below are the public API; the modules are private.

Imports `tasks`, `formats` and `kernels`.
"""

from typing import TYPE_CHECKING

from helixbox.analyses.align.options import AlignOptions
from helixbox.analyses.lazy import from_api
from helixbox.tasks.errors import HelixboxError, InputError

if TYPE_CHECKING:
    from helixbox.analyses.align.api import Alignment, align

__all__ = ["AlignOptions", "Alignment", "HelixboxError", "InputError", "align"]
__getattr__ = from_api(__name__, __all__)  # numpy would add half to a command that a master runs
