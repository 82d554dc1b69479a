// Myers and Miller's recursion, with the tie rules of myers_miller.hpp and pair_rules.hpp.
//
// A warp takes up to 32 boxes off its stack, one for each lane. It packs the strips of all their
// halves into tiles, so that lanes stay busy as the boxes shrink. Then each lane splits its box.

constexpr int kWidestGlobalStrip = 28;  // four registers a column

// Rows top + 1 to top + rows, columns left + 1 to left + columns. At a free end a gap costs
// nothing to open.
struct Box {
    int top, left, rows, columns;
    bool free_start, free_end;

    __device__ int upper_rows() const { return rows / 2; }
    __device__ int lower_rows() const { return rows - rows / 2; }
    __device__ int right() const { return left + columns; }
};

// The last rows of the two halves, by 0-based column. Boxes on the stack share no columns.
struct MiddleRows {
    Cell *upper, *lower;
};

struct Crossing {
    int column;
    bool inside_gap;
};

// Sweeps the strips from `first_strip` on. Lane n's box has the strips up to `strips_through`.
template <int kWidth>
__device__ __forceinline__ void sweep_global_tile(Warp& warp, const Box* boxes, int strips_through,
                                                  int first_strip, MiddleRows middle) {
    const int wanted = first_strip + lane_index();
    int owner = 0, strips_before = 0;
    for (int stride = kLanes / 2; stride; stride /= 2) {
        const int through = __shfl_sync(kAllLanes, strips_through, owner + stride - 1);
        if (through <= wanted) owner += stride, strips_before = through;
    }
    Sweep sweep{0, 0, 1, 0, 0, false};
    int index = 0;
    if (wanted < __shfl_sync(kAllLanes, strips_through, kLanes - 1)) {
        const Box box = boxes[owner];
        const int strips_per_half = divide_up(box.columns, kWidth);
        index = wanted - strips_before;
        if (index < strips_per_half) {
            sweep = {box.top, box.left, 1, box.upper_rows(), box.columns, box.free_start};
        } else {
            index -= strips_per_half;
            sweep = {box.top + box.rows - 1, box.right() - 1, -1, box.lower_rows(), box.columns,
                     box.free_end};
        }
    }

    Strip<kWidth, false> strip(warp, sweep, index * kWidth);
    for (int steps = warp_max(strip.steps_left()); steps > 0 && !warp.cancelled;) {
        const int run = min(steps, kStepsPerCheck);
#pragma unroll 1
        for (const int end = strip.row + run; strip.row < end;) strip.step(warp);
        steps -= run;
        warp.check_cancel();
    }

    Cell* cell = (sweep.direction > 0 ? middle.upper : middle.lower) + sweep.first_column +
                 sweep.direction * index * kWidth;
#pragma unroll
    for (int k = 0; k < kWidth; ++k, cell += sweep.direction) {
        const int column = index * kWidth + k + 1, lift = warp.lift(sweep.rows, column);
        if (column <= sweep.columns) *cell = {strip.best[k] - lift, strip.vertical[k] - lift};
    }
    finish_tile(warp);
}

__device__ __forceinline__ int warp_sum_through(int value) {
    for (int distance = 1; distance < kLanes; distance *= 2) {
        const int earlier = __shfl_up_sync(kAllLanes, value, distance);
        if (lane_index() >= distance) value += earlier;
    }
    return value;
}

__device__ __forceinline__ int warp_sum(int value) {
    return __shfl_sync(kAllLanes, warp_sum_through(value), kLanes - 1);
}

// Fills the middle rows of `count` boxes, with the strip width that takes the least time.
__device__ __forceinline__ void sweep_halves(Warp& warp, const Box* boxes, int count,
                                             MiddleRows middle) {
    constexpr int kStepOverhead = 4;  // a step's shuffles, loads and tests, in cells
    const int columns = lane_index() < count ? boxes[lane_index()].columns : 0;
    int width = 0, tiles = 0;
#pragma unroll 1
    for (int tried = kWidthStep; tried <= kWidestGlobalStrip; tried += kWidthStep) {
        const int needed = divide_up(warp_sum(2 * divide_up(columns, tried)), kLanes);
        if (!width || needed * (tried + kStepOverhead) < tiles * (width + kStepOverhead))
            width = tried, tiles = needed;
    }
    const int strips_through = warp_sum_through(2 * divide_up(columns, width));
    for (int tile = 0; tile < tiles && !warp.cancelled; ++tile)
        with_strip_width(width, StripWidth<kWidestGlobalStrip>(), [&](auto chosen) {
            constexpr int kWidth = decltype(chosen)::value;
            sweep_global_tile<kWidth>(warp, boxes, strips_through, tile * kLanes, middle);
        });
}

// Where the best path crosses the middle of a box, in columns from its left edge.
__device__ __forceinline__ Crossing best_crossing(const Warp& warp, const Box& box,
                                                  MiddleRows middle) {
    const int left_border = -warp.end_gap(box.free_start, box.upper_rows());
    const int right_border = -warp.end_gap(box.free_end, box.lower_rows());
    const Cell *upper = middle.upper + box.left, *lower = middle.lower + box.left;
    int plain = left_border + lower[0].best, plain_column = 0;
    int gapped = left_border + lower[0].in_gap, gapped_column = 0;
    const auto consider = [&](int column, Cell above, Cell below) {
        const int score = above.best + below.best;
        const bool wins_tie = above.best != above.in_gap && below.best == below.in_gap;
        if (score > plain || (score == plain && wins_tie)) plain = score, plain_column = column;
        const int in_gap = above.in_gap + below.in_gap;
        if (in_gap >= gapped) gapped = in_gap, gapped_column = column;
    };
#pragma unroll 4
    for (int j = 1; j < box.columns; ++j) consider(j, upper[j - 1], lower[j]);
    consider(box.columns, upper[box.columns - 1], {right_border, right_border});
    if (gapped + warp.open > plain) return {gapped_column, true};
    return {plain_column, false};
}

__device__ __forceinline__ void split(const Warp& warp, Box box, MiddleRows middle, Box halves[2]) {
    const Crossing at = best_crossing(warp, box, middle);
    const int deleted = at.inside_gap;  // rows on each side of the middle
    const int upper_rows = box.upper_rows() - deleted, lower_rows = box.lower_rows() - deleted;
    halves[0] = {box.top, box.left, upper_rows, at.column, box.free_start, at.inside_gap};
    halves[1] = {box.top + box.rows - lower_rows, box.left + at.column, lower_rows,
                 box.columns - at.column, at.inside_gap, box.free_end};
}

// Pairs the one row of a box with its leftmost best column, if that beats leaving it alone.
__device__ __forceinline__ bool pairs_identical(const Warp& warp, const Box& box) {
    const int code = warp.row_codes[box.top];
    int best = -warp.end_gap(box.free_start, 1) - warp.end_gap(box.free_end, box.columns);
    int partner = kPadCode;
#pragma unroll 1
    for (int j = 0; j < box.columns; ++j) {
        const int letter = warp.column_codes[box.left + j];
        const int score = ScoreTable::at(code, warp.table->column(letter)) - warp.lift(1, 1);
        const int paired = score - warp.end_gap(box.free_start, j) -
                           warp.end_gap(box.free_end, box.columns - 1 - j);
        if (paired > best) best = paired, partner = letter;
    }
    return partner == code && code != kGapCode;
}

// The identities on the path through a box. The stack stays in order of depth, so it holds at most
// 64 boxes of each depth.
__device__ __forceinline__ int count_in_box(Warp& warp, const Box& whole, Box* stack,
                                            MiddleRows middle) {
    const int lane = lane_index();
    int identities = 0, height = 0;
    Box halves[2] = {lane == 0 ? whole : Box{}, Box{}};
    while (true) {
        bool splits[2];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            splits[half] = halves[half].rows > 1 && halves[half].columns > 0;
            if (halves[half].rows == 1) identities += pairs_identical(warp, halves[half]);
        }
        const int pushed_through = warp_sum_through(splits[0] + splits[1]);
        __syncwarp();  // every lane has read the box that it is about to lose
        if (splits[0]) stack[height + pushed_through - splits[1] - 1] = halves[0];
        if (splits[1]) stack[height + pushed_through - 1] = halves[1];
        __syncwarp();
        height += __shfl_sync(kAllLanes, pushed_through, kLanes - 1);
        if (height == 0) return warp_sum(identities);

        const int count = min(height, kLanes);
        height -= count;
        sweep_halves(warp, stack + height, count, middle);
        if (warp.cancelled) return 0;
        halves[0] = halves[1] = Box{};
        if (lane < count) split(warp, stack[height + lane], middle, halves);
    }
}
