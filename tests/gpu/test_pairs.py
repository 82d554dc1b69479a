"""The GPU's identity counts equal the reference kernel's."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from helixbox.kernels import pairs as cpu
from helixbox.kernels.cuda import pairs as gpu
from helixbox.kernels.cuda.device import gpu_name, open_gpu
from tests.kernels.random_pairs import (
    all_pairs,
    family,
    mutate,
    never_cancelled,
    random_case,
    random_matrix,
)

PROTEIN = np.arange(20, dtype=np.uint8)
DNA = PROTEIN[:4]


def assert_equals_reference(pairs):
    expected = cpu.count_identities(pairs, never_cancelled(), kernel_set="reference")
    found = gpu.count_identities(pairs, never_cancelled())
    np.testing.assert_array_equal(found, expected, strict=True)
    return found


def chosen_pairs(sequences, chosen, matrix, gap_open, gap_extend):
    first, second = np.array(chosen, np.int32).T.copy()
    return replace(
        all_pairs(sequences, matrix, gap_open, gap_extend),
        first=first,
        second=second,
        gap_open=np.full(len(first), gap_open, np.int32),
    )


def match_matrix(match, mismatch):
    return np.where(np.eye(cpu.MATRIX_STRIDE), match, mismatch).astype(np.int32)


def test_the_gpu_has_a_name():
    assert gpu_name().strip()


@pytest.mark.parametrize("seed", range(60))
def test_random_families(seed):
    assert_equals_reference(random_case(seed, max_count=16))


@pytest.mark.parametrize("seed", range(100, 124))
def test_random_families_that_span_several_tiles(seed):
    assert_equals_reference(random_case(seed, max_count=4, max_length=2600))


@pytest.mark.parametrize("edge", [2, 4, 32, 64, 448, *range(128, 1025, 128), 2048])
def test_lengths_around_a_strip_a_warp_and_a_tile(edge):
    rng = np.random.default_rng(edge)
    parent = rng.choice(DNA, edge + 1)
    sequences = []
    for length in edge - 1, edge, edge + 1:
        child = np.resize(mutate(rng, parent, DNA, 0.2), length)
        child[:8], child[-8:] = parent[:length][:8], parent[-length:][-8:]  # fills the matrix
        sequences.append(child)
    both_ways = [(a, b) for a in range(3) for b in range(3)]
    assert_equals_reference(chosen_pairs(sequences, both_ways, match_matrix(3, -2), 3, 1))


@pytest.mark.parametrize("seed", range(6))
def test_equal_best_cells_in_different_lanes_and_tiles(seed):
    """Motifs of equal score but unequal identity, so the count tells which cell was chosen."""
    rng = np.random.default_rng(seed)
    matrix = match_matrix(0, -1000)
    sizes = {0: 1, 1: 2, 2: 3, 3: 4, 4: 6, 5: 12}
    for letter, size in sizes.items():
        matrix[letter, letter] = 12 // size
    sequences = []
    for filler, length in [(20, 40), (21, 100), (22, 1100), (23, 2500)] * 2:
        sequence = np.full(length, filler, np.uint8)
        starts = rng.choice(length // 13, 3, replace=False) * 13
        for start, letter in zip(starts, rng.choice(6, 3, replace=False), strict=True):
            sequence[start : start + sizes[letter]] = letter
        sequences.append(sequence)
    chosen = [(a, b) for a in range(3) for b in range(4, 8)]
    assert len(set(assert_equals_reference(chosen_pairs(sequences, chosen, matrix, 1000, 1)))) > 2


@pytest.mark.parametrize("distance", [60, 900, 2500])
@pytest.mark.parametrize("tail", [10, 45])
def test_of_two_equal_starts_the_nearer_row_wins_however_far_its_column(tail, distance):
    """The tail is reached, across one gap, from 12 weak matches or from 1 strong one."""
    weak, strong, ending, filler = [0] * 12, [1], [2] * tail, [3] * distance
    matrix = match_matrix(12, -1000)
    matrix[0, 0] = 1
    sequences = [np.uint8(weak + strong + ending), np.uint8(strong + filler + weak + ending)]
    found = assert_equals_reference(chosen_pairs(sequences, [(0, 1), (1, 0)], matrix, 5, 0))
    assert found.tolist() == [tail + 1, tail + 12]


@pytest.mark.parametrize(("gap_open", "gap_extend"), [(0, 0), (0, 2), (4, 0)])
def test_gap_costs_of_zero(gap_open, gap_extend):
    rng = np.random.default_rng(gap_open + gap_extend)
    sequences = [*family(rng, 4, 600, DNA, 0.3), *family(rng, 4, 40, DNA, 0.3)]
    assert_equals_reference(all_pairs(sequences, random_matrix(rng, 1, 3), gap_open, gap_extend))


@pytest.mark.parametrize("gap_extend", [1, 666, 8000])
@pytest.mark.parametrize("excess", [0, 1])
def test_scores_far_past_16_bits_on_both_sides_of_the_tables_limit(excess, gap_extend, monkeypatch):
    rng = np.random.default_rng(0)
    match = gpu.MAX_LIFTED_SCORE - 2 * gap_extend + excess
    pairs = all_pairs(
        family(rng, 3, 2500, PROTEIN, 0.1), match_matrix(match, -32768), 90_000, gap_extend
    )
    on_cpu = Mock(wraps=cpu)
    monkeypatch.setattr(gpu, "cpu", on_cpu)
    assert assert_equals_reference(pairs).min() * match > 2**24
    assert on_cpu.count_identities.called == (excess > 0)


def test_the_greatest_lift():
    """A path of gaps alone costs nearly all that the contract allows."""
    rng = np.random.default_rng(0)
    long = rng.choice(PROTEIN, 49_000)
    sequences = [long, np.delete(long[-700:], range(300, 303))]
    pairs = chosen_pairs(sequences, [(0, 1), (1, 0)], match_matrix(11_000, -32768), 3000, 10_800)
    assert assert_equals_reference(pairs).tolist() == [697, 697]


@pytest.mark.parametrize("start", range(1, 10))
def test_an_alignment_starts_afresh_in_any_row_and_column(start):
    """If its first cell's neighbour were left below zero, the weaker motif would win."""
    weaker, stronger = [1] * 3, [0] * 7
    matrix = match_matrix(3, -50)
    matrix[1, 1], matrix[0, 0] = 9, 4
    sequences = [np.uint8(weaker + [2] * start + stronger)]
    sequences += [np.uint8([3] * (start + later) + stronger + weaker) for later in (0, 1, 130)]
    chosen = [(0, 1), (0, 2), (0, 3), (1, 0), (2, 0), (3, 0)]
    assert set(assert_equals_reference(chosen_pairs(sequences, chosen, matrix, 40, 5))) == {7}


@pytest.mark.parametrize("gap_extend", [0, 1, 666])
def test_very_unequal_lengths(gap_extend):
    rng = np.random.default_rng(gap_extend)
    long = rng.choice(PROTEIN, 200_000)
    far_apart = np.concatenate([long[500:512], long[199_000:199_012]])
    sequences = [long, far_apart, long[-1:]]
    chosen = [(0, 1), (1, 0), (0, 2), (2, 0)]
    pairs = chosen_pairs(sequences, chosen, match_matrix(30_000, -27_000), 3000, gap_extend)
    assert assert_equals_reference(pairs)[0] >= 12


def test_empty_sequences_and_input_gaps_have_no_identities():
    sequences = [DNA[:0], np.full(9, cpu.GAP_CODE, np.uint8), DNA]
    found = assert_equals_reference(all_pairs(sequences, match_matrix(5, -4), 3, 1))
    assert found.tolist() == [0, 0, 0, 0, 0, 4]


def test_no_pairs():
    none = np.zeros(0, np.int32)
    assert_equals_reference(replace(random_case(0), first=none, second=none, gap_open=none))


def test_more_pairs_than_any_gpu_has_warps():
    rng = np.random.default_rng(0)
    sequences = family(rng, 110, 12, PROTEIN, 0.3)
    assert_equals_reference(all_pairs(sequences, random_matrix(rng, 10, 3), 30, 1))


def test_a_tight_memory_budget_means_fewer_warps(monkeypatch):
    pairs = random_case(3, max_count=16)
    longest = int(np.diff(pairs.offsets).max())
    monkeypatch.setattr(open_gpu(), "scratch_budget", gpu.scratch_bytes(longest, longest))
    assert_equals_reference(pairs)
    monkeypatch.setattr(open_gpu(), "scratch_budget", gpu.scratch_bytes(0, 0) - 1)
    with pytest.raises(MemoryError, match="too little memory"):
        gpu.count_identities(pairs, never_cancelled())


@pytest.mark.parametrize(
    ("field", "spoil", "complaint"),
    [
        ("residues", lambda codes: codes + 26, "residue code"),
        ("offsets", lambda offsets: offsets + 1, "offsets"),
        ("offsets", lambda offsets: offsets[::-1], "offsets"),
        ("first", lambda first: first - 1, "not there"),
        ("second", lambda second: second + 1, "not there"),
        ("gap_open", lambda costs: costs[1:], "differ in length"),
        ("gap_extend", lambda _: -1, "negative"),
        ("matrix", lambda matrix: matrix[:25], "wrong shape"),
    ],
)
def test_a_malformed_list_is_refused_before_the_launch(field, spoil, complaint):
    pairs = random_case(0)
    with pytest.raises(ValueError, match=complaint):
        gpu.count_identities(
            replace(pairs, **{field: spoil(getattr(pairs, field))}), never_cancelled()
        )
