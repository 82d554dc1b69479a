"""The gapless and Smith-Waterman kernels give the reference's integers."""

from dataclasses import replace

import numpy as np
import pytest

from helixbox.analyses.search.engine import Sequences
from helixbox.kernels.cuda import protein_scores as gpu
from helixbox.kernels.cuda.device import open_gpu
from helixbox.kernels.protein_scores import GAPLESS_CEILING, SMITH_WATERMAN_CEILING, Pairs
from tests.gpu.proteins import (
    BLOSUM62,
    every_pair,
    joined,
    random_proteins,
    same_gapless,
    same_local,
)
from tests.kernels.random_pairs import never_cancelled

both_kernels = pytest.mark.parametrize("same", [same_gapless, same_local])


@both_kernels
def test_alignments_that_cross_every_strip_and_tile(same):
    rng = np.random.default_rng(1)
    queries = random_proteins(rng, [1100])
    query = queries[0]
    pieces = [query[start : start + 21] for start in range(0, 1090, 11)]
    gapped = [np.delete(query[at - 20 : at + 20], range(17, 23)) for at in (32, 256, 512, 1024)]
    subjects = [np.append(rng.integers(0, 20, rng.integers(4)), each) for each in pieces + gapped]
    assert np.median(same(queries, joined(subjects))) > 80


@both_kernels
@pytest.mark.parametrize("width", range(64, 577, 64))
def test_queries_that_end_round_each_width_of_tile(same, width):
    rng = np.random.default_rng(width)
    whole = rng.integers(0, 27, width + 1)
    endings = [np.append(whole[-length:], rng.integers(0, 27, 3)) for length in range(9, 17)]
    same(joined([whole[:-2], whole[:-1], whole]), joined(endings))


@both_kernels
def test_the_shortest_sequences(same):
    rng = np.random.default_rng(2)
    same(random_proteins(rng, range(1, 7)), random_proteins(rng, range(1, 14)))


@both_kernels
@pytest.mark.parametrize("count", [1, 15, 17, 32, 33])
def test_counts_of_subjects_round_a_block(same, count):
    rng = np.random.default_rng(count)
    same(random_proteins(rng, [30, 70]), random_proteins(rng, rng.integers(1, 60, count)))


@pytest.mark.parametrize(
    ("same", "ceiling"), [(same_gapless, GAPLESS_CEILING), (same_local, SMITH_WATERMAN_CEILING)]
)
def test_scores_up_to_the_ceiling_and_far_past_what_a_half_holds(same, ceiling):
    matrix = np.full((32, 32), -32, np.int32)
    matrix[0, 0], matrix[1, 1], matrix[3, 3] = 32, 1, 31
    climbs = [[0] * (score // 32) + [1] * (score % 32) for score in range(180, 260)]
    climbs += [[0] * count + [2] * 5 for count in range(4, 13)]  # they fall from the top
    queries = joined([[0] * 12 + [1] * 40])
    assert {ceiling - 1, ceiling} <= set(same(queries, joined(climbs), matrix).flat)
    run = joined([[3] * 300])  # it scores 9,300, and a half is exact up to 2,048
    assert same(run, run, matrix) == ceiling


@pytest.mark.parametrize("gaps", [(0, 1), (0, 2), (3, 1), (25, 2), (64, 4)])
def test_any_matrix_and_gap_costs(gaps):
    rng = np.random.default_rng(sum(gaps))
    matrix = rng.integers(-32, 9, (32, 32), np.int32)  # not symmetric
    queries, subjects = random_proteins(rng, [40, 300]), random_proteins(rng, range(3, 40, 5))
    same_gapless(queries, subjects, matrix)
    same_local(queries, subjects, matrix, gaps=gaps)


@pytest.mark.parametrize("gaps", [(0, 1), (11, 1), (64, 4)])
def test_a_best_cell_in_any_column_and_in_the_last_row(gaps):
    """It is the only cell above zero, and may score less than a gap costs."""
    matrix = np.full((32, 32), -32, np.int32)
    matrix[1, 1] = 5
    lengths = *range(1, 19), 63, 64, 255, 256, 257, 258
    queries = joined([[0] * (length - 1) + [1] for length in lengths])
    subjects = joined([[1], [1, 2, 2], [2, 1, 2], [2, 2, 1]])
    assert set(same_local(queries, subjects, matrix, gaps=gaps)) == {5}


def test_pairs_in_any_order_and_repeated():
    rng = np.random.default_rng(3)
    queries, subjects = random_proteins(rng, [20, 260, 9]), random_proteins(rng, range(5, 45, 4))
    rows = np.repeat(np.int32([2, 0, 1, 0, 2]), [1, 70, 33, 2, 32])
    same_local(queries, subjects, pairs=Pairs(rows, rng.integers(0, 10, len(rows), np.int32)))


@both_kernels
def test_queries_that_are_part_of_a_larger_batch(same):
    rng = np.random.default_rng(4)
    batch = random_proteins(rng, [33, 50, 21, 40])
    same(Sequences(batch.residues, batch.offsets[1:4]), batch)


@both_kernels
def test_a_long_subject_runs_on_fewer_blocks_when_scratch_memory_is_short(same, monkeypatch):
    rng = np.random.default_rng(5)
    query = rng.integers(0, 20, 530)
    long = np.append(rng.integers(0, 20, 2100), query[500:])
    subjects = joined([*(query[at : at + 9] for at in range(480, 520)), long])
    monkeypatch.setattr(open_gpu(), "scratch_budget", 300_000)
    assert same(joined([query]), subjects).flat[-1] > 120
    monkeypatch.setattr(open_gpu(), "scratch_budget", 50_000)
    with pytest.raises(MemoryError, match="too little memory"):
        same(joined([query]), subjects)


def test_no_pairs_give_no_scores():
    proteins, none = joined([[1, 2]]), np.zeros(0, np.int32)
    assert same_local(proteins, proteins, pairs=Pairs(none, none)).size == 0


PROTEINS = joined([[1, 2, 3], [4, 5]])
BAD_INPUT = {
    "code is out of range": {"subjects": joined([[1, 27], [1]])},
    "offsets do not divide": {"queries": replace(PROTEINS, offsets=np.array([0, 3, 9]))},
    "not there": {"pairs": Pairs(np.int32([0]), np.int32([2]))},
    "differ in length": {"pairs": Pairs(np.int32([0]), np.int32([0, 1]))},
    "wrong shape or range": {"matrix": BLOSUM62 * 3},
    "negative": {"gap_extend": -1},
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_input_that_would_send_a_kernel_astray_is_refused(message):
    good = {"queries": PROTEINS, "subjects": PROTEINS, "pairs": every_pair(PROTEINS, PROTEINS)}
    good |= {"matrix": BLOSUM62, "cancel": never_cancelled(), "gap_open": 11, "gap_extend": 1}
    with pytest.raises(ValueError, match=message):
        gpu.smith_waterman_scores(**good | BAD_INPUT[message])
