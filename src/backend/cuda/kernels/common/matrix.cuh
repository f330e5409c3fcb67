// A thread block's M x N tile of a matrix product, on FP32 units or on tensor cores.
//
// The block has M threads, and each warp takes 32 x N of the tile. Operands pass through shared memory,
// DEPTH terms at a time, which lets the callers form products of nodes as they stage them.
#pragma once
#include "common/threads.cuh"

constexpr uint32_t DEPTH = 16;

// The paddings spread the fragments' loads, and the results' stores, over the banks.
template <uint32_t M, uint32_t N> union alignas(16) Staging {
    struct {
        float a[DEPTH][M + 8], b[DEPTH][N + 8];
    } operands;
    float results[N][M + 4];
};

// With MAX, maxima replace the sums.
template <uint32_t M_, uint32_t N_, bool MAX = false> struct FullTile {
    static constexpr uint32_t M = M_, N = N_;
    // A warp's threads form a grid, and each holds runs of 4 consecutive m and n.
    static constexpr uint32_t N_THREADS = N < 32 ? N / 4 : 8, M_THREADS = WARP / N_THREADS;
    static constexpr uint32_t OWN_M = WARP / M_THREADS, OWN_N = N / N_THREADS;

    // Short runs are summed apart, which keeps long sums accurate.
    float run[OWN_M][OWN_N] = {}, total[OWN_M][OWN_N] = {};

    static INLINE float operand(float value) { return value; }
    static INLINE uint32_t m_of(uint32_t i) {
        return threadIdx.x / WARP * WARP + (i / 4 * M_THREADS + threadIdx.x % M_THREADS) * 4 + i % 4;
    }
    static INLINE uint32_t n_of(uint32_t j) {
        return (j / 4 * N_THREADS + threadIdx.x % WARP / M_THREADS) * 4 + j % 4;
    }

    static INLINE void load_four(const float &from, float *to) {
        const float4 four = reinterpret_cast<const float4 &>(from);
        to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
    }

    // Adds the first `depth` staged terms. The rest must be zeros.
    INLINE void multiply(const Staging<M, N> &staged, uint32_t depth) {
#pragma unroll
        for (uint32_t k = 0; k < DEPTH; k++) {
            if (k % 4 == 0 && k >= depth) break;
            float a[OWN_M], b[OWN_N];
#pragma unroll
            for (uint32_t i = 0; i < OWN_M; i += 4) load_four(staged.operands.a[k][m_of(i)], a + i);
#pragma unroll
            for (uint32_t j = 0; j < OWN_N; j += 4) load_four(staged.operands.b[k][n_of(j)], b + j);
            for_each([&](uint32_t i, uint32_t j) { run[i][j] = join<MAX>(run[i][j], a[i], b[j]); });
        }
    }

    INLINE void end_run() {
        for_each([&](uint32_t i, uint32_t j) {
            total[i][j] = join<MAX>(total[i][j], run[i][j], 1), run[i][j] = 0;
        });
    }

    INLINE void write(Staging<M, N> &staged) const {
        for_each([&](uint32_t i, uint32_t j) { staged.results[n_of(j)][m_of(i)] = total[i][j]; });
    }

    template <class Use> static INLINE void for_each(Use use) {
#pragma unroll
        for (uint32_t j = 0; j < OWN_N; j++) {
#pragma unroll
            for (uint32_t i = 0; i < OWN_M; i++) use(i, j);
        }
    }
};

// The fragments' layout is the PTX manual's for mma.m16n8k8 with .tf32 operands.
template <uint32_t M_, uint32_t N_> struct TensorTile {
    static constexpr uint32_t M = M_, N = N_;

    float total[2][N / 8][4] = {};

    static INLINE float operand(float value) { return to_tf32(value); }
    static INLINE uint32_t group() { return threadIdx.x % WARP / 4; }
    static INLINE uint32_t member() { return threadIdx.x % 4; }
    static INLINE uint32_t m_of(uint32_t i) { return threadIdx.x / WARP * WARP + 16 * i + group(); }

    INLINE void multiply(const Staging<M, N> &staged, uint32_t depth) {
#pragma unroll
        for (uint32_t start = 0; start < DEPTH; start += 8) {
            if (start >= depth) break;
            const uint32_t k = start + member();
            float a[2][4];
#pragma unroll
            for (uint32_t i = 0; i < 8; i++)
                a[i / 4][i % 4] = staged.operands.a[k + i % 4 / 2 * 4][m_of(i / 4) + i % 2 * 8];
#pragma unroll
            for (uint32_t j = 0; j < N / 8; j++) {
                const float b[2] = {staged.operands.b[k][8 * j + group()],
                                    staged.operands.b[k + 4][8 * j + group()]};
                mma_m16n8k8(total[0][j], a[0], b);
                mma_m16n8k8(total[1][j], a[1], b);
            }
        }
    }

    // Rounding the operands costs more than any long sum.
    INLINE void end_run() {}

    INLINE void write(Staging<M, N> &staged) const {
#pragma unroll
        for (uint32_t j = 0; j < N / 8; j++) {
#pragma unroll
            for (uint32_t i = 0; i < 8; i++) {
                staged.results[8 * j + 2 * member() + i % 2][m_of(i / 4) + i % 4 / 2 * 8] =
                    total[i / 4][j][i % 4];
            }
        }
    }
};

// Puts a finished tile in `staged.results`, for every thread to read.
template <class Tile> INLINE void write_results(const Tile &tile, Staging<Tile::M, Tile::N> &staged) {
    __syncthreads();
    tile.write(staged);
    __syncthreads();
}
