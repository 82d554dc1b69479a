// Two scores in one register, as half-precision floats that count 256ths.
//
// The hardware clamps a sum to [0, 1] at no cost, which gives both the floor of a local alignment
// and a cap of 256. Every value is a whole number of 256ths within +-8, so nothing is ever rounded.
//
// These are PTX because cuda_fp16.h would make pycuda run nvcc at every start.

#if __CUDA_ARCH__ < 530
#error "searches need a GPU of compute capability 5.3 or later; use --device cpu"
#endif

using Half2 = unsigned;
constexpr Half2 kOnlyLow = 0x00003c00, kOnlyHigh = 0x3c000000;  // (1, 0) and (0, 1)
constexpr Half2 kMinusOnes = 0xbc00bc00;
constexpr bool kLargestOfThree = __CUDA_ARCH__ / 100 == 9;  // in one instruction

__device__ __forceinline__ Half2 add(Half2 a, Half2 b) {
    asm("add.f16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
    return a;
}

__device__ __forceinline__ Half2 clamped_add(Half2 a, Half2 b) {
    asm("add.sat.f16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
    return a;
}

__device__ __forceinline__ Half2 multiply_add(Half2 a, Half2 b, Half2 c) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(a) : "r"(a), "r"(b), "r"(c));
    return a;
}

__device__ __forceinline__ Half2 clamped_multiply_add(Half2 a, Half2 b, Half2 c) {
    asm("fma.rn.sat.f16x2 %0, %1, %2, %3;" : "=r"(a) : "r"(a), "r"(b), "r"(c));
    return a;
}

// `b` must not exceed `a` by more than 1.
__device__ __forceinline__ Half2 larger(Half2 a, Half2 b) {
#if __CUDA_ARCH__ >= 800
    asm("max.f16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
    return a;
#else
    asm("sub.sat.f16x2 %0, %1, %2;" : "=r"(b) : "r"(b), "r"(a));
    return add(a, b);
#endif
}

// One half in both places. The compiler folds this into the instruction that uses it.
__device__ __forceinline__ Half2 twice(Half2 a, int half) {
    if (half) asm("{.reg .f16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, h};}" : "=r"(a) : "r"(a));
    else asm("{.reg .f16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {l, l};}" : "=r"(a) : "r"(a));
    return a;
}

// (a's half, b's half), where half 0 is the low one.
template <int kFromA, int kFromB>
__device__ __forceinline__ Half2 pick(Half2 a, Half2 b) {
    return __byte_perm(a, b, 0x5410 + 0x22 * kFromA + 0x2200 * kFromB);
}

// Between 4 and 8, a float's last bit is one 256th.
__device__ __forceinline__ int whole_score(Half2 scores, int half) {
    return add(scores, 0x44004400) >> 16 * half & 0x3ff;
}
