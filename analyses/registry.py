"""The analyses that a cluster can run, by name."""

import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helixbox.analyses.estimates import Estimate
from helixbox.analyses.inputs import InputFile
from helixbox.analyses.options import describe
from helixbox.formats.file_names import stem
from helixbox.formats.text import excerpt
from helixbox.tasks.contract import FileRef, Runner, Store
from helixbox.tasks.errors import InputError

# Import strings, so that start-up pays only for the analysis in use. One that has its folder's name
# is also a command. docs/extending.md shows how to add one.
BUILT_IN = {
    "align": "helixbox.analyses.align.job:ANALYSIS",
    "blast": "helixbox.analyses.search.job:SEARCH",
    "add_database": "helixbox.analyses.search.job:ADD_DATABASE",
    "variants": "helixbox.analyses.variants.job:VARIANTS",
    "add_reference": "helixbox.analyses.variants.job:ADD_REFERENCE",
    "kmers": "helixbox.analyses.kmers.job:ANALYSIS",
    "tally": "helixbox.analyses.tally.job:BUILD",
    "tally_merge": "helixbox.analyses.tally.job:MERGE",
    "tally_call": "helixbox.analyses.tally.job:CALL",
    "tally_coverage": "helixbox.analyses.tally.job:COVERAGE",
    "tally_spectrum": "helixbox.analyses.tally.job:SPECTRUM",
    "tally_qc": "helixbox.analyses.tally.job:QUALITY",
    "tally_plot": "helixbox.analyses.tally.job:PLOT",
    "sweep": "helixbox.analyses.sweep.job:ANALYSIS",
}

# The roles of two attachments. A user attaches a file of sequences to search. Only the master
# attaches a manifest: that of a named database, or of what an earlier job packed from that file.
SEQUENCES, MANIFEST = "sequences", "packed_database"
# The kind of a named database that is a genome, with its indexes, genes and known variants.
REFERENCE_KIND = "reference"
# The master also attaches the modules that a job asks for, each as `module/NAME/ARCHITECTURE`.
MODULE, ANY_ARCHITECTURE = "module", "any"


@dataclass(frozen=True)
class Inputs:
    """`attachments` are further files by their role; `extras` name optional outputs to make."""

    main: InputFile
    attachments: Mapping[str, InputFile]
    extras: Collection[str]


@dataclass(frozen=True)
class Output:
    """It is called `name`, a path in the job's folder, or else after the input, with `suffix`."""

    file: FileRef
    suffix: str = ""
    name: str = ""

    def name_for(self, input_name: str) -> str:
        return self.name or stem(input_name) + self.suffix


@dataclass(frozen=True)
class Packed:
    """A database that outlives the job that made it: under `name`, or else for later jobs that
    attach the same sequences.
    """

    manifest: FileRef
    shards: list[FileRef]
    kind: str
    sequences: int
    letters: int
    name: str | None


@dataclass(frozen=True)
class Outputs:
    files: dict[str, Output]  # by kind
    notes: list[str]
    packed: Packed | None = None


@dataclass(frozen=True)
class Attachment:
    """A further file that a job may have. With `many`, each is named `ROLE/NAME`.

    The form has no field for one that is not `offered`.
    """

    role: str
    description: str
    required: bool = False
    many: bool = False
    offered: bool = True

    def covers(self, name: str) -> bool:
        return name.startswith(f"{self.role}/") if self.many else name == self.role


@dataclass(frozen=True)
class Analysis:
    """`extras` and `attachments` are those that a job may name. The words are for its form.

    An analysis that searches a database has `database_kind`, which tells it from the options.
    One with a `reference_role` needs that attachment, or else a named reference.
    `estimate` runs on the master as a job is submitted, so it may read only the start of a file.
    With `gathers`, the files chosen on the page make one job: the first is its input, and the
    others are attachments of that role. One that is not `listed` is left off the start page,
    because the page of another's result leads to it.
    One that runs users' programs has `modules`, which reads from the input (its path and name) the
    modules that it asks for, with their versions. Only a user who has the right may submit it.
    """

    options: Callable[..., Any]
    run: Callable[[Runner, Inputs, Any], Outputs]
    max_input_bytes: int
    extras: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    title: str = ""
    input_description: str = ""
    database_kind: Callable[[Any], str] | None = None
    admins_only: bool = False
    estimate: Callable[[Store, Inputs, Any], Estimate] | None = None
    gathers: str | None = None
    listed: bool = True
    reference_role: str | None = None
    modules: Callable[[Path, str], Mapping[str, str | None]] | None = None

    def refusal(self, *, is_admin: bool, may_sweep: bool) -> str | None:
        """Why such a user may not submit it."""
        if self.modules and not (is_admin or may_sweep):
            return "a sweep runs your own programs, which needs a right that an admin must give you"
        return "only an admin may do this" if self.admins_only and not is_admin else None

    def parse_options(self, given: Mapping[str, Any]) -> Any:
        if unknown := given.keys() - {option.name for option in describe(self.options)}:
            raise InputError(f"there is no option {min(unknown)!r}")
        return self.options(**given)

    def check_attachments(self, names: Collection[str]) -> None:
        for name in names:
            if not any(each.covers(name) for each in self.attachments):
                roles = ", ".join(each.role + "/NAME" * each.many for each in self.attachments)
                remedy = f"Choose from {roles}." if roles else None
                raise InputError(f"the analysis has no attachment {name!r}", remedy=remedy)
        for each in self.attachments:
            if each.required and not any(map(each.covers, names)):
                raise InputError(f"the attachment {each.role!r} is missing: {each.description}")


def check_database_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}", name):
        raise InputError(
            f"{excerpt(name)} cannot be a database's name",
            remedy="Use up to 100 letters, digits and _.+- with a letter or digit first.",
        )


def command_names() -> list[str]:
    return [name for name in BUILT_IN if BUILT_IN[name].startswith(f"helixbox.analyses.{name}.")]


def load_analysis(name: str, added: Mapping[str, str]) -> Analysis:
    """`added` gives the import strings of a site's own analyses."""
    known = {**BUILT_IN, **added}
    if name not in known:
        raise InputError(
            f"there is no analysis {name!r}", remedy=f"Choose from {', '.join(known)}."
        )
    analysis: Analysis = pkgutil.resolve_name(known[name])
    return analysis


def all_analyses(added: Mapping[str, str]) -> dict[str, Analysis]:
    return {name: load_analysis(name, added) for name in {**BUILT_IN, **added}}
