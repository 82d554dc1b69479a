"""Tasks that turn a user's genome, genes and targets into what the tools read."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from helixbox.analyses.inputs import InputFile
from helixbox.analyses.variants.bundle import Genome, Index, read_lengths
from helixbox.analyses.variants.contig_names import check_contigs
from helixbox.analyses.variants.estimate import INDEXING, PREPARING
from helixbox.analyses.variants.shell import Done, Shell, open_shell
from helixbox.analyses.variants.splitting import Shard, shards
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats.bed import bed_text, read_bed
from helixbox.formats.genes import Interval, Transcript, read_genes
from helixbox.formats.reference import fai_text, tidy_reference
from helixbox.formats.regions import END, Region, united
from helixbox.formats.text import excerpt
from helixbox.tasks.contract import FileRef, TaskContext
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import save_chunks

# Every working file has a line for each contig in its header.
MAX_CONTIGS = 500_000

_CONTIG_NAME = re.compile(r"[\w!$%&+./:;?^|~-][\w!#$%&*+./:;=?@^|~-]*", re.ASCII)
_UNSAFE_IN_GFF = re.compile(r"[^\w.:+/()'-]")
# bcftools csq passes over a transcript whose biotype it does not know.
_NONCODING = ("rRNA", "miRNA", "snRNA", "snoRNA", "lincRNA", "pseudogene")


@dataclass(frozen=True)
class Targets:
    """By shard: BED of the targets in its padded regions, or None if it owns none."""

    of_shards: list[FileRef | None]


def prepare_genome(context: TaskContext, tools: Toolset, source: InputFile) -> Done[Genome]:
    lengths: dict[str, int] = {}
    with open_shell(context, PREPARING, tools) as shell:
        path, note = context.store.path(source.file), shell.notes.append
        fasta = context.store.create(
            lambda target: lengths.update(tidy_reference(path, source.name, target, note))
        )
        _check_genome(lengths, source.name)
        fai = save_chunks(context.store, [fai_text(lengths)])
        return shell.done(Genome(fasta, fai, sum(lengths.values()), len(lengths)))


def link_genome(shell: Shell, genome: Genome) -> None:
    shell.link("reference.fa", genome.fasta)
    shell.link("reference.fa.fai", genome.fai)


def build_index(context: TaskContext, tools: Toolset, fasta: FileRef, mapper: str) -> Done[Index]:
    with open_shell(context, INDEXING, tools) as shell:
        shell.link("reference.fa", fasta)
        if mapper == "bwa":
            shell.run("bwa index -p index reference.fa")
        else:  # in one part, however large, or mapping qualities would be wrong
            shell.run("minimap2 -x sr -t 1 -I 1000G -d /dev/stdout reference.fa", into="index.mmi")
        made = sorted(shell.folder.glob("index.*"))
        return shell.done({path.suffix: shell.save(path.name) for path in made})


def prepare_targets(
    context: TaskContext, tools: Toolset, source: InputFile, fai: FileRef, limit: int | None
) -> Done[Targets]:
    with open_shell(context, PREPARING, tools) as shell:
        lengths = read_lengths(context.store, fai)
        rows = list(read_bed(context.store.path(source.file), source.name))
        named = {region.contig: line for line, region in reversed(rows)}
        check_contigs(dict(reversed(named.items())), lengths, source.name, strict=True)
        for line, region in rows:
            if region.start >= lengths[region.contig]:
                raise _beyond_the_end(region.contig, lengths, source.name, line)
        by_contig: dict[str, list[Region]] = {}
        for region in united((region for _, region in rows), lengths):
            by_contig.setdefault(region.contig, []).append(region)

        def of(shard: Shard) -> FileRef | None:
            if not any(overlaps(shard.regions, by_contig)):
                return None
            return save_chunks(
                context.store, [bed_text(overlaps(shard.padded, by_contig)).encode()]
            )

        return shell.done(Targets([of(shard) for shard in shards(lengths, limit)]))


def overlaps(regions: tuple[Region, ...], others: Mapping[str, list[Region]]) -> Iterator[Region]:
    for contig, start, stop in regions:
        for other in others.get(contig, ()):
            if other.start < stop and start < other.stop:
                yield Region(contig, max(start, other.start), min(stop, other.stop))


def prepare_genes(
    context: TaskContext, tools: Toolset, source: InputFile, fai: FileRef
) -> Done[FileRef]:
    with open_shell(context, PREPARING, tools) as shell:
        lengths = read_lengths(context.store, fai)
        transcripts = read_genes(context.store.path(source.file), source.name)
        named: dict[str, int | None] = {}
        for each in transcripts:
            named.setdefault(each.contig, each.line)
        shell.notes += check_contigs(named, lengths, source.name, strict=False)
        usable = _usable([it for it in transcripts if it.contig in lengths], lengths, source, shell)
        repeats: Counter[str] = Counter()
        lines = (_as_ensembl_gff(each, repeats).encode() for each in usable)
        return shell.done(save_chunks(context.store, lines))


def _check_genome(lengths: Mapping[str, int], source: str) -> None:
    if len(lengths) > MAX_CONTIGS:
        remedy = "Leave out the shortest."
        raise InputError(f"there are over {MAX_CONTIGS:,} contigs", source=source, remedy=remedy)
    for name, length in lengths.items():
        if not _CONTIG_NAME.fullmatch(name):
            problem = f"BAM and VCF cannot hold the contig's name {excerpt(name)}"
            remedy = "Rename it, without commas, quotes, brackets or accents."
            raise InputError(problem, source=source, remedy=remedy)
        if length > END:
            problem = f"BAM cannot hold a contig of over {END:,} bases"
            raise InputError(problem, source=source, record=name, remedy="Split it.")


def _beyond_the_end(contig: str, lengths: Mapping[str, int], source: str, line: int) -> InputError:
    problem = f"this lies beyond the end of {contig!r}, which has {lengths[contig]:,} bases"
    remedy = "Use files that are of one assembly."
    return InputError(problem, source=source, line=line, remedy=remedy)


def _usable(
    transcripts: list[Transcript], lengths: Mapping[str, int], source: InputFile, shell: Shell
) -> list[Transcript]:
    """On a circular contig, a gene may run over the end."""
    usable: list[Transcript] = []
    passed_over: list[Transcript] = []
    for each in transcripts:
        if each.exons[0][0] > lengths[each.contig]:
            raise _beyond_the_end(each.contig, lengths, source.name, each.line)
        is_plain = each.strand != "?" and each.exons[-1][1] <= lengths[each.contig]
        (usable if is_plain else passed_over).append(each)
    if passed_over:
        shell.notes.append(
            f"{source.name}, line {passed_over[0].line}: passed over {len(passed_over):,} of the "
            "transcripts, which cross a contig's end or are not on one strand"
        )
    if other := next((it for it in usable if it.genetic_code not in ("", "1", "11")), None):
        shell.notes.append(
            f"{source.name}, line {other.line}: some genes use another genetic code, but their "
            "consequences follow the standard one"
        )
    return usable


def _as_ensembl_gff(transcript: Transcript, repeats: Counter[str]) -> str:
    """Each transcript gets a gene of its own, so that any of them can be read without the rest."""
    name = _UNSAFE_IN_GFF.sub("_", transcript.name)
    repeats[name] += 1
    if repeats[name] > 1:
        name = f"{name}~{repeats[name]}"
    exons, coding, forward = transcript.exons, transcript.coding, transcript.strand == "+"
    known = (
        each for each in _NONCODING if transcript.biotype.replace("lnc", "linc").endswith(each)
    )
    biotype = "protein_coding" if coding else next(known, "misc_RNA")
    whole, parent = (exons[0][0], exons[-1][1]), f"Parent=transcript:{name}"
    symbol = _UNSAFE_IN_GFF.sub("_", transcript.gene)

    def row(kind: str, interval: Interval, attributes: str, phase: object = ".") -> str:
        cells = transcript.contig, ".", kind, *interval, ".", transcript.strand, phase, attributes
        return "\t".join(map(str, cells)) + "\n"

    rows = [
        row("gene", whole, f"ID=gene:{name};biotype={biotype};Name={symbol}"),
        row("transcript", whole, f"ID=transcript:{name};Parent=gene:{name};biotype={biotype}"),
        *(row("exon", exon, parent) for exon in exons),
    ]
    phase = transcript.phase
    for start, end in coding if forward else reversed(coding):
        rows.append(row("CDS", (start, end), parent, phase))
        phase = (phase - (end - start + 1)) % 3
    left, right = ("five_prime_UTR", "three_prime_UTR")[:: 1 if forward else -1]
    for start, end in exons if coding else ():
        if start < coding[0][0]:
            rows.append(row(left, (start, min(end, coding[0][0] - 1)), parent))
        if end > coding[-1][1]:
            rows.append(row(right, (max(start, coding[-1][1] + 1), end), parent))
    return "".join(rows)
