"""A chunk is trimmed in portions, so that fastp's memory does not grow with it."""

import random
from itertools import islice

import pytest

from helixbox.analyses.variants import splitting, trimming
from helixbox.tasks.errors import HelixboxError, InputError
from tests.analyses.variants.results import call, tool
from tests.analyses.variants.simulation import GENOME, fastq, read_pairs, write_pairs

TRUSEQ = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG"


@pytest.fixture
def fastp_runs(monkeypatch, tmp_path):
    """The reads in each. No earlier mapping is reused."""
    reads, parse = [], trimming.parse_fastp

    def counted(report):
        reads.append((quality := parse(report)).reads)
        return quality

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(trimming, "parse_fastp", counted)
    monkeypatch.setattr(splitting, "PORTION_BASES", 50_000)
    monkeypatch.setattr(splitting, "MIN_READS", 1)
    return reads


def test_portions_are_equal_and_within_the_limit():
    for reads in (1, 29_999, 30_000, 30_001, 2_666_666):
        sizes = list(splitting.portion_sizes(reads, 300))
        assert sum(sizes) == reads
        assert max(sizes) - 1 <= min(sizes) <= max(sizes) <= splitting.PORTION_BASES // 300


@pytest.mark.parametrize("length", [50, 500, 1000])
def test_every_portion_has_enough_reads_for_fastp_to_find_their_adapter(length):
    chunks = islice(splitting.chunk_sizes(length, 5_000_000), 60)
    assert min(min(splitting.portion_sizes(reads, length)) for reads in chunks) >= 10_000


def test_portions_change_no_mapped_read(usual, files, fastp_runs, tmp_path):
    found = call(tmp_path / "out", *files.usual)
    assert len(fastp_runs) > 4
    assert found.vcf == usual.vcf
    ours, whole = (tool("samtools", "view", it.folder / "ada.bam") for it in (found, usual))
    assert ours == whole


def test_a_fault_in_a_later_portion_has_its_own_line(files, fastp_runs, tmp_path):
    first, _ = write_pairs(tmp_path, "cy", pairs := read_pairs([]))
    (second := tmp_path / "other.fq").write_bytes(fastq(pairs, 2).replace(b"@r1000/", b"@x/"))
    with pytest.raises(InputError, match="are not mates") as refusal:
        call(tmp_path / "out", "--reference", files.reference, "--reads", first, second)
    assert refusal.value.line == 4001
    assert fastp_runs


def test_a_mapper_that_fails_while_it_is_fed_is_quoted(files, fastp_runs, tmp_path, monkeypatch):
    monkeypatch.setattr("helixbox.analyses.variants.mapping._mapper", lambda *_: "bwa mem none -")
    with pytest.raises(HelixboxError, match=r"bwa mem failed.*locate the index"):
        call(tmp_path / "out", *files.usual)


@pytest.mark.parametrize(
    "limits",
    [{"PORTION_BASES": 1_300_000}, {"MIN_CHUNK_BASES": 1_300_000, "MIN_READS": 10_000}],
    ids=["second portion", "end of the file"],
)
def test_the_adapter_found_in_the_first_portion_is_cut_from_all(
    limits, files, fastp_runs, tmp_path, monkeypatch
):
    rng, genome = random.Random(1), GENOME["chr1"]
    starts = (rng.randrange(len(genome) - 60) for _ in range(14_000))
    reads = [[(genome[at : at + rng.randint(40, 60)] + TRUSEQ)[:100]] for at in starts]
    (path := tmp_path / "short.fq").write_bytes(fastq(reads, 1))
    for name, value in limits.items():
        monkeypatch.setattr(splitting, name, value)
    found = call(tmp_path / "out", "--reference", files.reference, "--reads", path)
    assert fastp_runs[0] > 10_000 > fastp_runs[1]  # fastp looks for an adapter only in so many
    mapped = tool("samtools", "view", found.folder / "short.bam").splitlines()
    assert len(mapped) == len(reads)
    assert max(len(line.split(b"\t")[9]) for line in mapped) <= 60
