"""The task that cuts a file of reads into chunks, and each chunk into portions."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from typing import IO

from helixbox.analyses.inputs import InputFile
from helixbox.analyses.variants import splitting
from helixbox.analyses.variants.estimate import SPLITTING
from helixbox.analyses.variants.shell import Done, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats import fastq
from helixbox.formats.text import read_blocks
from helixbox.tasks.contract import FileRef, Store, TaskContext
from helixbox.tasks.errors import InputError


@dataclass(frozen=True)
class Portion:
    """A gzip member of `size` bytes."""

    size: int
    lines_before: int
    lines: int


@dataclass(frozen=True)
class Piece:
    """What a chunk has of one file."""

    file: FileRef
    portions: tuple[Portion, ...]

    @property
    def lines(self) -> int:
        return sum(portion.lines for portion in self.portions)

    def read(self, store: Store) -> Iterator[tuple[Portion, bytes]]:
        with store.path(self.file).open("rb") as stream:
            for portion in self.portions:
                yield portion, stream.read(portion.size)


def split_reads(
    context: TaskContext,
    tools: Toolset,
    source: InputFile,
    lines_per_read: int,
    bases_per_read: int,
    genome_length: int,
    reads_per_task: int | None,
) -> Done[list[Piece]]:
    sizes = splitting.chunk_sizes(bases_per_read, genome_length)
    if reads_per_task:
        sizes = repeat(reads_per_task)
    with (
        open_shell(context, SPLITTING, tools) as shell,
        closing(read_blocks(context.store.path(source.file), source.name)) as blocks,
    ):
        cutter, pieces = fastq.Cutter(shell.until_cancelled(blocks), source.name), []
        while cutter.has_more():
            portions = _portions(cutter, next(sizes), bases_per_read, lines_per_read)
            pieces.append(_cut(context.store, cutter, portions))
        if cutter.lines % lines_per_read:
            problem = "the mates stand in turn, but the last read has none"
            raise InputError(problem, source=source.name, remedy="Check that the file is complete.")
        return shell.done(pieces)


def _portions(
    cutter: fastq.Cutter, reads: int, bases_per_read: int, lines_per_read: int
) -> Iterator[int]:
    """In lines. The file's end joins this chunk if it would be too short for one of its own."""
    yield from (lines_per_read * each for each in splitting.portion_sizes(reads, bases_per_read))
    least = lines_per_read * splitting.MIN_READS
    if reads >= splitting.MIN_READS and not cutter.has_more(least):
        yield least


def _cut(store: Store, cutter: fastq.Cutter, lines_of_portions: Iterable[int]) -> Piece:
    from xopen import xopen

    portions = []

    def write(target: IO[bytes]) -> None:
        for lines in lines_of_portions:
            if not cutter.has_more():
                return
            start, before = target.tell(), cutter.lines
            with xopen(target, "wb", compresslevel=1, threads=0, format="gz") as stream:
                stream.writelines(text.encode() for text in cutter.take(lines))
            portions.append(Portion(target.tell() - start, before, cutter.lines - before))

    file = store.create(write)
    return Piece(file, tuple(portions))
