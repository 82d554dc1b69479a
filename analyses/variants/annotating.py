"""The task that normalises, filters and annotates one shard's calls."""

from collections import Counter
from dataclasses import dataclass

from helixbox.analyses.variants import gatk, table
from helixbox.analyses.variants.bundle import Annotation, Genome
from helixbox.analyses.variants.calling import Calls
from helixbox.analyses.variants.cohort import Scope, called_regions
from helixbox.analyses.variants.deleted_bases import mark_deleted
from helixbox.analyses.variants.estimate import ANNOTATING
from helixbox.analyses.variants.known_variants import link_known
from helixbox.analyses.variants.preparing import link_genome
from helixbox.analyses.variants.shell import Done, Shell, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats.bed import bed_text
from helixbox.formats.tsv import tsv_line
from helixbox.tasks.contract import FileRef, TaskContext
from helixbox.tasks.store import save_chunks


@dataclass(frozen=True)
class Finishing:
    """What is the same for every shard."""

    genome: Genome
    genes: FileRef | None
    annotations: tuple[Annotation, ...]
    stems: tuple[str, ...]
    min_quality: float
    min_depth: int
    filtering: gatk.Filtering | None

    @property
    def fields(self) -> list[str]:
        return [field for each in self.annotations for field in (each.label, *each.fields)]


@dataclass(frozen=True)
class Finished:
    """`header` is the VCF's lines that start with ##. `records` and `rows` have no header."""

    header: FileRef
    records: FileRef
    rows: FileRef
    counts: Counter[table.Counted]


def annotate_shard(
    context: TaskContext, tools: Toolset, calls: Done[Calls], scope: Scope, finishing: Finishing
) -> Done[Finished]:
    with open_shell(context, ANNOTATING, tools) as shell:
        link_genome(shell, finishing.genome)
        called_regions(shell, scope)
        name = shell.link("calls.bcf", calls.value.bcf)
        if finishing.filtering:
            name = gatk.apply_filter(shell, finishing.filtering, name)
        name = _normalise(shell, name, finishing)
        pipe = *_filtering(name, finishing), *_consequences(shell, scope, finishing)
        shell.run(*pipe, into=(name := "ours.bcf"))
        shell.write("shard.bed", bed_text(scope.shard.regions))
        for annotation in finishing.annotations:
            name = _add_known(shell, name, annotation)
        shell.run(f"bcftools view --no-version {name}", into="final.vcf")
        return shell.done(_tabulate(shell, finishing))


def _normalise(shell: Shell, calls: str, finishing: Finishing) -> str:
    """With the padding, where a deletion may start that reaches into the shard."""
    shell.write("stems", "".join(f"{stem}\n" for stem in finishing.stems))
    with (
        shell.reading(
            f"bcftools view --no-version -I -S stems -Ou {calls}",
            "bcftools norm --no-version -m - -c w --force -f reference.fa -Ou",
            """bcftools view --no-version -i 'GT="alt" && ALT!="*"' -Ou""",
            "bcftools sort -m 50M -T sorting",
        ) as stream,
        (shell.folder / "normal.vcf").open("w", encoding="utf-8") as target,
    ):
        target.writelines(mark_deleted(map(bytes.decode, stream), finishing.min_quality))
    return "normal.vcf"


def _filtering(calls: str, finishing: Finishing) -> list[str]:
    """A call belongs to the shard in which it starts once it has been moved left."""
    filtering = "bcftools filter --no-version -Ou -m +"
    return [
        f"{filtering} -T owned.bed -s LowQual -e 'QUAL<{finishing.min_quality:g}' {calls}",
        f"{filtering} -s LowDepth -e 'INFO/DP<{finishing.min_depth}'",
    ]


def _consequences(shell: Shell, scope: Scope, finishing: Finishing) -> list[str]:
    """Each variant is judged alone, since the reads do not tell which lie on one haplotype."""
    writing = "--no-version -Ob"
    if finishing.genes:
        contigs = {region.contig.encode() for region in scope.shard.regions}
        with (
            shell.store.path(finishing.genes).open("rb") as source,
            (shell.folder / "genes.gff").open("wb") as target,
        ):
            target.writelines(line for line in source if line.partition(b"\t")[0] in contigs)
            if target.tell():
                return [
                    f"bcftools csq --local-csq --force -s - -f reference.fa -g genes.gff {writing}"
                ]
    return [f"bcftools view {writing}"]


def _add_known(shell: Shell, calls: str, annotation: Annotation) -> str:
    label, known = annotation.label, link_known(shell, annotation)
    shell.run(f"bcftools index {calls}")
    columns = "=ID,INFO" if annotation.fields else "=ID"
    shell.run(
        f"bcftools annotate --no-version -a {known} -c {columns} -m +{label} -R shard.bed "
        f"-Ob {calls}",
        into=f"with-{label}.bcf",
    )
    return f"with-{label}.bcf"


def _tabulate(shell: Shell, finishing: Finishing) -> Finished:
    maker = table.RowMaker(finishing.fields, has_genes=bool(finishing.genes))
    with (shell.folder / "final.vcf").open("rb") as stream:
        header = []
        while (line := stream.readline()).startswith(b"##"):
            header.append(line)
        first = stream.tell()
        records = save_chunks(shell.store, stream)
        stream.seek(first)
        lines = (tsv_line(maker.row(line.decode(errors="replace"))).encode() for line in stream)
        rows = save_chunks(shell.store, lines)
    return Finished(save_chunks(shell.store, header), records, rows, maker.counts)
