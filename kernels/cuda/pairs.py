"""Identity counts for ClustalW's distance stage on the GPU. `pairs.cu` is the kernel."""

import numpy as np
from numpy.typing import NDArray

from helixbox.kernels import pairs as cpu
from helixbox.kernels.cuda.device import open_gpu
from helixbox.kernels.pairs import GAP_CODE, MATRIX_STRIDE, PairList

# These mirror pairs.cu.
BLOCK_THREADS = 128
BLOCKS_PER_MULTIPROCESSOR = 3
FIXED_SCRATCH_BYTES = 39_680
PAIR = np.dtype(
    [
        ("rows_at", np.int64),
        ("columns_at", np.int64),
        ("rows", np.int32),
        ("columns", np.int32),
        ("gap_open", np.int32),
    ],
    align=True,
)
WARP_THREADS = 32
CACHE_LINE_BYTES = 128
MAX_LIFTED_SCORE = 2**15 - 1  # the kernel's table holds each score plus two gap extensions


def count_identities(pairs: PairList, cancel: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The same counts as `helixbox.kernels.pairs.count_identities`.

    Two threads can call this at once; a third waits. Raises InterruptedError soon after
    `cancel[0]` is set. Scores too large for the kernel's table are left to the CPU.
    """
    gpu = open_gpu()
    _check(pairs)
    if max(int(pairs.matrix.max()), 0) + 2 * pairs.gap_extend > MAX_LIFTED_SCORE:
        return cpu.count_identities(pairs, cancel)
    identities = np.empty(len(pairs.first), np.int32)
    if not len(identities):
        return identities

    order, queue = _largest_first(pairs)
    most_rows, most_columns = int(queue["rows"].max()), int(queue["columns"].max())
    per_warp = scratch_bytes(most_rows, most_columns)
    if per_warp > gpu.scratch_budget:
        raise MemoryError(f"the {gpu.name} has too little memory for sequences this long")
    most_blocks = gpu.multiprocessors * BLOCKS_PER_MULTIPROCESSOR
    most_warps = most_blocks * BLOCK_THREADS // WARP_THREADS
    warps = min(len(queue), most_warps, gpu.scratch_budget // per_warp)

    with gpu.workspace(cancel) as workspace:
        counts_address = workspace.reserve("identities", identities.nbytes)
        addresses = (
            workspace.upload("residues", np.pad(pairs.residues, 1)) + 1,  # sweeps read one ahead
            workspace.upload("pairs", queue),
            workspace.upload("matrix", pairs.matrix.astype(np.int32)),
            workspace.upload("pairs taken", np.zeros(1, np.int32)),
            counts_address,
            workspace.reserve("scratch", warps * per_warp, limit=gpu.scratch_budget),
            workspace.stop_flag_address,
        )
        numbers = warps, len(queue), most_rows, most_columns, pairs.gap_extend
        workspace.launch(
            gpu.module("align").get_function("pair_identities"),
            (*map(np.uintp, addresses), np.int64(per_warp), *map(np.int32, numbers)),
            blocks=min(warps, most_blocks),
            threads=BLOCK_THREADS,
        )
        counts = np.empty_like(identities)
        workspace.download(counts_address, counts)
    identities[order] = counts
    return identities


def scratch_bytes(rows: int, columns: int) -> int:
    """What one warp needs: two cells of 8 bytes for each row and each column."""
    needed = FIXED_SCRATCH_BYTES + 16 * (rows + 1 + columns)
    return needed + -needed % CACHE_LINE_BYTES


def _largest_first(pairs: PairList) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """The kernel's queue, and each entry's index in `pairs`. Small pairs even out the finish."""
    lengths = np.diff(pairs.offsets).astype(np.int64)
    order = np.argsort(-lengths[pairs.first] * lengths[pairs.second])
    first, second = pairs.first[order], pairs.second[order]
    queue = np.zeros(len(order), PAIR)
    queue["rows_at"], queue["columns_at"] = pairs.offsets[first], pairs.offsets[second]
    queue["rows"], queue["columns"] = lengths[first], lengths[second]
    queue["gap_open"] = pairs.gap_open[order]
    return order, queue


def _check(pairs: PairList) -> None:
    """Refuses what would send the kernel outside its memory."""

    def all_within(values: NDArray[np.integer], highest: int) -> bool:
        return not values.size or bool(values.min() >= 0 and values.max() <= highest)

    if not len(pairs.first) == len(pairs.second) == len(pairs.gap_open):
        raise ValueError("the arrays of pairs differ in length")
    if pairs.residues.dtype != np.uint8 or not all_within(pairs.residues, GAP_CODE):
        raise ValueError("a residue code is out of range")
    if not all_within(pairs.offsets, len(pairs.residues)) or (np.diff(pairs.offsets) < 0).any():
        raise ValueError("the offsets do not divide the residues")
    if not all(all_within(side, len(pairs.offsets) - 2) for side in (pairs.first, pairs.second)):
        raise ValueError("a pair names a sequence that is not there")
    if pairs.matrix.shape != (MATRIX_STRIDE, MATRIX_STRIDE):
        raise ValueError("the score matrix has the wrong shape")
    if pairs.gap_extend < 0 or (pairs.gap_open < 0).any():
        raise ValueError("a gap cost is negative")
