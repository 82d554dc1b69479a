// What the gapless and Smith-Waterman kernels share. A block takes one query and a few subjects
// from a queue. It cuts the query into tiles, and for each puts a profile in shared memory, down
// which every group of 8 lanes sweeps its own subjects. The query gives the columns.
//
// Shared memory serves 16-byte reads to 8 lanes at a time, so groups never conflict.

constexpr int kLanes = 32, kGroupLanes = 8;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kBlockThreads = 128, kGroups = kBlockThreads / kGroupLanes;
constexpr int kBlocksPerMultiprocessor = 4;  // leaves a thread 128 registers
constexpr int kPadCode = 27;                 // past the end of either sequence
constexpr int kStepsPerPoll = 2048;          // reading the host's flag crosses the PCIe bus

// A quad is the four registers, or 8 columns, that a lane gets from one read.
constexpr int kQuadColumns = 8 * kGroupLanes;

struct __align__(16) Quad {
    Half2 at[4];
};

// What one tile leaves for the next in one step.
struct __align__(8) Edge {
    Half2 first, second;
};

struct Sequence {
    const unsigned char* codes;
    int length;
};

struct Sequences {
    const unsigned char* residues;
    const long long* offsets;

    __device__ Sequence operator[](int index) const {
        return {residues + offsets[index], int(offsets[index + 1] - offsets[index])};
    }
};

__device__ __forceinline__ int lane_in_group() { return threadIdx.x % kGroupLanes; }

__device__ __forceinline__ int group_index() { return threadIdx.x / kGroupLanes; }

__device__ __forceinline__ int code_at(Sequence sequence, int position) {
    const unsigned at = position;  // huge if it was negative
    return at < unsigned(sequence.length) ? sequence.codes[at] : kPadCode;
}

// Tells the compiler that all lanes have the same value, so that it does not plan for them to part.
__device__ __forceinline__ int uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

__device__ __forceinline__ int longest_in_warp(int length) {
    for (int distance = kGroupLanes; distance < kLanes; distance *= 2)
        length = max(length, __shfl_xor_sync(kAllLanes, length, distance));
    return uniform(length);
}

__device__ __forceinline__ Half2 largest_in_group(Half2 scores) {
    for (int distance = 1; distance < kGroupLanes; distance *= 2)
        scores = larger(scores, __shfl_xor_sync(kAllLanes, scores, distance));
    return scores;
}

// Codes lie 256 bytes apart, so that one instruction turns a byte of a subject into an address.
template <int kMostQuads>
struct Profile {
    Quad cells[kMostQuads / 2][kPadCode + 1][2][kGroupLanes];

    // This lane's scores for the code in one byte of `codes`.
    template <int kQuads>
    __device__ __forceinline__ void read(unsigned codes, int byte, Quad (&row)[kQuads]) const {
        const unsigned in_row = lane_in_group() * sizeof(Quad);
        const unsigned offset = __byte_perm(codes, in_row, 0x5504 + 16 * byte);  // + 256 * code
#pragma unroll
        for (int quad = 0; quad < kQuads; ++quad) {
            const char* first = reinterpret_cast<const char*>(cells[quad / 2][0][quad % 2]);
            row[quad] = *reinterpret_cast<const Quad*>(first + offset);
        }
    }

    // `matrix` is [query code][32 halves]. A lane has 8 * quads columns, and its register k holds
    // those numbered k * stride and k * stride + apart.
    __device__ void fill(const Quad* matrix, Sequence query, int first_column, int quads,
                         int stride, int apart) {
        for (int word = threadIdx.x; word < quads * kLanes; word += kBlockThreads) {
            const int quad = word / kLanes, lane = word % kLanes / 4, slot = word % 4;
            const int column = first_column + lane * 8 * quads + (quad * 4 + slot) * stride;
            const Quad* low = matrix + 4 * code_at(query, column);
            const Quad* high = matrix + 4 * code_at(query, column + apart);
            const auto slot_of = [&](int code) -> Half2& {
                return cells[quad / 2][code][quad % 2][lane].at[slot];
            };
#pragma unroll
            for (int part = 0; part < 4; ++part) {
                const Quad lows = low[part], highs = high[part];
#pragma unroll
                for (int k = 0; k < 4; ++k) {
                    const int code = 8 * part + 2 * k;
                    if (code > kPadCode) break;
                    slot_of(code) = pick<0, 0>(lows.at[k], highs.at[k]);
                    slot_of(code + 1) = pick<1, 1>(lows.at[k], highs.at[k]);
                }
            }
        }
    }
};

// A block's progress through the queue and through its query. All its threads make each call.
class Progress {
  public:
    struct Shared {
        int item, stopped;
    };

    __device__ Progress(Shared& shared, int* items_taken, const int* stop_flag)
        : shared_(shared), items_taken_(items_taken), stop_flag_(stop_flag) {
        if (threadIdx.x == 0) shared.stopped = 0;
    }

    __device__ int next_item() {
        if (threadIdx.x == 0) shared_.item = atomicAdd(items_taken_, 1);
        __syncthreads();
        return uniform(shared_.item);
    }

    // Calls `fill` once no warp needs the last profile. False if the kernel is to stop.
    template <class Fill>
    __device__ __forceinline__ bool start_tile(Fill fill) {
        __syncthreads();
        const bool stopped = uniform(shared_.stopped);
        fill();
        __syncthreads();  // the profile is whole
        return !stopped;
    }

    // Calls `take` with each step, unless the host says to stop. `steps` is the same in a warp.
    template <class Take>
    __device__ __forceinline__ void sweep(int steps, Take take) {
        for (int step = 0; step < steps;) {
            if (until_poll_ == 0) {
                if (__any_sync(kAllLanes, *stop_flag_)) {
                    shared_.stopped = 1;
                    return;
                }
                until_poll_ = kStepsPerPoll;
            }
            const int end = min(steps, step + until_poll_);
            until_poll_ -= end - step;
#pragma unroll 1
            for (; step < end; ++step) take(step);
        }
    }

  private:
    Shared& shared_;
    int* items_taken_;
    const volatile int* stop_flag_;
    int until_poll_ = 0;
};

// A group's edges, in its block's scratch memory. Those of a warp's groups lie side by side.
class Edges {
  public:
    __device__ Edges(Edge* scratch, int most_steps, int steps, bool first_tile, bool last_tile)
        : current_(scratch + group_index() % kStride +
                   (blockIdx.x * kGroups + group_index() / kStride * kStride) * 1LL * most_steps),
          steps_(steps),
          reads_(!first_tile && lane_in_group() == 0),
          writes_(!last_tile && lane_in_group() == kGroupLanes - 1) {}

    // What the tile before left `ahead` steps after the current one. If nothing, `edge` is kept.
    __device__ void read(int current_step, int ahead, Edge& edge) const {
        if (reads_ && current_step + ahead < steps_) edge = current_[ahead * kStride];
    }

    __device__ void end_step(Edge leaving) {
        if (writes_) *current_ = leaving;
        current_ += kStride;
    }

  private:
    static constexpr int kStride = kLanes / kGroupLanes;

    Edge* current_;
    int steps_;
    bool reads_, writes_;
};

// The value of the lane on the left, or `edge` in a group's first lane.
__device__ __forceinline__ Half2 from_left(Half2 value, Half2 edge) {
    const Half2 passed = __shfl_up_sync(kAllLanes, value, 1);
    return lane_in_group() ? passed : edge;
}

// Calls `use` with a type whose `value` is `quads`, so that a sweep's arrays are registers.
template <int kQuads>
struct Width {
    static constexpr int value = kQuads;

    template <class Use>
    __device__ __forceinline__ static void choose(int quads, Use use) {
        if (quads == kQuads) use(Width{});
        else Width<kQuads - 1>::choose(quads, use);
    }
};

template <>
struct Width<0> {
    template <class Use>
    __device__ static void choose(int, Use) {}
};
