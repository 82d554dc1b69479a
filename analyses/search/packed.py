"""A packed database: a manifest, and shard files that are named by their content.

A shard is arrays for mapping: residues and their offsets, titles and theirs, the CRC-32 of each
id, the version of the engines' layout, and whatever that prepared. The manifest is JSON.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from helixbox.analyses.search.alphabets import Kind, decode
from helixbox.analyses.search.engine import SHARD_LETTERS, Sequences, Shard, load_layout
from helixbox.analyses.search.reading import Entry, Texts, as_sequences, gather
from helixbox.formats.text import excerpt
from helixbox.tasks.contract import DIGEST, FileRef, Store
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import CHUNK_BYTES, describe_stream, map_arrays, save_mappable

FORMAT = 1
MAX_SHARD_SEQUENCES = 200_000
_FASTA_WIDTH = 80
_LETTERS_AT_ONCE = 10_000 * _FASTA_WIDTH
_OPEN_SHARDS = 16
_MAKE_AGAIN = "Make the database again from its sequences."


@dataclass(frozen=True)
class ShardFile:
    """`first` is the place of its first sequence in the database, from 0."""

    file: FileRef
    first: int
    sequences: int
    letters: int


@dataclass(frozen=True)
class Database:
    kind: Kind
    longest: int
    shards: tuple[ShardFile, ...]

    @property
    def letters(self) -> int:
        return sum(shard.letters for shard in self.shards)

    @property
    def sequences(self) -> int:
        return sum(shard.sequences for shard in self.shards)

    @property
    def files(self) -> list[FileRef]:
        return [shard.file for shard in self.shards]

    def manifest(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}).encode()

    @classmethod
    def from_manifest(cls, text: bytes, source: str) -> "Database":
        try:
            fields: dict[str, Any] = json.loads(text)
            if (version := fields["format"]) != FORMAT:
                problem = f"the database has format {version}, and this Helixbox reads {FORMAT}"
                raise InputError(problem, source=source, remedy=_MAKE_AGAIN)
            shards = [
                ShardFile(**each | {"file": FileRef(**each["file"])}) for each in fields["shards"]
            ]
            named = all(DIGEST.fullmatch(each.file.digest) for each in shards)
            if not (shards and named and fields["kind"] in SHARD_LETTERS):
                raise _damaged(source)
            return cls(fields["kind"], fields["longest"], tuple(shards))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _damaged(source) from None

    def verify(self, store: Store, source: str) -> None:
        """Reads every shard, to see that it has the content and the sizes that are listed."""
        shards, first, longest = [], 0, 0
        for listed in self.files:
            with store.path(listed).open("rb") as stream:
                if (file := describe_stream(stream)) != listed:
                    raise _damaged(source)
            sequences = MappedShard(store, file).sequences
            shards.append(ShardFile(file, first, len(sequences), len(sequences.residues)))
            first, longest = first + len(sequences), max(longest, int(sequences.lengths.max()))
        if Database(self.kind, longest, tuple(shards)).manifest() != self.manifest():
            raise _damaged(source)

    def check_kind(self, kind: Kind, source: str) -> None:
        if self.kind != kind:
            problem = f"this is a {self.kind} database, where a {kind} one is needed"
            raise InputError(problem, source=source, remedy="Use another database or program.")


def _damaged(source: str) -> InputError:
    return InputError("the database is damaged", source=source, remedy=_MAKE_AGAIN)


def pack(store: Store, kind: Kind, entries: Iterable[Entry]) -> Database:
    """Holds one shard in memory at a time."""
    layout = load_layout(kind)
    files, counts, letters, longest = [], [], [], 0
    for group in gather(entries, letters=SHARD_LETTERS[kind], count=MAX_SHARD_SEQUENCES):
        sequences = as_sequences(group)
        titles = Texts.join([entry.title for entry in group])
        checksums = np.array([crc32(_id(entry.title)) for entry in group], np.uint32)
        group.clear()
        arrays: list[NDArray[Any]] = [
            sequences.residues,
            sequences.offsets,
            *titles.arrays,
            checksums,
        ]
        files.append(
            save_mappable(store, *arrays, np.array([layout.VERSION]), *layout.prepare(sequences))
        )
        counts.append(len(sequences))
        letters.append(len(sequences.residues))
        longest = max(longest, int(sequences.lengths.max()))
    shards = map(ShardFile, files, accumulate(counts, initial=0), counts, letters)
    return Database(kind, longest, tuple(shards))


class MappedShard:
    def __init__(self, store: Store, file: FileRef) -> None:
        arrays = map_arrays(store, file)
        self.sequences, self.titles = Sequences(*arrays[:2]), Texts(*arrays[2:4])
        self._checksums, (self._layout,), *self._prepared = arrays[4:]
        self._key = file.digest

    def for_search(self, kind: Kind) -> Shard:
        """What another release prepared is prepared afresh, so that old databases still work."""
        layout = load_layout(kind)
        current = self._layout == layout.VERSION
        prepared = self._prepared if current else layout.prepare(self.sequences)
        return Shard(self.sequences, prepared, self._key)

    def candidates(self, checksums: NDArray[np.uint32]) -> list[int]:
        """The sequences whose ids have one of these checksums, which are sorted."""
        nearest = checksums.take(np.searchsorted(checksums, self._checksums), mode="clip")
        indices: list[int] = np.flatnonzero(nearest == self._checksums).tolist()
        return indices


def extract(
    store: Store, database: Database, ids: list[str] | None, source: str
) -> Iterator[bytes]:
    """FASTA of the sequences with these ids, in their order, or of the whole database.

    An id is a title's first word, matched exactly. All sequences that share it are given.
    A missing id is refused at once, before there is any output.
    """
    if ids is None:
        everything = ((each.file, at) for each in database.shards for at in range(each.sequences))
        return _fasta(store, database.kind, everything)
    places: dict[bytes, list[tuple[FileRef, int]]] = {
        name.encode(errors="replace"): [] for name in ids
    }
    checksums = np.array(sorted(map(crc32, places)), np.uint32)
    for file in database.files:
        shard = MappedShard(store, file)
        for index in shard.candidates(checksums):
            places.get(_id(shard.titles[index]), []).append((file, index))
    if missing := [name.decode() for name, found in places.items() if not found]:
        more = f", nor {len(missing) - 1:,} more of those given" if len(missing) > 1 else ""
        raise InputError(
            f"no sequence has the id {excerpt(missing[0])}{more}",
            source=source,
            remedy="An id is the whole first word of a header, as reports show it.",
        )
    return _fasta(store, database.kind, chain.from_iterable(places.values()))


def _id(title: bytes) -> bytes:
    return title.partition(b" ")[0]


def _fasta(store: Store, kind: Kind, places: Iterable[tuple[FileRef, int]]) -> Iterator[bytes]:
    """In chunks of about a megabyte."""
    opened = lru_cache(_OPEN_SHARDS)(partial(MappedShard, store))
    chunk = bytearray()
    for file, index in places:
        shard = opened(file)
        chunk += b">%b\n" % shard.titles[index]
        codes = shard.sequences[index]
        for start in range(0, len(codes), _LETTERS_AT_ONCE):
            letters = decode(codes[start : start + _LETTERS_AT_ONCE], kind)
            rows = range(0, len(letters), _FASTA_WIDTH)
            chunk += b"".join([letters[at : at + _FASTA_WIDTH] + b"\n" for at in rows])
            if len(chunk) >= CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
    yield bytes(chunk)
