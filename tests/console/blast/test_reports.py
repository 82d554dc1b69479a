"""Given BLAST+'s own HSPs, the commands must write BLAST+'s own reports."""

import re
from difflib import unified_diff
from functools import cache
from itertools import islice

import pytest

from helixbox.analyses.search import SearchOptions
from helixbox.analyses.search.engine import SHARD_LETTERS
from helixbox.console.blast.search import main
from helixbox.formats.blast.tabular import COLUMNS
from tests.analyses.search.replay import Replay
from tests.analyses.search.samples import PROGRAMS, blast_plus, files_for, with_our_version

# BLAST+ 2.12 divides residues by bases for the qcovhsp of a translated query.
EVERY_COLUMN = " ".join(name for name in COLUMNS if name != "qcovhsp")
replay = cache(Replay)


@pytest.fixture
def compare(samples, tmp_path, monkeypatch):
    """`finding` are the flags that decide which HSPs an engine finds."""

    def run(program, *flags, target="-db", finding=()):
        query, database = map(str, files_for(samples, program))
        finding = ("-evalue", "0.5", *finding)
        options = SearchOptions(program=program).resolved()
        replay(options, query, (target, database), *finding).install(monkeypatch)
        for kind in SHARD_LETTERS:
            monkeypatch.setitem(SHARD_LETTERS, kind, 4000)
        words = ["-query", query, target, database, *finding, *flags]
        assert main([*words, "-out", str(tmp_path / "out")], program) == 0
        theirs = with_our_version(blast_plus(program, *words))
        theirs = re.sub("(Posted date:  ).*", r"\1Unknown", theirs)
        ours = (tmp_path / "out").read_text()
        changes = unified_diff(theirs.split("\n"), ours.split("\n"), "BLAST+", "ours", n=1)
        same = ours == theirs
        assert same, "\n".join(map(repr, islice(changes, 14)))
        return theirs

    return run


@pytest.mark.parametrize(
    "outfmt", ["0", "5", "6", f"7 {EVERY_COLUMN}", "10", "15"], ids=lambda text: text[:2]
)
@pytest.mark.parametrize("program", PROGRAMS)
def test_each_format_is_laid_out_as_by_blast_plus(compare, program, outfmt):
    if program.startswith("t"):  # BLAST+ 2.16 names the strand, where 2.12 has N/A
        outfmt = outfmt.replace(" sstrand", "")
    assert "gb|S7|" in compare(program, "-outfmt", outfmt)


@pytest.mark.parametrize("outfmt", ["0", "5", "7 std staxids", "15"])
@pytest.mark.parametrize("program", ["blastn", "blastx"])
def test_reports_on_a_subject_file_are_laid_out_as_by_blast_plus(compare, program, outfmt):
    compare(program, "-outfmt", outfmt, target="-subject")


@pytest.mark.parametrize(
    ("program", "finding"),
    [
        ("blastp", ("-seg", "14 1.8 2.1", "-soft_masking", "true", "-comp_based_stats", "0")),
        ("blastp", ("-task", "blastp-short", "-comp_based_stats", "1")),
        ("blastn", ("-task", "blastn", "-dust", "no", "-soft_masking", "false")),
        ("tblastn", ("-matrix", "PAM70", "-db_gencode", "4", "-dbsize", "1000000")),
    ],
)
def test_reports_state_the_options_in_force(compare, program, finding):
    for outfmt in ("0", "15"):
        compare(program, "-outfmt", outfmt, finding=finding)


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("blastp", "-num_descriptions 2 -num_alignments 1"),
        ("blastp", "-num_descriptions 0 -num_alignments 2"),
        ("blastn", "-num_alignments 0"),
        ("blastn", "-line_length 2"),
        ("blastx", "-line_length 37 -max_target_seqs 3"),
        ("blastp", "-outfmt 6 -num_alignments 2"),
        ("blastp", "-outfmt 6 -max_target_seqs 1"),
        ("blastp", "-outfmt 6 -max_hsps 1"),
        ("blastp", "-outfmt 6 -qcov_hsp_perc 34"),
        ("blastx", "-outfmt 6 -qcov_hsp_perc 34"),
        ("blastn", "-outfmt 6 -max_hsps 2 -qcov_hsp_perc 33"),
        ("blastn", "-outfmt 6 -perc_identity 97.5"),
        ("blastn", "-outfmt 6 -culling_limit 1"),
        ("blastn", "-outfmt 6 -culling_limit 3"),
    ],
)
def test_limits_and_filters_keep_what_blast_plus_keeps(compare, program, flags):
    compare(program, *flags.split())


def test_columns_take_a_delimiter_and_appear_once(compare):
    assert "gb|S1|@" in compare("blastp", "-outfmt", "6 delim=@ sseqid std sseqid slen")


@pytest.mark.parametrize("program", ["blastp", "blastn", "tblastn"])
def test_coverage_by_hsp_is_as_by_blast_plus(compare, program):
    compare(program, "-outfmt", "6 qcovhsp")
