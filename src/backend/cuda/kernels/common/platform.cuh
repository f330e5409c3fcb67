// All that differs between NVIDIA's compiler and the tests' stand-in, which brings its own versions.
#pragma once
#ifdef __CUDACC__

using uint8_t = unsigned char;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
using uintptr_t = uint64_t;

// Begins a kernel of at most so many threads, whose registers let so many thread blocks share a
// multiprocessor. `first` is the launch's first record, in whichever list the kernel works through.
#define SHARING_KERNEL(name, threads, blocks)                                                                \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const Pass pass, const uint32_t first)

// The shared memory that the host asked for at the launch.
template <class T> __device__ __forceinline__ T &dynamic_shared() {
    extern __shared__ float4 bytes[];
    return *reinterpret_cast<T *>(bytes);
}

// Starts copying COUNT floats, 1 or 4, to shared memory: zeros, unless the source `exists`.
template <uint32_t COUNT, bool KEEPS_IN_L1>
__device__ __forceinline__ void start_copy(float *to, const float *from, bool exists) {
    const uint32_t address = __cvta_generic_to_shared(to);
#define START_COPY(cache)                                                                                    \
    asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." cache                                      \
                 ".shared.global.L2::128B [%0], [%1], %3, p;}" ::"r"(address),                               \
                 "l"(from), "r"(uint32_t(exists)), "n"(4 * COUNT))
    if constexpr (KEEPS_IN_L1) {
        START_COPY("ca");
    } else {
        START_COPY("cg");
    }
}

// Makes a group of the copies that this thread has started since the last one.
__device__ __forceinline__ void group_copies() {
    asm volatile("cp.async.commit_group;");
}

// Waits for all but the latest PENDING groups.
template <uint32_t PENDING> __device__ __forceinline__ void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// c[i] += a * b[i] on tensor cores, for a warp's 16 x 8 fragment of a and four 8 x 8 fragments of b, each in
// two registers. The operands are TF32: their 13 low bits are ignored.
__device__ __forceinline__ void mma_m16n8k8(float (&c)[4][4], const float (&a)[4], const float (&b0)[4],
                                            const float (&b1)[4]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(c[i][0]), "+f"(c[i][1]), "+f"(c[i][2]), "+f"(c[i][3])
            : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
              "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b0[i])), "r"(__float_as_uint(b1[i])));
    }
}

#endif

// Asking for just one block per multiprocessor keeps ptxas from spilling registers to fit more.
#define KERNEL(name, threads) SHARING_KERNEL(name, threads, 1)
#define INLINE __device__ __forceinline__
