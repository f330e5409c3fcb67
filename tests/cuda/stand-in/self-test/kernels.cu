// Small kernels, most with a fault that can be switched on.
#include "pass.cuh"

// Each thread copies one value, `first` places along.
KERNEL(copy, 64) {
    const int32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    pass.out[i + int32_t(first)] = pass.in[i];
}

KERNEL(copy_four, 32) {
    *reinterpret_cast<float4 *>(pass.out) = __ldg(reinterpret_cast<const float4 *>(pass.in + pass.faulty));
}

template <int size> __device__ float *shared_tile() {
    __shared__ float tile[size];
    return tile;
}

// Hands one value from thread `first` to all.
KERNEL(broadcast, 64) {
    float *tile = shared_tile<1>();
    if (threadIdx.x == first) tile[0] = pass.in[1];
    if (!pass.faulty) __syncthreads();
    pass.out[threadIdx.x] = tile[0];
}

KERNEL(mirror, 64) {
    float *tile = shared_tile<64>();
    tile[threadIdx.x + pass.faulty] = pass.in[threadIdx.x];
    __syncthreads();
    pass.out[threadIdx.x] = tile[63 - threadIdx.x];
}

// Block 1 relies on block 0 having run.
KERNEL(relay, 32) {
    pass.out[blockIdx.x] = blockIdx.x == 0 ? pass.in[1] : pass.out[0];
}

KERNEL(sum, 64) {
    if (pass.faulty && threadIdx.x == 40) return;
    double total = pass.in[threadIdx.x];
    for (int flip = 16; flip > 0; flip /= 2) total += __shfl_xor_sync(~0u, total, flip);
    if (threadIdx.x % 32 == 0) atomicAdd(pass.out, float(total));
}

KERNEL(split_barrier, 64) {
    if (threadIdx.x < 32) {
        __syncthreads();
    } else {
        __syncthreads();
    }
}

// A (16 x 8) times B (8 x 8), row-major and end to end in `in`.
KERNEL(multiply, 32) {
    const uint32_t row = threadIdx.x / 4, k = threadIdx.x % 4;
    const float *A = pass.in, *B = pass.in + 128;
    const float a[4] = {A[row * 8 + k], A[(row + 8) * 8 + k], A[row * 8 + k + 4], A[(row + 8) * 8 + k + 4]};
    float products[4][4] = {};
    mma_m16n8k8(products, a, {0, B[k * 8 + row]}, {0, B[(k + 4) * 8 + row]});
    const float *c = products[1];
    pass.out[row * 8 + 2 * k] = c[0];
    pass.out[row * 8 + 2 * k + 1] = c[1];
    pass.out[(row + 8) * 8 + 2 * k] = c[2];
    pass.out[(row + 8) * 8 + 2 * k + 1] = c[3];
}
