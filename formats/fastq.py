"""Short reads in bulk: a look at a file's start, cutting it into chunks, and checking a chunk."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from helixbox.formats.text import BLOCK_SIZE, excerpt, read_blocks
from helixbox.tasks.errors import InputError

MAX_READ_LENGTH = 1000
_SAMPLED_READS = 400
_MATE_NUMBER = re.compile(r"/[12]$")
_OTHER_MATE_NUMBER = re.compile(r"[._:-][12]$")


@dataclass(frozen=True)
class Start:
    """What the first reads tell. `first` is the first one's name, without its comment."""

    first: str
    read_length: int
    bytes_per_read: float
    is_interleaved: bool
    is_phred64: bool
    second: str


def look_at_start(path: str | os.PathLike[str], source: str) -> Start:
    with closing(read_blocks(path, source)) as blocks:
        text = next(blocks, (1, ""))[1]
    if not text.strip():
        raise InputError("the file is empty", source=source, remedy="Check the step that made it.")
    lines = text.rstrip().split("\n", 4 * _SAMPLED_READS)[: 4 * _SAMPLED_READS]
    if not (lines[0].startswith("@") and "".join(lines[2:3]).startswith("+")):
        raise InputError(
            f"this is not FASTQ with four lines to a read: it starts with {excerpt(lines[0])}",
            source=source,
            line=1,
            remedy="Give reads as FASTQ, BAM or CRAM.",
        )
    names = [_name(line[1:]) for line in lines[::4] if line]
    length = max(1, sum(map(len, lines[1::4])) // len(lines[1::4]))
    if length > MAX_READ_LENGTH:
        problem = (
            f"the reads have {length:,} bases on average, and the limit is {MAX_READ_LENGTH:,}"
        )
        raise InputError(problem, source=source, remedy="This pipeline is for short reads.")
    qualities = "".join(lines[3::4]) or "I"
    return Start(
        names[0],
        length,
        4 * sum(len(line) + 1 for line in lines) / len(lines),
        len(names) > 1 and all(map(are_mates, names[::2], names[1::2])),
        # Illumina's old scale runs from ";" to "i". Today's ends at "K", or else at "~".
        min(qualities) >= ";" and "Z" <= max(qualities) <= "j",
        "".join(names[1:2]),
    )


def are_mates(first: str, second: str) -> bool:
    return not need_renaming(first, second) or (
        (first[-1:], second[-1:]) == ("1", "2")
        and _OTHER_MATE_NUMBER.sub("", first) == _OTHER_MATE_NUMBER.sub("", second)
    )


def need_renaming(first: str, second: str) -> bool:
    """Mappers take reads for mates only if their names are equal, but for a final /1 and /2."""
    return _MATE_NUMBER.sub("", first) != _MATE_NUMBER.sub("", second)


class Cutter:
    """Hands out a file's lines by count, without looking at them one by one."""

    def __init__(self, blocks: Iterable[tuple[int, str]], source: str) -> None:
        self._texts = _whole_reads(blocks, source)
        self._text = next(self._texts, "")
        self.lines = 0

    def has_more(self, lines: int = 1) -> bool:
        """Whether at least so many are left. It reads that far ahead."""
        while self._text.count("\n") < lines and (more := next(self._texts, "")):
            self._text += more
        return self._text.count("\n") >= lines

    def take(self, lines: int) -> Iterator[str]:
        goal = self.lines + lines
        while self._text and self.lines < goal:
            text, rest = self._text, ""
            if (count := text.count("\n")) > goal - self.lines:
                count = goal - self.lines
                rest = text.split("\n", count)[-1]
                text = text[: -len(rest)]
            self.lines += count
            self._text = rest or next(self._texts, "")
            yield text


def check_chunk(
    paths: Sequence[Path],
    sources: Sequence[str],
    lines_before: int,
    *,
    interleaved: bool,
    renamed: Sequence[IO[bytes]] = (),
) -> None:
    """Refuses a malformed read, or mates whose names differ.

    `renamed` gets the first and the second mates, without the numbers that end their names.
    """
    import dnaio

    for path, source in zip(paths, sources, strict=True) if renamed else ():
        _check_format(path, source, lines_before)
    try:
        with _reads(paths, interleaved) as reads:
            for mates in reads if renamed else deque(reads, 0):
                for mate, stream in zip(mates, renamed, strict=True):
                    mate.name = _OTHER_MATE_NUMBER.sub("", mate.id)
                    stream.write(mate.fastq_bytes())
    except dnaio.FileFormatError as error:
        for path, source in zip(paths, sources, strict=True):
            _check_format(path, source, lines_before)
        raise _unpaired(paths, sources, lines_before) from error


@contextmanager
def _reads(paths: Sequence[Path], interleaved: bool = False) -> Iterator[Any]:
    import dnaio

    opened: Any = dnaio.open  # its overloads know no list of paths
    with opened(*paths, fileformat="fastq", interleaved=interleaved, open_threads=0) as reads:
        yield reads


def _check_format(path: Path, source: str, lines_before: int) -> None:
    import dnaio

    try:
        with _reads([path]) as reads:
            deque(reads, 0)
    except dnaio.FileFormatError as error:
        raise InputError(
            f"this is not FASTQ ({error.message.splitlines()[0][:200].rstrip('.')})",
            source=source,
            line=None if error.line is None else lines_before + error.line + 1,
            remedy="Check that the file is complete, and has four lines to a read.",
        ) from None


def _unpaired(paths: Sequence[Path], sources: Sequence[str], lines_before: int) -> InputError:
    with _reads(paths[:1]) as firsts, _reads(paths[-1:]) as seconds:
        one = iter(firsts)
        pairs = enumerate(zip(one, one if len(paths) == 1 else seconds, strict=False))
        number, (first, second) = next(it for it in pairs if not it[1][0].is_mate(it[1][1]))
    return mates_differ(first.id, second.id, sources, lines_before + number * 8 // len(paths) + 1)


def mates_differ(first: str, second: str, sources: Sequence[str], line: int) -> InputError:
    return InputError(
        f"the reads {excerpt(first)} and {excerpt(second)} are not mates",
        source=" and ".join(sources),
        line=line,
        remedy="Give both files of one run, with their reads in the same order.",
    )


def _name(header: str) -> str:
    return "".join(header.split(None, 1)[:1])


def _whole_reads(blocks: Iterable[tuple[int, str]], source: str) -> Iterator[str]:
    """The text without empty lines at its end, but for those of a last read with no bases."""
    held, last_line = "", 0
    for line, text in blocks:
        if not (body := text.rstrip()):
            held = (held + text)[:BLOCK_SIZE]  # they end the file, or else it is refused
            continue
        end = text.index("\n", len(body)) + 1
        yield held + text[:end]
        held, last_line = text[end:], line + body.count("\n")
    if last_line % 4 == 3 and held:
        yield "\n"
    elif last_line % 4:
        raise InputError(
            "the file ends in the middle of a read",
            source=source,
            line=last_line,
            remedy="Check that it is complete, and has four lines to a read.",
        )
