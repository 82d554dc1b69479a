"""Tasks that turn a chunk of reads or a user's BAM file into sorted slices."""

import re
from contextlib import closing
from dataclasses import dataclass

from helixbox.analyses.inputs import InputFile
from helixbox.analyses.variants import splitting
from helixbox.analyses.variants.bundle import Genome, Index, read_lengths
from helixbox.analyses.variants.chunks import Piece
from helixbox.analyses.variants.contig_names import check_contigs
from helixbox.analyses.variants.estimate import IMPORT_SORT_MEMORY, MAPPING, SORT_MEMORY
from helixbox.analyses.variants.headers import ReadGroup, sam_header
from helixbox.analyses.variants.mapped_files import Selection
from helixbox.analyses.variants.preparing import link_genome
from helixbox.analyses.variants.read_quality import ReadQuality, combined
from helixbox.analyses.variants.shell import Done, Shell, ToolError, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.analyses.variants.trimming import Recipe, trimmed
from helixbox.formats.bam import damaged
from helixbox.formats.bed import bed_text
from helixbox.tasks.contract import FileRef, TaskContext
from helixbox.tasks.errors import InputError

_OUT_OF_ORDER = re.compile("Unsorted positions|not continuous|not in a single|cannot be indexed")


@dataclass(frozen=True)
class Layout:
    """What decides the shards."""

    fai: FileRef
    genome_length: int
    bases_per_task: int | None


@dataclass(frozen=True)
class Slices:
    """A BAM file for each padded shard, and a last one of the reads that mapped nowhere."""

    files: list[FileRef]
    quality: ReadQuality | None = None


def map_chunk(
    context: TaskContext,
    tools: Toolset,
    index: Index,
    pieces: tuple[Piece, ...],
    recipe: Recipe,
    layout: Layout,
    work: float,
) -> Done[Slices]:
    with open_shell(context, MAPPING, tools) as shell:
        for suffix, file in index.items():
            shell.link(f"index{suffix}", file)
        mapper = _mapper(recipe, splitting.mapping_cores(layout.genome_length))
        sorting = _sort(SORT_MEMORY, level=0)
        qualities: list[ReadQuality] = []
        with closing(trimmed(shell, tools, pieces, recipe, qualities.append)) as reads:
            shell.run(mapper, "samtools fixmate -m -u - -", sorting, feed=reads)
        slices = Slices(_slice(shell, layout), combined(qualities))
        context.advance(work)
        return shell.done(slices)


def import_mapped(
    context: TaskContext,
    tools: Toolset,
    source: InputFile,
    selection: Selection,
    group: str,
    to_be_marked: bool,
    genome: Genome,
    layout: Layout,
    work: float,
) -> Done[Slices]:
    """The reads pass through text, which puts them under our header and its order of contigs."""
    with open_shell(context, MAPPING, tools) as shell:
        link_genome(shell, genome)
        shell.link("given", source.file)
        lengths = read_lengths(context.store, genome.fai)
        shell.write("header.sam", sam_header(lengths, [ReadGroup(group, group)], group))
        shell.write("groups", "".join(f"{each}\n" for each in selection.groups))
        chosen = ("-R groups" if selection.is_first else "-D RG:groups") * bool(selection.groups)
        pairing = ["samtools collate -O -u - collating", "samtools fixmate -m -u - -"]
        try:
            is_in_order = _check_header(shell.text("samtools view -H given"), lengths, source.name)
            writing = _sort(IMPORT_SORT_MEMORY, level=1)
            if is_in_order and not to_be_marked:
                writing = "samtools view -1 --write-index -o sorted.bam -"
            shell.run("samtools quickcheck given")
            shell.run(
                f"samtools view -T reference.fa {chosen} given",
                "cat header.sam -",
                f"samtools addreplacerg -R {group} -u -",
                *pairing * to_be_marked,
                writing,
            )
        except ToolError as error:
            if not error.said:
                raise
            if "MD5" in shell.log(0):
                problem = "this CRAM file was written against another reference"
                raise InputError(problem, source=source.name, remedy="Give that one.") from None
            if _OUT_OF_ORDER.search(error.said):
                problem = "the header says that the reads are sorted, but they are not"
                remedy = "Run 'samtools sort' on the file."
                raise InputError(problem, source=source.name, remedy=remedy) from None
            raise damaged(source.name, error.said) from None
        slices = Slices(_slice(shell, layout))
        context.advance(work)
        return shell.done(slices)


def _mapper(recipe: Recipe, threads: int) -> str:
    batch = threads * splitting.BATCH_BASES_PER_CORE
    shared = rf"-t {threads} -K {batch} -R '@RG\tID:{recipe.group}'"
    if recipe.mapper == "bwa":
        return f"bwa mem {shared} {'-p ' * recipe.is_paired}index -"
    return f"minimap2 -a -x sr {shared} --frag={'yes' if recipe.is_paired else 'no'} index.mmi -"


def _sort(memory: int, level: int) -> str:
    return (
        f"samtools sort -m {memory // 10**6}M -T sorting -l {level} --write-index -o sorted.bam -"
    )


def _slice(shell: Shell, layout: Layout) -> list[FileRef]:
    files = []
    for shard in splitting.shards(read_lengths(shell.store, layout.fai), layout.bases_per_task):
        shell.write("shard.bed", bed_text(shard.padded))
        files.append(shell.output("samtools view --no-PG -1 -M -L shard.bed sorted.bam"))
    return [*files, shell.output("samtools view --no-PG -1 sorted.bam '*'")]


def _check_header(header: str, lengths: dict[str, int], source: str) -> bool:
    """Whether it says that the reads are in the reference's order."""
    rows = (line.split("\t")[1:] for line in header.splitlines() if line.startswith("@SQ"))
    theirs = {tags["SN"]: int(tags["LN"]) for tags in ({t[:2]: t[3:] for t in r} for r in rows)}
    if not theirs:
        remedy = "Turn it into FASTQ with 'samtools fastq'."
        raise InputError("these reads have not been mapped", source=source, remedy=remedy)
    check_contigs(dict.fromkeys(theirs), lengths, source, strict=True)
    for name, length in theirs.items():
        if length != lengths[name]:
            raise InputError(
                f"the contig {name!r} has {length:,} bases here, but {lengths[name]:,} in the "
                "reference",
                source=source,
                remedy="Give the reference that the reads were mapped to.",
            )
    is_sorted = re.match(r"@HD\t.*SO:coordinate", header) is not None
    return is_sorted and list(theirs) == [name for name in lengths if name in theirs]
