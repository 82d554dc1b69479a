// Smith-Waterman, to find the first cell in row order that has the best score.

constexpr int kWidestLocalStrip = 32;  // three registers a column
constexpr int kUnknown = 0x7fffffff;

// Rows and columns are counted from 1, in the direction of the sweep.
struct LocalEnd {
    int score, row, column;
};

// Notes the first best cell of the row just swept, if it beats this lane's record.
template <int kWidth>
__device__ __forceinline__ void inspect_row(const Warp& warp, const Strip<kWidth, true>& strip,
                                            int skipped, LocalEnd& record) {
    int highest = strip.best[0], first = 0;
#pragma unroll
    for (int k = 1; k < kWidth; ++k) {
        highest += warp.extend;  // lifted as column k is
        if (strip.best[k] > highest) first = k;
        highest = max(highest, strip.best[k]);
    }
    highest -= strip.zero + warp.lift(0, kWidth - 1);
    if (highest > record.score) record = {highest, strip.row, skipped + first + 1};
}

// The first best cell of one tile; a score of 0 if none reaches `bar`. No cell exceeds `ceiling`.
template <int kWidth>
__device__ __forceinline__ LocalEnd sweep_local_tile(Warp& warp, const Sweep& sweep, int skipped,
                                                     int bar, int ceiling) {
    skipped += lane_index() * kWidth;
    Strip<kWidth, true> strip(warp, sweep, skipped);
    LocalEnd record{bar - 1, kUnknown, kUnknown};
    for (int steps = warp_max(strip.steps_left()); steps > 0 && !warp.cancelled;) {
        const int run = min(steps, kStepsPerCheck);
#pragma unroll 1
        for (const int end = strip.row + run; strip.row < end;) {
            strip.step(warp);
            // The gap that leaves a strip could have opened at its best cell. Watching that gap
            // finds the few rows that matter, at no cost per cell.
            const int at_most = strip.right.in_gap + warp.open - strip.zero;
            if (!__any_sync(kAllLanes, at_most >= bar)) continue;
            inspect_row(warp, strip, skipped, record);
            bar = max(bar, warp_max(record.score));
            if (record.score < bar) record = {bar - 1, kUnknown, kUnknown};
        }
        steps -= run;
        // The lanes on the right have yet to reach the row in which the ceiling was met.
        if (__any_sync(kAllLanes, record.score == ceiling)) steps = min(steps, kLanes - 1);
        warp.check_cancel();
    }
    finish_tile(warp);

    const int row = warp_min(record.row);
    if (row == kUnknown) return {0, 0, 0};
    return {bar, row, warp_min(record.row == row ? record.column : kUnknown)};
}

// `known_score` is the best score if the caller knows it, and otherwise kUnknown.
__device__ __forceinline__ LocalEnd find_local_end(Warp& warp, Sweep sweep, int known_score) {
    LocalEnd end{0, 0, 0};
    for (int skipped = 0; skipped < sweep.columns && sweep.rows > 0 && !warp.cancelled;) {
        // The fewest tiles, of nearly equal width.
        const int units = divide_up(sweep.columns - skipped, kWidthStep * kLanes);
        const int tiles = divide_up(units, kWidestLocalStrip / kWidthStep);
        const int width = kWidthStep * divide_up(units, tiles);
        // An equal score in a later tile wins if its row is earlier.
        const int bar = known_score == kUnknown ? max(end.score, 1) : known_score;
        LocalEnd found{};
        with_strip_width(width, StripWidth<kWidestLocalStrip>(), [&](auto chosen) {
            constexpr int kWidth = decltype(chosen)::value;
            found = sweep_local_tile<kWidth>(warp, sweep, skipped, bar, known_score);
        });
        if (found.score > end.score || (found.score == end.score && found.row < end.row))
            end = found;
        if (end.score == known_score) sweep.rows = end.row - 1;
        skipped += width * kLanes;
    }
    return end;
}
