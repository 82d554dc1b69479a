"""Nucleotide tallies of a cohort. The names below are the public API; the modules are private.

Imports `tasks`, `formats` and `kernels`.
"""

from typing import TYPE_CHECKING

from helixbox.analyses.lazy import from_api
from helixbox.tasks.errors import HelixboxError, InputError

if TYPE_CHECKING:
    from helixbox.analyses.tally.api import Block, Call, Sample, Tally, build, merge

__all__ = ["Block", "Call", "HelixboxError", "InputError", "Sample", "Tally", "build", "merge"]
__getattr__ = from_api(__name__, __all__)  # an idle master should not pay for h5py
