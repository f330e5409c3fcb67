// The part of CUDA C++ that the kernels use, for g++. It is force-included before the kernels.
#pragma once

#include <math.h>
#include <stdint.h>

#include "kernel.h"

#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
// Blocks run one at a time, so one copy serves them all.
#define __shared__ static

#define SHARING_KERNEL(name, threads, blocks)                                                                \
    static void name(Pass, uint32_t);                                                                        \
    static const stand_in::Registration name##_registration(                                                 \
        {#name, (threads), sizeof(Pass),                                                                     \
         [](const void *pass, uint32_t first) { name(*static_cast<const Pass *>(pass), first); }});          \
    static void name(const Pass pass, const uint32_t first)

using stand_in::blockDim;
using stand_in::blockIdx;
using stand_in::gridDim;
using stand_in::threadIdx;

// ---- Values ----

// A GPU faults on a misaligned 16-byte access and a CPU need not, so copies check.
struct alignas(16) float4 {
    float x, y, z, w;

    float4() = default;
    float4(float x, float y, float z, float w) : x(x), y(y), z(z), w(w) {}
    float4(const float4 &other) { *this = other; }
    float4 &operator=(const float4 &other) {
        uintptr_t addresses = uintptr_t(this) | uintptr_t(&other);
        asm("" : "+r"(addresses)); // Or the compiler takes the alignment on trust.
        if (addresses % 16 != 0) stand_in::fail("misaligned float4");
        x = other.x, y = other.y, z = other.z, w = other.w;
        return *this;
    }
};

inline float4 make_float4(float x, float y, float z, float w) {
    return {x, y, z, w};
}

inline int __float_as_int(float x) {
    return __builtin_bit_cast(int, x);
}
inline float __int_as_float(int x) {
    return __builtin_bit_cast(float, x);
}
inline long long __double_as_longlong(double x) {
    return __builtin_bit_cast(long long, x);
}
inline double __longlong_as_double(long long x) {
    return __builtin_bit_cast(double, x);
}

// exp(x^2) erfc(x) for x >= 0.
inline double erfcx(double x) {
    if (x < 100) return expl((long double)x * x) * erfcl(x);
    const double t = 0.5 / x / x;
    return (1 - t * (1 - 3 * t * (1 - 5 * t))) / (x * sqrt(M_PI));
}

// As in CUDA, mixed operands take the usual arithmetic conversions.
template <class A, class B, class Common = decltype(A() | B())> Common min(A a, B b) {
    return Common(a) < Common(b) ? a : b;
}
template <class A, class B, class Common = decltype(A() | B())> Common max(A a, B b) {
    return Common(a) < Common(b) ? b : a;
}

// ---- Memory ----

alignas(16) static char dynamic_shared_memory[stand_in::most_shared_bytes];

template <class T> T &dynamic_shared() {
    if (sizeof(T) != stand_in::dynamic_shared_bytes)
        stand_in::fail("the kernel takes %zu bytes of shared memory, and was given %u", sizeof(T),
                       stand_in::dynamic_shared_bytes);
    return reinterpret_cast<T &>(dynamic_shared_memory);
}

template <uint32_t COUNT, bool KEEPS_IN_L1> void start_copy(float *to, const float *from, bool exists) {
    stand_in::start_copy(to, exists ? from : nullptr, COUNT);
}
using stand_in::group_copies;
template <uint32_t PENDING> void wait_for_copies() {
    stand_in::wait_for_copies(PENDING);
}

template <class T> T __ldg(const T *address) {
    return *address;
}

// Threads change places only at barriers, so every update is atomic.
template <class T, class U> T atomicAdd(T *address, U value) {
    const T old = *address;
    *address = old + T(value);
    return old;
}
template <class T, class U> T atomicOr(T *address, U value) {
    const T old = *address;
    *address = old | T(value);
    return old;
}
template <class T, class U> T atomicMax(T *address, U value) {
    const T old = *address;
    *address = max(old, T(value));
    return old;
}

// ---- Cooperation. The caller's line lets the scheduler see threads meet at different places. ----

inline void __syncthreads(int line = __builtin_LINE()) {
    stand_in::sync_block(line);
}

inline void __syncwarp(uint32_t mask = ~0u, int line = __builtin_LINE()) {
    if (mask != ~0u) stand_in::fail("partial warp masks are not emulated");
    stand_in::sync_warp(line);
}

// `width` is absent on purpose, and `Line` keeps a caller's width from being taken for a line.
struct Line {
    explicit Line(int number = __builtin_LINE()) : number(number) {}
    int number;
};

template <class T> T __shfl_sync(uint32_t mask, T value, int source, Line line = Line(__builtin_LINE())) {
    static_assert(sizeof(T) <= sizeof(uint64_t));
    uint64_t *lanes = stand_in::warp_exchange->lanes;
    __builtin_memcpy(&lanes[threadIdx.x % 32], &value, sizeof value);
    __syncwarp(mask, line.number);
    __builtin_memcpy(&value, &lanes[source & 31], sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(uint32_t mask, T value, int flip, Line line = Line(__builtin_LINE())) {
    return __shfl_sync(mask, value, threadIdx.x ^ flip, line);
}

// ---- Tensor cores ----

inline float truncate_to_tf32(float x) {
    return __int_as_float(__float_as_int(x) & ~0x1fff);
}

// Tensor cores round their sums towards zero.
inline float truncate_to_float(double x) {
    return __longlong_as_double(__double_as_longlong(x) & ~0x1fffffffLL);
}

// Four times C (16 x 8) += A (16 x 8) B (8 x 8), laid out as in the PTX ISA's "Matrix Fragments for
// mma.m16n8k8".
__noinline__ inline void mma_m16n8k8(float (&c)[4][4], const float (&a)[4], const float (&b0)[4],
                                     const float (&b1)[4], int line = __builtin_LINE()) {
    using Four = double __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));
    const uint32_t group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    auto &tiles = stand_in::warp_exchange->tiles;
    for (int i = 0; i < 4; i++) {
        tiles.a[group + i % 2 * 8][member + i / 2 * 4] = truncate_to_tf32(a[i]);
        tiles.b[member][group][i] = truncate_to_tf32(b0[i]);
        tiles.b[member + 4][group][i] = truncate_to_tf32(b1[i]);
    }
    stand_in::sync_warp(line);
    for (int i = 0; i < 4; i++) {
        Four sums = {c[0][i], c[1][i], c[2][i], c[3][i]};
        for (int k = 0; k < 8; k++)
            sums += tiles.a[group + i / 2 * 8][k] *
                    *reinterpret_cast<const Four *>(tiles.b[k][member * 2 + i % 2]);
        for (int product = 0; product < 4; product++) c[product][i] = truncate_to_float(sums[product]);
    }
}
