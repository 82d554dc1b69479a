"""Tasks that join the shards into the files that a user gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from helixbox.analyses.variants.bundle import Genome, read_lengths
from helixbox.analyses.variants.estimate import JOINING
from helixbox.analyses.variants.headers import ReadGroup, fits_old_index, sam_header
from helixbox.analyses.variants.preparing import link_genome
from helixbox.analyses.variants.shell import Done, Shell, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats.tsv import guarded, tsv_line
from helixbox.tasks.contract import FileRef, Store, TaskContext
from helixbox.tasks.store import load_chunks, save_chunks

# Other lines tell of dates, commands and scratch files, and would make equal results differ.
_DECLARATIONS = (b"##FILTER=", b"##INFO=", b"##FORMAT=")
_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")


@dataclass(frozen=True)
class Indexed:
    file: FileRef
    suffix: str
    index: FileRef
    index_suffix: str


@dataclass(frozen=True)
class Pieces:
    """Of each shard that was called, in order."""

    headers: list[FileRef]
    records: list[FileRef]
    rows: list[FileRef]
    thin: list[FileRef]


@dataclass(frozen=True)
class Joined:
    vcf: Indexed
    table: FileRef
    thin: FileRef


def join_variants(
    context: TaskContext,
    tools: Toolset,
    pieces: Pieces,
    fai: FileRef,
    samples: list[str],
    columns: list[str],
) -> Done[Joined]:
    store = context.store
    with open_shell(context, JOINING, tools) as shell:
        lengths = read_lengths(store, fai)
        lines = chain.from_iterable(_lines(store, file) for file in dict.fromkeys(pieces.headers))
        header = [
            b"##fileformat=VCFv4.2\n##source=Helixbox\n",
            *(f"##contig=<ID={name},length={size}>\n".encode() for name, size in lengths.items()),
            *dict.fromkeys(line for line in lines if line.startswith(_DECLARATIONS)),
            "\t".join([*_COLUMNS, *samples]).encode() + b"\n",
        ]
        feed = chain(header, _contents(store, pieces.records))
        shell.run("bcftools view --no-version -Oz", feed=feed, into="variants.vcf.gz")
        suffix = ".tbi" if fits_old_index(lengths) else ".csi"
        shell.run(f"bcftools index -{suffix[1]} variants.vcf.gz")
        table = save_chunks(
            store, chain([tsv_line(columns).encode()], _contents(store, pieces.rows))
        )
        thin = save_chunks(store, _thin_regions(store, pieces.thin, samples))
        return shell.done(Joined(_saved(shell, "variants", ".vcf.gz", suffix), table, thin))


def encode_cram(
    context: TaskContext, tools: Toolset, bam: FileRef, genome: Genome, header: Done[FileRef]
) -> Done[FileRef]:
    with open_shell(context, JOINING, tools) as shell:
        link_genome(shell, genome)
        shell.link("header.sam", header.value)
        shell.link("own.bam", bam)
        cram = shell.output(
            "samtools reheader --no-PG header.sam own.bam",
            "samtools view --no-PG -C -T reference.fa -",
        )
        return shell.done(cram)


def write_header(
    context: TaskContext,
    tools: Toolset,
    genome: Genome,
    sample: str,
    groups: tuple[ReadGroup, ...],
    programs: dict[str, str],
    with_checksums: bool,
) -> Done[FileRef]:
    """CRAM names each contig by a checksum, which would otherwise be made for every shard."""
    with open_shell(context, JOINING, tools) as shell:
        lines = sam_header(read_lengths(context.store, genome.fai), groups, sample).splitlines()
        if with_checksums:
            link_genome(shell, genome)
            contigs = shell.text("samtools dict -H -u reference.fa reference.fa").splitlines()
            lines[1 : 1 + genome.contigs] = contigs
        lines += [f"@PG\tID:{name}\tPN:{name}\tVN:{version}" for name, version in programs.items()]
        return shell.done(save_chunks(context.store, (f"{line}\n".encode() for line in lines)))


def join_reads(
    context: TaskContext,
    tools: Toolset,
    fai: FileRef,
    header: Done[FileRef],
    suffix: str,
    *pieces: FileRef | Done[FileRef],
) -> Done[Indexed]:
    """Their compressed blocks are copied as they are."""
    with open_shell(context, JOINING, tools) as shell:
        files = (piece.value if isinstance(piece, Done) else piece for piece in pieces)
        names = (shell.link(f"piece{number}{suffix}", file) for number, file in enumerate(files))
        shell.write("pieces", "".join(f"{name}\n" for name in names))
        shell.link("header.sam", header.value)
        shell.run(f"samtools cat --no-PG -h header.sam -b pieces -o reads{suffix}")
        index = ".bai" if fits_old_index(read_lengths(context.store, fai)) else ".csi"
        shell.run(f"samtools index -{index[1]} reads{suffix}")
        return shell.done(_saved(shell, "reads", suffix, ".crai" if suffix == ".cram" else index))


def _saved(shell: Shell, stem: str, suffix: str, index_suffix: str) -> Indexed:
    index = shell.save(stem + suffix + index_suffix)
    return Indexed(shell.save(stem + suffix), suffix, index, suffix + index_suffix)


def _contents(store: Store, files: Sequence[FileRef]) -> Iterator[bytes]:
    return chain.from_iterable(load_chunks(store, file) for file in files)


def _lines(store: Store, file: FileRef) -> Iterator[bytes]:
    with store.path(file).open("rb") as stream:
        yield from stream


def _thin_regions(store: Store, files: Sequence[FileRef], samples: list[str]) -> Iterator[bytes]:
    """In order, and whole again where a shard's end had cut one."""
    lines = chain.from_iterable(_lines(store, file) for file in files)
    for contig, rows in groupby(map(bytes.split, lines), key=lambda row: row[0]):
        regions: list[list[int]] = []
        last_of: dict[int, list[int]] = {}
        for start, stop, sample in (map(int, row[1:]) for row in rows):
            if sample in last_of and last_of[sample][1] == start:
                last_of[sample][1] = stop
            else:
                last_of[sample] = [start, stop, sample]
                regions.append(last_of[sample])
        for start, stop, sample in sorted(regions):
            yield b"%s\t%d\t%d\t%s\n" % (contig, start, stop, guarded(samples[sample]).encode())
