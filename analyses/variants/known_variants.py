"""Prepares a VCF of known variants, so that its records are spelt as ours are and so match them."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from helixbox.analyses.inputs import InputFile
from helixbox.analyses.variants.bundle import Annotation, Genome
from helixbox.analyses.variants.contig_names import check_contigs
from helixbox.analyses.variants.estimate import PREPARING
from helixbox.analyses.variants.headers import fits_old_index
from helixbox.analyses.variants.preparing import link_genome
from helixbox.analyses.variants.shell import Done, Shell, ToolError, open_shell
from helixbox.analyses.variants.toolset import Toolset
from helixbox.formats.reference import Reference
from helixbox.formats.text import excerpt, numbered_lines, read_blocks
from helixbox.tasks.contract import TaskContext
from helixbox.tasks.errors import InputError

MAX_FIELDS = 2000
# More REF alleles than this share that differ from the genome mean another assembly.
MAX_MISMATCHED = 0.1

_DECLARATION = re.compile(r"##INFO=<ID=([^,>]+)")
_COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
_BASES = re.compile(r"[ACGTNacgtn]+(?:,[ACGTNacgtn]+)*")
_AMBIGUOUS = re.compile(rb"[^ACGT]")


def prepare_annotation(
    context: TaskContext, tools: Toolset, source: InputFile, label: str, genome: Genome
) -> Done[Annotation]:
    fasta, fai = context.store.path(genome.fasta), context.store.path(genome.fai)
    with (
        open_shell(context, PREPARING, tools) as shell,
        closing(Reference(fasta, "the reference", {".fai": fai})) as reference,
    ):
        link_genome(shell, genome)
        lengths = reference.lengths
        sites = _Sites(shell, source, label, reference)
        try:
            shell.run(
                "bcftools norm --no-version -m - -c w --force -f reference.fa -Ou",
                "bcftools sort -m 100M -T sorting -Oz",
                into="known.vcf.gz",
                feed=sites.as_text(),
            )
        except ToolError as error:
            if not error.said:
                raise
            raise InputError(f"this cannot be read as VCF ({error})", source=source.name) from None
        shell.notes += check_contigs(sites.contigs, lengths, source.name, strict=False)
        _check_assembly(shell, sites, source.name)
        suffix = ".tbi" if fits_old_index(lengths) else ".csi"
        shell.run(f"bcftools index -{suffix[1]} known.vcf.gz")
        files = shell.save("known.vcf.gz"), shell.save(f"known.vcf.gz{suffix}")
        return shell.done(Annotation(label, *files, suffix, tuple(sites.fields.values())))


def link_known(shell: Shell, annotation: Annotation) -> str:
    shell.link(f"known-{annotation.label}.vcf.gz{annotation.index_suffix}", annotation.index)
    return shell.link(f"known-{annotation.label}.vcf.gz", annotation.vcf)


class _Sites:
    """A user's VCF without its samples, and with the label before each declared INFO key."""

    def __init__(self, shell: Shell, source: InputFile, label: str, reference: Reference) -> None:
        self._shell, self._source, self._label = shell, source, label
        self._reference, self._lengths = reference, reference.lengths
        self.contigs: dict[str, int | None] = {}
        self.fields: dict[str, str] = {}
        self.records = self.mismatched = 0

    def as_text(self) -> Iterator[bytes]:
        path, name = self._shell.store.path(self._source.file), self._source.name
        with closing(read_blocks(path, name)) as blocks:
            lines = numbered_lines(self._shell.until_cancelled(blocks))
            header = chain(
                ["##fileformat=VCFv4.2\n"],
                (f"##contig=<ID={it},length={length}>\n" for it, length in self._lengths.items()),
                self._declarations(lines),
            )
            yield ("".join(header) + _COLUMNS).encode()
            yield from (self._record(*line).encode() for line in lines if line[1].strip())

    def _declarations(self, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
        for line, text in lines:
            if text.startswith("#CHROM"):
                return
            if text.strip() and not text.startswith("#"):
                raise self._error(f"{excerpt(text)} stands above VCF's line '#CHROM'", line)
            if (declared := _DECLARATION.match(text)) and declared[1] != "END":
                key = re.sub(r"\W", "_", f"{self._label}_{declared[1]}", flags=re.ASCII)
                if key not in self.fields.values():
                    self.fields[declared[1]] = key
                    yield f"##INFO=<ID={key}{text[declared.end() :].rstrip()}\n"
            if len(self.fields) > MAX_FIELDS:
                raise self._error(f"there are over {MAX_FIELDS:,} INFO fields", line)
        raise self._error("this is not VCF: it has no line '#CHROM'", None)

    def _record(self, line: int, text: str) -> str:
        cells = text.split("\t", 8)
        if len(cells) < 8 or not cells[1].isdecimal():
            raise self._error(f"{excerpt(text)} is not a record of eight columns", line)
        contig, position, name, ref, alt, _, _, info = cells[:8]
        self.contigs.setdefault(contig, line)
        # A structural variant or a plain site matches none of our calls.
        if contig not in self._lengths or not _BASES.fullmatch(alt):
            return ""
        self.records += 1
        if not self._is_in_reference(contig, int(position) - 1, ref.upper().encode()):
            self.mismatched += 1
            return ""
        entries = (entry.partition("=") for entry in info.strip().split(";"))
        kept = ";".join(
            self.fields[key] + "".join(rest) for key, *rest in entries if key in self.fields
        )
        return f"{contig}\t{position}\t{name}\t{ref.upper()}\t{alt.upper()}\t.\t.\t{kept or '.'}\n"

    def _is_in_reference(self, contig: str, start: int, ref: bytes) -> bool:
        """Not left to `bcftools norm -c x`, which in 1.21 crashes if the first record differs."""
        if not 0 <= start <= self._lengths[contig] - len(ref):
            return False
        bases = self._reference.bases(contig, start, start + len(ref))
        return bases == ref or _AMBIGUOUS.sub(b"N", bases) == _AMBIGUOUS.sub(b"N", ref)

    def _error(self, problem: str, line: int | None) -> InputError:
        return InputError(problem, source=self._source.name, line=line, remedy="Give a VCF.")


def _check_assembly(shell: Shell, sites: _Sites, source: str) -> None:
    if wrong := sites.mismatched:
        words = f"{wrong:,} of {sites.records:,} records have a REF that the reference has not"
        if wrong > MAX_MISMATCHED * sites.records:
            raise InputError(words, source=source, remedy="Use files that are of one assembly.")
        shell.notes.append(f"{source}: {words}, and were passed over")
