"""The same HSPs as BLAST+, down to E = 10, under each of the options."""

import numpy as np
import pytest

from tests.analyses.search.nucleotide.genomes import (
    dna,
    genomes,
    mutated,
    search,
    tandem,
    with_ambiguity,
)
from tests.analyses.search.nucleotide.oracle import (
    Blastn,
    agreement,
    by_place,
    flags,
    run,
    write_fasta,
)
from tests.console.commands import helixbox

QUERIES, SUBJECTS = genomes(1, queries=40)
BOTH_TASKS = pytest.mark.parametrize("task", ["megablast", "blastn"])
# The defaults of BLAST+ 2.12, which 2.16 has changed for blastn-short.
USUAL = {"evalue": 10, "dust": "yes"}


@pytest.fixture(scope="module")
def blastn(tmp_path_factory):
    return Blastn(tmp_path_factory.mktemp("blastn"), SUBJECTS)


def assert_agrees(blastn, queries=QUERIES, subjects=SUBJECTS, *, at_least=200, **options):
    expected, found = (
        blastn.hsps(queries, **options),
        by_place(search(queries, subjects, **options)),
    )
    assert len(expected) >= at_least
    covered, same, _ = agreement(expected, found)
    assert covered >= 0.998
    assert same >= 0.99
    # BLAST+ drops a few of the weakest seeds by a rough estimate of their score.
    strong = {place: each for place, each in found.items() if each.evalue < 1e-5}
    assert not strong or agreement(strong, expected)[0] >= 0.995
    assert len(found) <= 1.1 * len(expected)


@BOTH_TASKS
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dust": "no"},
        {"dust": "12 32 8"},
        {"soft_masking": False},
        {"strand": "minus", "evalue": 1e-30},
        {"word_size": 8},
        {"word_size": 40},
    ],
    ids=str,
)
def test_seeds_and_masks(blastn, task, options):
    assert_agrees(blastn, task=task, at_least=80, **options)


@BOTH_TASKS
@pytest.mark.parametrize("soft_masking", [True, False])
def test_lower_case(blastn, task, soft_masking):
    rng = np.random.default_rng(2)
    lower_case = [np.repeat(rng.random(len(each)) < 0.3, 37)[: len(each)] for each in QUERIES]
    options = {"lcase_masking": True, "lower_case": lower_case, "soft_masking": soft_masking}
    assert_agrees(blastn, task=task, at_least=150, **options)


@BOTH_TASKS
def test_ambiguous_letters_in_queries_and_subjects(task, tmp_path):
    rng = np.random.default_rng(3)
    queries = [with_ambiguity(rng, each, 0.005) for each in QUERIES]
    subjects = [with_ambiguity(rng, each, 0.01) for each in SUBJECTS]
    assert_agrees(Blastn(tmp_path, subjects), queries, subjects, task=task)


@pytest.mark.parametrize(
    ("task", "reward", "penalty", "gapopen", "gapextend"),
    [
        ("megablast", 1, -3, 0, 0),
        ("megablast", 2, -3, 0, 0),
        ("megablast", 4, -5, 0, 0),
        ("megablast", 1, -2, 2, 2),
        ("megablast", 1, -1, 2, 1),
        ("blastn", 1, -1, 0, 2),
        ("blastn", 1, -4, 1, 1),
        ("blastn", 3, -4, 6, 3),
        ("blastn", 4, -6, 10, 4),
        ("blastn", 5, -4, 10, 6),
    ],
)
def test_scores_and_gap_costs(blastn, task, reward, penalty, gapopen, gapextend):
    assert_agrees(
        blastn, task=task, reward=reward, penalty=penalty, gapopen=gapopen, gapextend=gapextend
    )


@pytest.mark.parametrize("options", [{}, {"evalue": 100, "word_size": 4}], ids=str)
def test_degenerate_primers(blastn, options):
    rng = np.random.default_rng(4)
    primers = [with_ambiguity(rng, each[: rng.integers(17, 35)], 0.05) for each in QUERIES]
    assert_agrees(blastn, primers, task="blastn-short", **USUAL | options)


@BOTH_TASKS
def test_long_alignments_with_repeats_inside(task, tmp_path):
    rng = np.random.default_rng(5)
    element, parts = dna(rng, 500), []
    for _ in range(8):
        array = mutated(rng, tandem(rng, rng.integers(20, 150), 600), 0.02)
        parts += [dna(rng, 6000), array, dna(rng, 3000), mutated(rng, element, 0.03)]
    query = np.concatenate(parts)
    subjects = [mutated(rng, query, 0.01)]
    assert_agrees(
        Blastn(tmp_path, subjects), [query], subjects, task=task, at_least=60, evalue=1e-5
    )


@pytest.mark.parametrize("task", ["megablast", "blastn", "blastn-short"])
def test_the_command_prints_the_table_of_blast_plus(blastn, task, tmp_path):
    """Where equal alignments place a gap differently, a line in a hundred may differ."""
    words = ["-query", write_fasta(tmp_path / "q.fa", QUERIES), "-db", blastn.database]
    words += flags(USUAL | {"task": task, "evalue": 1e-5, "outfmt": "6 std score btop"})
    expected, found = (
        run("blastn", *words).splitlines(),
        helixbox("blastn", *words).stdout.splitlines(),
    )
    assert len(found) == len(expected) > 200
    assert len(set(found) & set(expected)) >= 0.99 * len(expected)
