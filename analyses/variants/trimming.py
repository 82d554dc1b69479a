"""Checks and trims a chunk's reads with fastp, a portion at a time.

fastp reads on while its output waits for the mapper, and would keep the whole chunk in memory.
"""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass

from helixbox.analyses.variants.chunks import Piece
from helixbox.analyses.variants.read_quality import ReadQuality, found_adapter, parse_fastp
from helixbox.analyses.variants.shell import Shell, ToolError
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats import fastq
from helixbox.tasks.store import CHUNK_BYTES


@dataclass(frozen=True)
class Recipe:
    """How to map a lane's chunks. `sources` are what messages call its files."""

    mapper: str
    group: str
    sources: tuple[str, ...]
    trim: bool
    is_interleaved: bool
    is_phred64: bool
    needs_renaming: bool

    @property
    def is_paired(self) -> bool:
        return self.is_interleaved or len(self.sources) == 2


def trimmed(
    shell: Shell,
    tools: Toolset,
    pieces: tuple[Piece, ...],
    recipe: Recipe,
    on_quality: Callable[[ReadQuality], None],
) -> Generator[bytes, None, None]:
    """FASTQ, with mates in turn."""
    adapter_flag = ""
    for mates in zip(*(piece.read(shell.store) for piece in pieces), strict=True):
        portions, contents = zip(*mates, strict=True)
        names = _checked_reads(shell, contents, portions[0].lines_before, recipe)
        with shell.reading(_fastp(tools, recipe, names) + adapter_flag) as stream:
            while block := stream.read(CHUNK_BYTES):
                yield block
        try:
            quality = parse_fastp(report := shell.read("fastp.json"))
        except ValueError:
            raise ToolError("fastp's report is cut short, most likely by a full disk") from None
        if quality.reads != (given := sum(portion.lines for portion in portions) // 4):
            raise ToolError(f"fastp read only {quality.reads:,} of {given:,} reads", shell.log(0))
        on_quality(quality)
        # Looking for the adapter of single reads takes ten times as long as trimming them.
        if recipe.trim and not recipe.is_paired and not adapter_flag:
            adapter = found_adapter(report)
            adapter_flag = f" --adapter_sequence {adapter}" if adapter else " -A"


def _checked_reads(
    shell: Shell, contents: tuple[bytes, ...], lines_before: int, recipe: Recipe
) -> list[str]:
    """The names of the files to trim."""
    names = [f"reads{mate}.fq.gz" for mate in range(1, len(contents) + 1)]
    for name, content in zip(names, contents, strict=True):
        (shell.folder / name).write_bytes(content)
    renamed = ["reads1.fq", "reads2.fq"] * recipe.needs_renaming
    with ExitStack() as stack:
        fastq.check_chunk(
            [shell.folder / name for name in names],
            recipe.sources,
            lines_before,
            interleaved=recipe.is_interleaved,
            renamed=[stack.enter_context((shell.folder / name).open("wb")) for name in renamed],
        )
    return renamed or names


def _fastp(tools: Toolset, recipe: Recipe, names: list[str]) -> str:
    """One thread keeps the reads in order. Counting duplicates would take it a gigabyte."""
    words = [f"fastp --thread 1 --stdout --json fastp.json --html /dev/null --in1 {names[0]}"]
    if len(names) == 2:
        words.append(f"--in2 {names[1]}")
    elif recipe.is_interleaved:
        words.append("--interleaved_in")
    if recipe.is_phred64:
        words.append("--phred64")
    if tools.is_at_least("fastp", (0, 22)):
        words.append("--dont_eval_duplication")
    if not recipe.trim:
        words.append("-A -G -Q --length_required 1")
    return " ".join(words)
