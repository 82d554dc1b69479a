// As much of CUDA C++ as the kernels use, for g++.
#pragma once

#include <string.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "ptx.hpp"
#include "threads.hpp"

#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 870
#endif
#define __device__
#define __global__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared_memory")))
extern "C" __attribute__((weak, visibility("hidden"))) char __start_shared_memory[],
    __stop_shared_memory[];

#define threadIdx standin::thread_index
#define blockIdx standin::block_index
#define blockDim standin::block_size
#define gridDim standin::grid_size

inline size_t __cvta_generic_to_shared(const void* pointer) {
    return static_cast<const char*>(pointer) - __start_shared_memory;
}

inline void* __cvta_shared_to_generic(size_t address) { return __start_shared_memory + address; }

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline int atomicAdd(int* sum, int value) { return __sync_fetch_and_add(sum, value); }

inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
    const uint64_t bytes = uint64_t(high) << 32 | low;
    const auto chosen = [=](int at) { return bytes >> (choices >> 4 * at & 7) * 8 & 255; };
    return chosen(0) | chosen(1) << 8 | chosen(2) << 16 | chosen(3) << 24;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) >> shift % 32;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) << std::min(shift, 32u) >> 32;
}

inline void __syncthreads(int line = __builtin_LINE()) { standin::meet_block(line); }

inline void __syncwarp(unsigned mask = UINT32_MAX, int line = __builtin_LINE()) {
    standin::meet_warp(mask, 0, line);
}

inline int __shfl_sync(unsigned mask, int value, int source, int line = __builtin_LINE()) {
    return standin::meet_warp(mask, value, line)[unsigned(source) % standin::kLanes];
}

inline int __shfl_up_sync(unsigned mask, int value, unsigned by, int line = __builtin_LINE()) {
    const unsigned lane = threadIdx.x % standin::kLanes;
    return __shfl_sync(mask, value, lane < by ? lane : lane - by, line);
}

inline int __shfl_xor_sync(unsigned mask, int value, int bits, int line = __builtin_LINE()) {
    return __shfl_sync(mask, value, threadIdx.x ^ bits, line);
}

inline int __reduce_max_sync(unsigned mask, int value, int line = __builtin_LINE()) {
    const uint32_t* values = standin::meet_warp(mask, value, line);
    return std::accumulate(values, values + standin::kLanes, value, max);
}

inline int __any_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    const uint32_t* votes = standin::meet_warp(mask, vote, line);
    return std::any_of(votes, votes + standin::kLanes, [](uint32_t cast) { return cast != 0; });
}

namespace standin {

// Arguments lie in one buffer, each at its natural alignment.
template <class T>
size_t place(size_t& end) {
    end = (end + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    return end - sizeof(T);
}

template <class T>
T read_argument(const char* arguments, size_t& end) {
    T value;
    memcpy(&value, arguments + place<T>(end), sizeof(T));
    return value;
}

template <auto kFunction, class... Parameters>
Kernel describe(void (*)(Parameters...)) {
    size_t bytes = 0;
    (place<Parameters>(bytes), ...);
    const auto run = [](const char* arguments) {
        size_t end = 0;
        std::apply(kFunction, std::tuple{read_argument<Parameters>(arguments, end)...});
    };
    return {bytes, run, __start_shared_memory, __stop_shared_memory};
}

}  // namespace standin

#define STANDIN_KERNEL(name) \
    extern "C" const standin::Kernel standin_##name = standin::describe<name>(name);
