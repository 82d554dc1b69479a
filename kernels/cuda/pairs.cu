// ClustalW's distance stage. Each warp takes one pair after another from a queue.
//
// pairs.py compiles this after wavefront.cuh, local_end.cuh and boxes.cuh, and lays out its input.

constexpr int kBlockThreads = 128;
constexpr int kBlocksPerMultiprocessor = 3;  // leaves a thread 168 registers

struct Pair {
    long long rows_at, columns_at;  // in the residues
    int rows, columns, gap_open;
};

// A warp's scratch memory holds, in order: the stack, two edges and two middle rows.
constexpr int kStackBoxes = 64 * 31;  // rows halve at each depth
static_assert(kStackBoxes * sizeof(Box) == 39680, "see scratch_bytes()");

// The box of the best local alignment. Any path as good as the best that ends no later than the
// first best cell ends in that cell, so a local sweep backwards from there finds the start.
__device__ __forceinline__ Box find_box(Warp& warp, const Pair& pair) {
    Sweep sweep{0, 0, 1, pair.rows, pair.columns, false};
    int known_score = kUnknown;
    while (true) {  // a loop, so that both passes share one copy of the code
        const LocalEnd found = find_local_end(warp, sweep, known_score);
        if (found.score == 0 || warp.cancelled) return Box{};
        if (sweep.direction < 0)
            return {sweep.rows - found.row, sweep.columns - found.column, found.row, found.column,
                    true, true};
        sweep = {found.row - 1, found.column - 1, -1, found.row, found.column, false};
        known_score = found.score;
    }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    pair_identities(const unsigned char* residues, const Pair* pairs, const int* matrix,
                    int* pairs_taken, int* identities, char* scratch, const int* cancel_flag,
                    long long scratch_per_warp, int warp_count, int pair_count, int most_rows,
                    int most_columns, int gap_extend) {
    __shared__ ScoreTable table;
    table.fill(matrix, gap_extend);
    // Numbered across the blocks first, so that a few warps spread over the whole GPU.
    const int warp_index = threadIdx.x / kLanes * gridDim.x + blockIdx.x;
    if (warp_index >= warp_count) return;

    Box* const stack = reinterpret_cast<Box*>(scratch + warp_index * scratch_per_warp);
    Warp warp{};
    warp.one = gridDim.y;
    warp.table = &table;
    warp.extend = gap_extend;
    warp.cancel_flag = cancel_flag;
    warp.edge_in = reinterpret_cast<Cell*>(stack + kStackBoxes);
    warp.edge_out = warp.edge_in + most_rows + 1;
    Cell* const after_edges = warp.edge_out + most_rows + 1;
    const MiddleRows middle{after_edges, after_edges + most_columns};

    while (!warp.cancelled) {
        const int index = __shfl_sync(kAllLanes, lane_index() ? 0 : atomicAdd(pairs_taken, 1), 0);
        if (index >= pair_count) return;
        const Pair pair = pairs[index];
        warp.row_codes = residues + pair.rows_at;
        warp.column_codes = residues + pair.columns_at;
        warp.open = pair.gap_open;
        const int count = count_in_box(warp, find_box(warp, pair), stack, middle);
        if (lane_index() == 0) identities[index] = count;
    }
}
