// Gotoh's recurrence, swept by one warp. A gap of k residues costs open + k * extend.
//
// Each lane keeps a strip of up to 32 columns in registers and walks down its rows, one row behind
// the lane on its left. 32 strips make a tile, which may hold strips of several small matrices.
//
// A sweep holds the scores of cell (i, j) lifted by (i + j) * extend, so gaps extend at no cost:
//
//   vertical(i, j)   = max(vertical(i - 1, j),   best(i - 1, j) - open)
//   horizontal(i, j) = max(horizontal(i, j - 1), best(i, j - 1) - open)
//   paired(i, j)     = best(i - 1, j - 1) + score + 2 * extend
//   best(i, j)       = max(paired(i, j), vertical(i, j), horizontal(i, j))

constexpr int kLanes = 32;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kGapCode = 25;
constexpr int kPadCode = 26;  // columns past the end; scores 0, so it starts no better path
constexpr int kMatrixStride = 32;
constexpr int kWidthStep = 4;  // strips come in multiples of this many columns
constexpr int kStepsPerCheck = 64;
constexpr int kChecksPerPoll = 128;  // reading the host's flag crosses the PCIe bus

#ifdef __CUDA_ARCH__
constexpr int kGeneration = __CUDA_ARCH__ / 100;
#else
constexpr int kGeneration = 0;
#endif
constexpr bool kFastMultiply = kGeneration >= 7;
constexpr bool kFusedAddMax = kGeneration == 9 || kGeneration == 10;  // max(a + b, c) at once

__device__ __forceinline__ int lane_index() { return threadIdx.x % kLanes; }

__device__ __forceinline__ int divide_up(int count, int size) { return (count + size - 1) / size; }

__device__ __forceinline__ int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(kAllLanes, value);
#else
    for (int distance = kLanes / 2; distance; distance /= 2)
        value = max(value, __shfl_xor_sync(kAllLanes, value, distance));
    return value;
#endif
}

__device__ __forceinline__ int warp_min(int value) { return -warp_max(-value); }

// Hides where a value came from, or the compiler would work it out again in every step.
__device__ __forceinline__ int keep(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// The score matrix, once for each lane, so that a lane reads only its own bank of shared memory.
// Its scores are lifted by 2 * extend, and pairs.py sees to it that they still fit.
struct ScoreTable {
    short cells[kGapCode + 1][kPadCode / 2 + 1][kLanes][2];

    __device__ void fill(const int* matrix, int extend) {
        for (int row = threadIdx.x / kLanes; row <= kGapCode; row += blockDim.x / kLanes)
            for (int column = 0; column <= kPadCode; ++column)
                cells[row][column / 2][lane_index()][column % 2] =
                    2 * extend + (column == kPadCode ? 0 : matrix[row * kMatrixStride + column]);
        __syncthreads();
    }

    // As an address in shared memory, from which any cell is one multiply-add away.
    __device__ int column(unsigned code) const {
        return __cvta_generic_to_shared(&cells[0][code / 2][lane_index()][code % 2]);
    }
    __device__ static int at(int row_code, int column) {
        const unsigned address = row_code * int(sizeof(cells[0])) + column;
        return *static_cast<const short*>(__cvta_shared_to_generic(address));
    }
};

// The best score of a cell, and the best that arrives there inside a gap.
struct __align__(8) Cell {
    int best, in_gap;
};

// What the lanes of a warp share while they work on one pair.
struct Warp {
    const ScoreTable* table;
    const unsigned char* row_codes;  // with one spare byte before and after
    const unsigned char* column_codes;
    int open, extend;
    Cell *edge_in, *edge_out;  // by row: the last columns of the previous tile and of this one
    const volatile int* cancel_flag;
    int checks;
    bool cancelled;
    int one;  // 1, though the compiler does not know it

    // Maxima fill the integer pipeline. Written as a multiply-add, a sum runs on the other one.
    __device__ int add(int a, int b) const { return kFastMultiply ? a * one + b : a + b; }

    __device__ int lift(int row, int column) const { return (row + column) * extend; }

    __device__ int end_gap(bool is_free, int length) const {
        return length == 0 ? 0 : (is_free ? 0 : open) + extend * length;
    }

    __device__ void check_cancel() {
        if (checks++ % kChecksPerPoll == 0)
            cancelled = __any_sync(kAllLanes, lane_index() == 0 && *cancel_flag);
    }
};

// A matrix as one sweep meets it: from its first row and column, 0-based, forwards or backwards.
struct Sweep {
    int first_row, first_column, direction, rows, columns;
    bool free_border;
};

// One lane's columns: those that follow the first `skipped` of a sweep.
// Local scores have a floor of zero.
template <int kWidth, bool kLocal>
struct Strip {
    int best[kWidth], vertical[kWidth];
    int opened[kWidth];  // best - open
    int score_columns[kWidth];

    const Sweep sweep;
    const bool leftmost;  // no lane on the left has a strip of this sweep
    const bool reads_edge;
    const unsigned edge_rows;  // how many this lane writes for the next tile
    const unsigned char* next_code;
    int row;       // the next to be swept; negative until the wavefront arrives
    int code;      // that row's letter
    int diagonal;  // the best score above and to the left of the strip's first cell
    int zero;      // in a local sweep, the lift of the first cell of the row just swept
    Cell left;     // for a leftmost strip: the cell beside its next row
    Cell right;    // the last cell of the row just swept, with the gap that leaves it

    __device__ __forceinline__ Strip(const Warp& warp, const Sweep& sweep_, int skipped)
        : sweep(sweep_),
          leftmost(skipped == 0 || lane_index() == 0),
          reads_edge(skipped > 0 && lane_index() == 0),
          edge_rows(keep(lane_index() == kLanes - 1 ? sweep.rows : 0)),
          next_code(warp.row_codes + sweep.first_row),
          row(-min(skipped / kWidth, lane_index())),
          code(*next_code),
          diagonal(border(warp, skipped)),
          zero(warp.lift(0, skipped + 1)) {
        const unsigned char* column_code =
            warp.column_codes + sweep.first_column + sweep.direction * skipped;
#pragma unroll
        for (int k = 0; k < kWidth; ++k, column_code += sweep.direction) {
            const int letter = k < sweep.columns - skipped ? *column_code : kPadCode;
            score_columns[k] = keep(warp.table->column(letter));
            best[k] = border(warp, skipped + k + 1);
            opened[k] = best[k] - warp.open;
            vertical[k] = kLocal ? warp.lift(1, skipped + k + 1) : opened[k];
        }
        left = right = {border(warp, 1), border(warp, 1) - warp.open};
        if (reads_edge) left = warp.edge_in[0];
    }

    // Lifted, the border of a global sweep is level.
    __device__ __forceinline__ int border(const Warp& warp, int length) const {
        if (kLocal) return warp.lift(0, length);
        return length == 0 || sweep.free_border ? 0 : -warp.open;
    }
    __device__ __forceinline__ int steps_left() const { return sweep.rows - row; }

    // All lanes call this together.
    __device__ __forceinline__ void step(const Warp& warp) {
        Cell entry{__shfl_up_sync(kAllLanes, right.best, 1),
                   __shfl_up_sync(kAllLanes, right.in_gap, 1)};
        if (leftmost) entry = left;
        if (unsigned(row) < unsigned(sweep.rows)) {
            const int row_code = code;
            // The next row's loads start here, to be done by the time this row is.
            next_code += sweep.direction;
            code = *next_code;
            if (kLocal) left.best += warp.extend, zero += warp.extend;
            if (reads_edge) left = (warp.edge_in + 1)[row];

            sweep_row(warp, row_code, entry);
        }
        if (unsigned(row) < edge_rows) warp.edge_out[row] = right;
        ++row;
    }

    __device__ __forceinline__ void sweep_row(const Warp& warp, int row_code, Cell entry) {
        int horizontal = entry.in_gap;
        int paired[kWidth];
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
            const int score = ScoreTable::at(row_code, score_columns[k]);
            paired[k] = warp.add(score, k ? best[k - 1] : diagonal);
        }
        diagonal = entry.best;
        // A sum is fused with a maximum only if it has no other use, so there each gap has its own.
        const int open_again = kFusedAddMax ? warp.open * warp.one : warp.open;
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
            // A global sweep must end with its last row's gap scores. A local one can keep the
            // next row's instead, and so needs no registers for `opened` between rows.
            if (!kLocal && kFusedAddMax) opened[k] = best[k] - open_again;
            if (!kLocal) vertical[k] = max(vertical[k], opened[k]);
            best[k] = max(max(paired[k], vertical[k]), horizontal);
            int across = best[k] - warp.open;
            opened[k] = best[k] - open_again;
            // One floor serves two cells: the gaps carry it to the right and down.
            if (kLocal && k % 2 == 0) opened[k] = across = max(across, zero + warp.lift(1, k));
            horizontal = max(horizontal, across);
            if (kLocal) vertical[k] = max(vertical[k], opened[k]);
        }
        right = {best[kWidth - 1], horizontal};
    }
};

// Hands this tile's last column to the next tile.
__device__ __forceinline__ void finish_tile(Warp& warp) {
    Cell* const written = warp.edge_out;
    warp.edge_out = warp.edge_in;
    warp.edge_in = written;
    __syncwarp();
}

template <int kWidth>
struct StripWidth {
    static constexpr int value = kWidth;
};

template <class Body>
__device__ __forceinline__ void with_strip_width(int, StripWidth<0>, Body) {}

// Registers cannot be indexed at run time, so each width has its own copy of a sweep.
template <int kWidest, class Body>
__device__ __forceinline__ void with_strip_width(int width, StripWidth<kWidest> widest, Body body) {
    if (width == kWidest) return body(widest);
    with_strip_width(width, StripWidth<kWidest - kWidthStep>(), body);
}
