// All that differs between NVIDIA's compiler and the tests' stand-in, which brings its own versions.
#pragma once
#ifdef __CUDACC__

using uint8_t = unsigned char;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
using uintptr_t = uint64_t;

// Begins a kernel. `first` is the launch's first record, in whichever list the kernel works through.
// Asking for just one block per multiprocessor keeps ptxas from spilling registers to fit more.
#define KERNEL(name, threads)                                                                                \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(const Pass pass, const uint32_t first)

__device__ __forceinline__ float to_tf32(float x) {
    uint32_t bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return __uint_as_float(bits);
}

// c += a * b on tensor cores, for a warp's 16 x 8 fragment of a and 8 x 8 fragment of b.
__device__ __forceinline__ void mma_m16n8k8(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
          "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}

#endif

#define INLINE __device__ __forceinline__
