"""Works out where each input's results go, and refuses clashes before any work starts."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from helixbox.formats.file_names import ARCHIVE_SUFFIXES, stem
from helixbox.formats.output import check_writable
from helixbox.tasks.errors import InputError


def plan_outputs(
    inputs: Sequence[str], outputs: Mapping[str, tuple[str, str]]
) -> list[dict[str, str]]:
    """For each input, the path of each kind of output.

    `outputs` gives each kind's target and suffix. A target is a folder, made if need be, when
    there are several inputs, when it ends in a slash, or when it is one already.
    """
    for kind, (target, _) in outputs.items():
        if not target:
            raise InputError(f"the path for the {kind} is empty")
        if target.lower().endswith(ARCHIVE_SUFFIXES):
            remedy = "Write a plain file, or pipe standard output into a compressor."
            raise InputError("results are not compressed", source=target, remedy=remedy)
    folders = {
        target
        for target, _ in outputs.values()
        if len(inputs) > 1 or target.endswith("/") or Path(target).is_dir()
    }
    if "-" in folders:
        raise InputError("several inputs need a folder for their results", remedy="Give -o FOLDER.")
    plans = [
        {
            kind: str(Path(target, stem(source) + suffix)) if target in folders else target
            for kind, (target, suffix) in outputs.items()
        }
        for source in inputs
    ]
    holders = {
        os.path.realpath(source): f"the input {source}" for source in inputs if source != "-"
    }
    for source, plan in zip(inputs, plans, strict=True):
        for kind, path in plan.items():
            if path == "-" or (Path(path).exists() and not Path(path).is_file()):
                continue
            holder = f"the {kind} of {source}"
            if earlier := holders.get(os.path.realpath(path)):
                problem = f"{holder} would replace {earlier}"
                raise InputError(problem, source=path, remedy="Rename one, or write elsewhere.")
            holders[os.path.realpath(path)] = holder
    for folder in folders:
        make_folder(folder)
    for plan in plans:
        for path in plan.values():
            check_writable(path)
    return plans


def make_folder(folder: str) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made a folder ({error.strerror})", source=folder) from None
