"""GATK 4's best practices, as its documentation gives the commands. None has been run with GATK.

Base qualities are recalibrated if known sites are named. Calls are filtered by VQSR if the
annotations include its training sets, and otherwise by the recommended hard filters.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from helixbox.analyses.variants.bundle import Annotation, Genome, read_lengths
from helixbox.analyses.variants.cohort import Member, Scope, assemble_reads, called_regions
from helixbox.analyses.variants.estimate import CALLING
from helixbox.analyses.variants.headers import sam_header
from helixbox.analyses.variants.known_variants import link_known
from helixbox.analyses.variants.preparing import link_genome
from helixbox.analyses.variants.shell import Done, Shell, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.tasks.contract import FileRef, TaskContext

_GATK = "gatk --java-options '-Xmx3500m -Djava.io.tmpdir=.'"
_HARD_FILTERS = {
    "SNP": "QD<2.0 QUAL<30.0 SOR>3.0 FS>60.0 MQ<40.0 MQRankSum<-12.5 ReadPosRankSum<-8.0",
    "INDEL": "QD<2.0 QUAL<30.0 FS>200.0 ReadPosRankSum<-20.0",
}
_TYPES = {"SNP": "-select-type SNP", "INDEL": "-xl-select-type SNP"}
_TRUTH, _KNOWN = "known=false,training=true,truth=true", "known=true,training=false,truth=false"
# By the annotation's label. A mode needs the first, and takes the others if they are there.
_RESOURCES = {
    "SNP": {
        "hapmap": f"{_TRUTH},prior=15",
        "omni": f"{_TRUTH},prior=12",
        "_1000g": "known=false,training=true,truth=false,prior=10",
        "dbsnp": f"{_KNOWN},prior=7",
    },
    "INDEL": {"mills": f"{_TRUTH},prior=12", "dbsnp": f"{_KNOWN},prior=2"},
}
_FEATURES = "-an QD -an MQRankSum -an ReadPosRankSum -an FS -an SOR"
_MODELS = {"SNP": "-an MQ --max-gaussians 6", "INDEL": "--max-gaussians 4"}
_SENSITIVITY = 99.7

Models = dict[str, FileRef]  # VariantRecalibrator's files, by name


@dataclass(frozen=True)
class Filtering:
    """Without `models`, the hard filters apply."""

    models: Models | None = None


def can_learn(annotations: Iterable[Annotation]) -> bool:
    labels = {each.label.lower() for each in annotations}
    return all(next(iter(resources)) in labels for resources in _RESOURCES.values())


def count_errors(
    context: TaskContext,
    tools: Toolset,
    genome: Genome,
    scope: Scope,
    member: Member,
    known: list[Annotation],
) -> Done[FileRef]:
    with open_shell(context, CALLING, tools) as shell:
        lengths = _link_genome(shell, genome)
        called_regions(shell, scope)
        shell.run(f"samtools index {(bam := assemble_reads(shell, 0, member, lengths))}")
        sites = " ".join(f"--known-sites {link_known(shell, each)}" for each in known)
        shell.run(
            f"{_GATK} BaseRecalibrator -R reference.fa -I {bam} -L owned.bed {sites} -O table"
        )
        return shell.done(shell.save("table"))


def gather_errors(context: TaskContext, tools: Toolset, *tables: Done[FileRef]) -> Done[FileRef]:
    with open_shell(context, CALLING, tools) as shell:
        names = (shell.link(f"{n}.table", each.value) for n, each in enumerate(tables))
        shell.write("tables.list", "".join(f"{name}\n" for name in names))
        shell.run(f"{_GATK} GatherBQSRReports -I tables.list -O table")
        return shell.done(shell.save("table"))


def genotype(
    shell: Shell, members: Sequence[Member], bams: Sequence[str], lengths: Mapping[str, int]
) -> FileRef:
    shell.write("reference.dict", sam_header(lengths, (), ""))
    for number, (member, bam) in enumerate(zip(members, bams, strict=True)):
        shell.run(f"samtools index {bam}")
        if member.recalibration:
            table, better = (
                shell.link(f"{number}.table", member.recalibration),
                f"better{number}.bam",
            )
            shell.run(f"{_GATK} ApplyBQSR -R reference.fa -I {bam} -bqsr {table} -O {better}")
            bam = better
        shell.run(
            f"{_GATK} HaplotypeCaller -R reference.fa -I {bam} -L scope.bed -ERC GVCF "
            f"-ploidy {member.ploidy} --native-pair-hmm-threads 1 -O {number}.g.vcf.gz"
        )
    shell.write("gvcfs.list", "".join(f"{number}.g.vcf.gz\n" for number in range(len(members))))
    shell.run(f"{_GATK} CombineGVCFs -R reference.fa -V gvcfs.list -O cohort.g.vcf.gz")
    shell.run(f"{_GATK} GenotypeGVCFs -R reference.fa -V cohort.g.vcf.gz -O calls.vcf.gz")
    drops = "annotate -x FORMAT/PL" if any(member.ploidy > 2 for member in members) else "view"
    return shell.output(f"bcftools {drops} --no-version -Ob calls.vcf.gz")


def learn_filter(
    context: TaskContext,
    tools: Toolset,
    genome: Genome,
    calls: list[tuple[Scope, FileRef]],
    annotations: list[Annotation],
) -> Done[Filtering]:
    with open_shell(context, CALLING, tools) as shell:
        _link_genome(shell, genome)
        for number, (scope, bcf) in enumerate(calls):
            called_regions(shell, scope)
            shell.link(f"{number}.bcf", bcf)
            shell.run(f"bcftools view -G -T owned.bed -Ob {number}.bcf", into=f"sites{number}.bcf")
        shell.write("sites", "".join(f"sites{number}.bcf\n" for number in range(len(calls))))
        shell.run("bcftools concat -f sites -Oz", into="sites.vcf.gz")
        shell.run("bcftools index -t sites.vcf.gz")
        known = {each.label.lower(): link_known(shell, each) for each in annotations}
        for mode, resources in _RESOURCES.items():
            sets = (
                f"--resource:{it},{how} {known[it]}" for it, how in resources.items() if it in known
            )
            shell.run(
                f"{_GATK} VariantRecalibrator -R reference.fa -V sites.vcf.gz -mode {mode} "
                f"{_FEATURES} {_MODELS[mode]} {' '.join(sets)} -tranche 100.0 "
                f"-tranche {_SENSITIVITY} -O model-{mode}.recal "
                f"--tranches-file model-{mode}.tranches"
            )
        made = sorted(shell.folder.glob("model-*"))
        return shell.done(Filtering({path.name: shell.save(path.name) for path in made}))


def apply_filter(shell: Shell, filtering: Filtering, calls: str) -> str:
    """The name of the filtered calls. `owned.bed` must be there."""
    shell.run(f"bcftools view -Oz {calls}", into="unfiltered.vcf.gz")
    shell.run("bcftools index -t unfiltered.vcf.gz")
    calls = "unfiltered.vcf.gz"
    if filtering.models:
        for name, file in filtering.models.items():
            shell.link(name, file)
        for mode in _RESOURCES:  # Calls in the padding are not this shard's, and may have no score.
            shell.run(
                f"{_GATK} ApplyVQSR -V {calls} -L owned.bed -mode {mode} "
                f"--recal-file model-{mode}.recal --tranches-file model-{mode}.tranches "
                f"--truth-sensitivity-filter-level {_SENSITIVITY} -O {mode}.vcf.gz"
            )
            calls = f"{mode}.vcf.gz"
        return calls
    for mode, tests in _HARD_FILTERS.items():
        named = (
            f"-filter '{test}' --filter-name {test.replace('<', '').replace('>', '')}"
            for test in tests.split()
        )
        shell.run(f"{_GATK} SelectVariants -V {calls} {_TYPES[mode]} -O {mode}.vcf.gz")
        shell.run(
            f"{_GATK} VariantFiltration -V {mode}.vcf.gz {' '.join(named)} -O hard-{mode}.vcf.gz"
        )
    shell.run("bcftools concat -a -Ob hard-SNP.vcf.gz hard-INDEL.vcf.gz", into="filtered.bcf")
    return "filtered.bcf"


def _link_genome(shell: Shell, genome: Genome) -> dict[str, int]:
    link_genome(shell, genome)
    lengths = read_lengths(shell.store, genome.fai)
    shell.write("reference.dict", sam_header(lengths, (), ""))
    return lengths
