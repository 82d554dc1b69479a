// The Smith-Waterman score that ../protein_scores.py defines, for a list of pairs.
//
// A group has two subjects, one in each half of its registers. A lane has one strip of the query,
// and runs one row behind the lane on its left. With the first term clamped to 0..256:
//
//   cell(i, j)       = max(cell(i - 1, j - 1) + score, down(i, j), across(i, j))
//   down(i + 1, j)   = max(down(i, j) - extend,   cell(i, j) - open - extend)
//   across(i, j + 1) = max(across(i, j) - extend, cell(i, j) - open - extend)
//
// A gap opens at every cell, so the best gap scores the best cell less open + extend. Each
// max(down, across) has the gaps of two cells, so every other column is enough to find it.

constexpr int kLocalQuads = 4;
constexpr int kRamp = kGroupLanes - 1;  // the steps by which a group's last lane trails its first
using LocalProfile = Profile<kLocalQuads>;

// Consecutive pairs with one query: at most two for each group.
struct Bundle {
    int query, first, count;
};

// Negative, and the same in both halves.
struct GapScores {
    Half2 first, further;
};

template <int kWidth>
__device__ __forceinline__ Half2 sweep_local(Progress& progress, const LocalProfile& profile,
                                             Sequence low, Sequence high, int steps, Edges edges,
                                             GapScores gaps, Half2 best_gap) {
    Half2 cells[kWidth] = {}, down[kWidth], corner = 0, across = gaps.first;
#pragma unroll
    for (int k = 0; k < kWidth; ++k) down[k] = gaps.first;
    // Global memory is read one step ahead.
    int row = -lane_in_group(), low_code = code_at(low, row), high_code = code_at(high, row);
    // Past the last edge the subjects have ended, and an old one can make no better score.
    Edge entering{0, gaps.first};
    edges.read(0, kRamp, entering);
    progress.sweep(steps, [&](int step) {
        Quad lows[kWidth / 8], highs[kWidth / 8];
        profile.read(low_code, 0, lows);
        profile.read(high_code, 0, highs);
        // Multiplying merges the two subjects' scores, and leaves the integer unit to the maxima.
        const auto add_scores = [&](Half2 diagonal, int k) {
            const auto score = [&](Quad* from) { return twice(from[k / 8].at[k % 8 / 2], k % 2); };
            return clamped_multiply_add(score(highs), kOnlyHigh,
                                        multiply_add(score(lows), kOnlyLow, diagonal));
        };
        const Half2 next_corner = from_left(cells[kWidth - 1], entering.first);
#pragma unroll
        for (int k = kWidth - 1; k >= 0; --k) cells[k] = add_scores(k ? cells[k - 1] : corner, k);
        corner = next_corner;
        across = from_left(across, entering.second);
        ++row, low_code = code_at(low, row), high_code = code_at(high, row);
        edges.read(step, kRamp + 1, entering);
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
            const Half2 gap = larger(down[k], across);
            cells[k] = larger(cells[k], gap);
            const Half2 opened = add(cells[k], gaps.first);
            if (kLargestOfThree) best_gap = larger(best_gap, opened);
            else if (k % 2) best_gap = larger(best_gap, gap);
            down[k] = larger(opened, add(down[k], gaps.further));
            across = larger(opened, add(across, gaps.further));
        }
        edges.end_step({cells[kWidth - 1], across});
    });
    // The gaps that leave the last row.
#pragma unroll
    for (int k = 1; k < kWidth; k += 2) best_gap = larger(best_gap, down[k]);
    return best_gap;
}

// Pair k has subject `chosen[k]`, and its score goes to `scores[k]`.
extern "C" __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    smith_waterman_scores(const unsigned char* query_residues, const long long* query_offsets,
                          const unsigned char* subject_residues, const long long* subject_offsets,
                          const Quad* matrix, unsigned char* scores, const Bundle* bundles,
                          const int* chosen, Edge* scratch, int* items_taken, const int* stop_flag,
                          int most_steps, int item_count, int ceiling, Half2 gap_first,
                          Half2 gap_further) {
    __shared__ LocalProfile profile;
    __shared__ Progress::Shared shared;
    Progress progress(shared, items_taken, stop_flag);
    const Sequences queries{query_residues, query_offsets};
    const Sequences subjects{subject_residues, subject_offsets};

    for (int item; (item = progress.next_item()) < item_count;) {
        const Bundle bundle = bundles[item];
        const int place = 2 * group_index();
        const auto subject_at = [&](int at) {
            return at < bundle.count ? subjects[chosen[bundle.first + at]]
                                     : Sequence{subject_residues, 0};
        };
        const Sequence query = queries[bundle.query];
        const Sequence low = subject_at(place), high = subject_at(place + 1);
        const int steps = longest_in_warp(max(low.length, high.length)) + kRamp;

        Half2 best_gap = gap_first;
        for (int first = 0; first < query.length; first += kLocalQuads * kQuadColumns) {
            const int needed = (query.length - first + kQuadColumns - 1) / kQuadColumns;
            const int quads = min(needed, kLocalQuads);
            if (!progress.start_tile([&] { profile.fill(matrix, query, first, quads, 2, 1); }))
                return;
            const Edges edges(scratch, most_steps, steps, first == 0, quads == needed);
            Width<kLocalQuads>::choose(quads, [&](auto width) {
                constexpr int kWidth = 8 * decltype(width)::value;
                best_gap = sweep_local<kWidth>(progress, profile, low, high, steps, edges,
                                               {gap_first, gap_further}, best_gap);
            });
        }
        const Half2 best = largest_in_group(multiply_add(gap_first, kMinusOnes, best_gap));
        const int half = lane_in_group();
        if (half < 2 && place + half < bundle.count)
            scores[bundle.first + place + half] = min(whole_score(best, half), ceiling);
    }
}
