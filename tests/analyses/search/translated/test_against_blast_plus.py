"""The three translated programs beside BLAST+, on simulated gene families."""

import math
import random
import re
from pathlib import Path

import pytest

from helixbox.analyses.search.options import SearchOptions
from helixbox.analyses.search.translated import engine
from helixbox.console.blast.search import main
from tests.analyses.search.samples import BASES, letters, with_our_version
from tests.analyses.search.translated.genes import (
    PROGRAMS,
    blast_plus_alone,
    by_place,
    coded,
    family_data,
    gene,
    protein,
    run_blast_plus,
    run_engine,
    totals_of,
    write_files,
)

GAPPED = ("blastx", "tblastn")
SIGNIFICANT = 1e-5


def is_same(ours, theirs):
    """Up to the rounding of reports, and the error of BLAST+'s integral for large sets."""
    digit = 10 ** math.floor(math.log10(theirs.evalue or 1))
    rounding = digit / 2 if theirs.evalue > 9e-4 else 1e-180
    return (
        ours[:5] == theirs[:5]
        and ours.bits == pytest.approx(theirs.bits, abs=1 if ours.bits > 99.9 else 0.051)
        and abs(ours.evalue - theirs.evalue) <= 0.2 * theirs.evalue + rounding
    )


@pytest.fixture
def compare(tmp_path):
    """`same` is the share of BLAST+'s HSPs that must match in every figure."""

    def run(program, queries, subjects, same=0.95, **flags):
        theirs = run_blast_plus(tmp_path, program, queries, subjects, **flags)
        ours = by_place(run_engine(program, queries, subjects, **flags))
        for one, other in ((theirs, ours), (ours, theirs)):
            significant = [place for place in one if one[place].evalue <= SIGNIFICANT]
            assert significant
            assert sum(place in other for place in significant) >= same * len(significant)
        equal = sum(is_same(ours[place], theirs[place]) for place in ours.keys() & theirs.keys())
        assert equal >= same * max(len(theirs), len(ours))
        return ours

    return run


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("program", PROGRAMS)
def test_defaults_give_the_hsps_of_blast_plus(compare, program, seed):
    found = compare(program, *family_data(program, seed), same=0.95 if program in GAPPED else 0.99)
    side = "subject_frame" if program == "tblastn" else "query_frame"
    assert {getattr(place, side) > 0 for place in found} == {False, True}


@pytest.mark.parametrize(
    "flags",
    [
        {"seg": "no"},
        {"seg": "10 1.8 2.1"},
        {"soft_masking": True},
        {"matrix": "PAM30"},
        {"matrix": "PAM250"},
        {"matrix": "BLOSUM45"},
        {"matrix": "BLOSUM80"},
        {"word_size": 2},
        {"evalue": 1e-6},
        {"evalue": 200},
    ],
    ids=str,
)
@pytest.mark.parametrize("program", PROGRAMS)
def test_an_option_acts_as_in_blast_plus(compare, program, flags):
    data = family_data(program)
    assert compare(program, *data, same=0.9, **flags) != by_place(run_engine(program, *data))


@pytest.mark.parametrize(
    "flags",
    [
        {"comp_based_stats": 0},
        {"comp_based_stats": 1},
        {"gapopen": 9, "gapextend": 2},
        {"dbsize": 10**9},
    ],
    ids=str,
)
@pytest.mark.parametrize("program", GAPPED)
def test_an_option_of_the_gapped_stage_acts_as_in_blast_plus(compare, program, flags):
    data = family_data(program, seed=2)
    assert compare(program, *data, same=0.9, **flags) != by_place(run_engine(program, *data))


@pytest.mark.parametrize(("strand", "sign"), [("plus", 1), ("minus", -1)])
@pytest.mark.parametrize("program", ["blastx", "tblastx"])
def test_one_strand_of_the_query_can_be_chosen(compare, program, strand, sign):
    found = compare(program, *family_data(program, seed=2), strand=strand)
    assert all(place.query_frame * sign > 0 for place in found)


@pytest.mark.parametrize("code", [2, 6])
@pytest.mark.parametrize("program", PROGRAMS)
def test_genetic_codes_apply_to_the_side_that_they_name(compare, program, code):
    flags = {"query_gencode": code} if program == "blastx" else {"db_gencode": code}
    queries, _ = family_data(program, 2, flags.get("query_gencode", 1))
    _, subjects = family_data(program, 2, flags.get("db_gencode", 1))
    found = compare(program, queries, subjects, **flags)
    assert max(found.values()) > max(by_place(run_engine(program, queries, subjects)).values())


@pytest.mark.parametrize("soft_masking", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_lower_case_is_masked_on_request(compare, program, soft_masking):
    plain, subjects = family_data(program, seed=2)
    queries = [q[:40] + q[40:71].lower() + q[71:150] + q[150:590].lower() + q[590:] for q in plain]
    found = compare(program, queries, subjects, lcase_masking=True, soft_masking=soft_masking)
    assert found != by_place(run_engine(program, plain, subjects, soft_masking=soft_masking))


@pytest.mark.parametrize("program", ["blastx", "tblastx"])
def test_ambiguous_bases_in_a_query_are_translated_as_by_blast_plus(compare, program):
    rng = random.Random(1)
    plain, subjects = family_data(program, seed=2)
    queries = ["".join(rng.choice("RYMKN") if rng.random() < 0.02 else b for b in q) for q in plain]
    compare(program, queries, subjects)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("intron", "set_size"), [(61, 2), (1000, 1)])
def test_exons_share_an_evalue_across_a_short_intron(compare, program, intron, set_size):
    rng = random.Random(5)
    first, second = protein(rng, 70), protein(rng, 40)
    spliced = gene(rng, first) + letters(rng, intron, BASES) + gene(rng, second)
    whole = gene(rng, first + second) if program == "tblastx" else first + second
    data = ([spliced], [whole]) if program == "blastx" else ([whole], [spliced])
    compare(program, *data, same=1, evalue=1e-10)
    table = run_engine(program, *data).table
    coding = table[table["query_frame"] >= 0]
    exons = coding[coding["score"].argsort()[-2:]]
    # tblastx also links HSPs that are far apart, if they are in order.
    is_linked = set_size == 2 or program == "tblastx"
    assert (exons["evalue"][0] == exons["evalue"][1]) == is_linked
    assert (exons["linked"] > 1).tolist() == [is_linked] * 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_statistics_are_those_below_the_hits_of_blast_plus(tmp_path, program):
    queries, subjects = family_data(program)
    report = blast_plus_alone(program, *write_files(tmp_path, program, queries, subjects))
    options = SearchOptions(program=program).resolved()
    ours = engine.statistics(coded(queries, options.query_kind), totals_of(subjects), options)
    spaces = re.findall(r"Effective search space used: (\d+)", report)
    assert [each.search_space for each in ours] == list(map(int, spaces))
    ungapped = re.findall(r"(?<!Gapped)\nLambda +K +H.*\n +(\S+) +(\S+) +(\S+)", report)
    for each, theirs in zip(ours, ungapped, strict=True):
        found = each.ungapped.lambda_, each.ungapped.k, each.ungapped.h
        assert found == pytest.approx(tuple(map(float, theirs)), abs=6e-4)
        assert (each.gapped is None) == (program == "tblastx")


def comparable(line):
    """BLAST+ leaves the last residue of a mask in upper case on the minus strand."""
    ends = re.fullmatch(r"Query +(\d+) +\S+ +(\d+)", line)
    if ends and int(ends[1]) > int(ends[2]):
        return line.upper()
    return re.sub(r"Posted date:.*|\d[\d.]*e-\d+", "", line)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_command_writes_the_report_of_blast_plus(tmp_path, monkeypatch, program):
    """With masks, frames, linked sets and footers. Other tests compare the E-values."""
    queries, subjects = family_data(program)
    monkeypatch.chdir(tmp_path)  # BLAST+ breaks a long path across lines, and we do not
    words = [*write_files(Path(), program, queries[:2], subjects), "-evalue", "1e-12"]
    assert main([*words, "-out", str(tmp_path / "out")], program) == 0
    ours = (tmp_path / "out").read_text()
    theirs = with_our_version(blast_plus_alone(program, *words))
    assert "Expect(" in ours
    assert re.search("Query +[0-9]+ .*[a-z]{8}", ours)
    assert list(map(comparable, ours.split("\n"))) == list(map(comparable, theirs.split("\n")))
