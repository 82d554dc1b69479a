"""What the header of a user's BAM or CRAM file says of its samples and libraries."""

import re
from dataclasses import dataclass
from pathlib import Path

from helixbox.formats.bam import damaged
from helixbox.formats.text import excerpt
from helixbox.tasks.errors import InputError

_MARKS_DUPLICATES = re.compile(r"markdup|samblaster|bamsormadup", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    """One library of one sample. Without `groups` it is the whole file. The first selection of a
    file also takes the reads that have no group.
    """

    sample: str = ""
    library: str = ""
    groups: tuple[str, ...] = ()
    is_first: bool = True
    is_marked: bool = False


def select_reads(path: Path, source: str, wanted: str) -> list[Selection]:
    """`wanted` renames the file's one sample, or picks one of several."""
    import pysam

    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            lines = str(file.header).splitlines()
    except (OSError, ValueError) as error:
        raise damaged(source, error) from None
    groups: dict[tuple[str, str], list[str]] = {}
    for line in (line for line in lines if line.startswith("@RG")):
        tags = {tag[:2]: tag[3:] for tag in line.split("\t")[1:]}
        groups.setdefault((tags.get("SM", ""), tags.get("LB", "")), []).append(tags.get("ID", ""))
    is_marked = any(_MARKS_DUPLICATES.search(line) for line in lines if line.startswith("@PG"))
    names = sorted({name for name, _ in groups})
    if wanted and len(names) > 1 and wanted not in names:
        problem = f"the file holds several samples, and none is called {excerpt(wanted)}"
        raise InputError(problem, source=source, remedy=f"Choose from {', '.join(names[:8])}.")
    return [
        Selection(name, library, tuple(ids) * (len(groups) > 1), not number, is_marked)
        for number, ((name, library), ids) in enumerate(groups.items())
        if len(names) == 1 or wanted in ("", name)
    ] or [Selection(is_marked=is_marked)]
