// The gapless score that ../protein_scores.py defines, for every query and subject.
//
// A group has one subject. A lane has two strips of the query, one in each half of its registers,
// and a step takes four of the subject's residues.

constexpr int kGaplessQuads = 8;
using GaplessProfile = Profile<kGaplessQuads>;

// Reads a subject four codes at a time, from whole words, wherever it starts.
class Fours {
  public:
    __device__ explicit Fours(Sequence subject)
        : shift_(reinterpret_cast<unsigned long long>(subject.codes) % 4 * 8),
          words_(reinterpret_cast<const unsigned*>(subject.codes - shift_ / 8)),
          bits_left_(8 * subject.length), low_(words_[0]), high_(words_[1]) {}

    __device__ unsigned take(int step) {
        const unsigned codes = __funnelshift_r(low_, high_, shift_);
        const unsigned past_end = __funnelshift_lc(0, ~0u, bits_left_);
        bits_left_ = max(bits_left_ - 32, 0);
        low_ = high_;
        if (bits_left_) high_ = (words_ + 2)[step];
        return (codes & ~past_end) | (kPadCode * 0x01010101u & past_end);
    }

  private:
    int shift_;
    const unsigned* words_;
    int bits_left_;
    unsigned low_, high_;
};

// Moves every diagonal on by two residues. Returns the two sums that leave the lane.
template <int kWidth>
__device__ __forceinline__ Half2 take_two(Half2 (&sums)[kWidth], const GaplessProfile& profile,
                                          unsigned codes, int first_byte, Half2 edge) {
    Quad even[kWidth / 4], odd[kWidth / 4];
    profile.read(codes, first_byte, even);
    profile.read(codes, first_byte + 1, odd);

    // One diagonal crosses into the next strip before the even residue, and one after it.
    const Half2 before = sums[kWidth - 1];
    const Half2 after = add(sums[kWidth - 2], even[kWidth / 4 - 1].at[3]);
    const Half2 leaving = pick<1, 1>(before, after), entering = from_left(leaving, edge);
#pragma unroll
    for (int k = kWidth - 1; k > 0; --k) {
        const Half2 sum = k > 1 ? sums[k - 2] : pick<0, 0>(entering, before);
        sums[k] = clamped_add(add(sum, even[(k - 1) / 4].at[(k - 1) % 4]), odd[k / 4].at[k % 4]);
    }
    sums[0] = clamped_add(pick<1, 0>(entering, after), odd[0].at[0]);
    return leaving;
}

template <int kWidth>
__device__ __forceinline__ Half2 sweep_gapless(Progress& progress, const GaplessProfile& profile,
                                               Sequence subject, int steps, Edges edges,
                                               Half2 best) {
    Half2 sums[kWidth] = {};
    Fours fours(subject);
    Edge entering{0, 0};
    edges.read(0, 0, entering);
    progress.sweep(steps, [&](int step) {
        const unsigned codes = fours.take(step);
        const Edge edge = entering;
        __syncwarp();  // the first lane has read the edge that the last one is about to replace
        edges.read(step, 1, entering);
        const Half2 first = take_two(sums, profile, codes, 0, edge.first);
        edges.end_step({first, take_two(sums, profile, codes, 2, edge.second)});
#pragma unroll
        for (int k = 0; k < kWidth; ++k) best = larger(best, sums[k]);
    });
    return best;
}

// Both orders have the longest first. Writes scores[query][subject], in rows of `row_length`.
extern "C" __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    gapless_scores(const unsigned char* query_residues, const long long* query_offsets,
                   const unsigned char* subject_residues, const long long* subject_offsets,
                   const Quad* matrix, unsigned char* scores, const int* query_order,
                   const int* subject_order, Edge* scratch, int* items_taken, const int* stop_flag,
                   int most_steps, int item_count, int ceiling, int query_count, int subject_count,
                   int row_length) {
    __shared__ GaplessProfile profile;
    __shared__ Progress::Shared shared;
    Progress progress(shared, items_taken, stop_flag);
    const Sequences queries{query_residues, query_offsets};
    const Sequences subjects{subject_residues, subject_offsets};

    for (int item; (item = progress.next_item()) < item_count;) {
        // Spare groups repeat the last subject.
        const int place = min(item / query_count * kGroups + group_index(), subject_count - 1);
        const int query_index = query_order[item % query_count];
        const int subject_index = subject_order[place];
        const Sequence query = queries[query_index], subject = subjects[subject_index];
        const int steps = (longest_in_warp(subject.length) + 3) / 4;

        Half2 best = 0;
        for (int first = 0; first < query.length; first += kGaplessQuads * kQuadColumns) {
            const int needed = (query.length - first + kQuadColumns - 1) / kQuadColumns;
            const int quads = min(needed, kGaplessQuads);
            if (!progress.start_tile(
                    [&] { profile.fill(matrix, query, first, quads, 1, 4 * quads); }))
                return;
            const Edges edges(scratch, most_steps, steps, first == 0, quads == needed);
            Width<kGaplessQuads>::choose(quads, [&](auto width) {
                constexpr int kWidth = 4 * decltype(width)::value;
                best = sweep_gapless<kWidth>(progress, profile, subject, steps, edges, best);
            });
        }
        best = largest_in_group(larger(best, pick<1, 0>(best, best)));
        if (lane_in_group() == 0)
            scores[static_cast<long long>(query_index) * row_length + subject_index] =
                min(whole_score(best, 0), ceiling);
    }
}
