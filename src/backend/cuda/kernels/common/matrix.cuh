// A thread block's M x N tile of a matrix product, on FP32 units or on tensor cores.
#pragma once
#include "common/panels.cuh"

enum class Arithmetic {
    Fma,
    // Maxima replace the sums.
    Max,
    // Tensor cores, on operands that are rounded to 11 bits.
    Tf32,
    // 3xTF32: tensor cores, on operands that are split as high + low, with 11 bits each. Of the four
    // products, that of the low parts is below 2^-22 of the whole, and is left out.
    Split,
};

// Adds half of TF32's last place, so that tensor cores, which ignore the bits below it, round to nearest.
INLINE float for_rounding(float value) {
    return __int_as_float(__float_as_int(value) + 0x1000);
}

// A square as tensor cores take it.
template <bool IS_SPLIT> struct TensorOperand {
    Square high, low;

    // When splitting, the two operands' scales multiply to 1, and keep a tiny weight's parts normal.
    INLINE void set(const Square &values, float scale) {
        for_each_cell([&](uint32_t term, uint32_t line) {
            const float value = IS_SPLIT ? values[term][line] * scale : values[term][line];
            const float rounded = __int_as_float(__float_as_int(for_rounding(value)) & ~0x1fff);
            high[term][line] = IS_SPLIT ? rounded : for_rounding(value);
            low[term][line] = value - rounded;
        });
    }
};

// Each warp takes WARP_M x WARP_N of the tile. Its threads form a grid of 8 groups by 4 members, and of each
// 32 x 32 a thread holds 4 consecutive m and 8 consecutive n.
template <Arithmetic ARITHMETIC, uint32_t M_, uint32_t N_, uint32_t WARP_M, uint32_t WARP_N> struct Tile {
    static constexpr uint32_t M = M_, N = N_, THREADS = M / WARP_M * (N / WARP_N) * WARP;
    static constexpr uint32_t OWN_M = WARP_M / 8, OWN_N = WARP_N / 4, N_RUN = OWN_N < 8 ? OWN_N : 8;
    // Narrow tiles serve outer products, which read the same nodes again and again.
    static constexpr bool KEEPS_IN_L1 = N <= 32;
    using Ring = Stage<M, N>[STAGES];

    float total[OWN_M][OWN_N] = {};

    static INLINE uint32_t group() { return threadIdx.x % WARP / 4; }
    static INLINE uint32_t member() { return threadIdx.x % 4; }
    static INLINE uint32_t first_m() { return threadIdx.x / WARP % (M / WARP_M) * WARP_M; }
    static INLINE uint32_t first_n() { return N == WARP_N ? 0 : threadIdx.x / WARP / (M / WARP_M) * WARP_N; }
    static INLINE uint32_t m_of(uint32_t i) { return first_m() + 4 * group() + (i / 4 * 32 + i % 4); }
    static INLINE uint32_t n_offset(uint32_t j) { return j / 8 * 32 + j % 8; }
    static INLINE uint32_t n_of(uint32_t j) { return first_n() + N_RUN * member() + n_offset(j); }

    // total[i][j] += factors[i] * (the sum over one stage), where terms from `depth` on are zeros.
    // load_first(first line, term quad, line quad, square) reads the first operand.
    //
    // A stage is summed apart. That keeps long sums accurate, above all on tensor cores, which truncate.
    template <class LoadFirst, class Second>
    INLINE void add_stage(LoadFirst load_first, Second second, const float (&factors)[OWN_M],
                          uint32_t depth) {
        if constexpr (ARITHMETIC == Arithmetic::Fma || ARITHMETIC == Arithmetic::Max) {
            add_on_fp32_units(load_first, second, factors, depth);
        } else {
            add_on_tensor_cores(load_first, second, factors);
        }
    }

  private:
    template <class LoadFirst, class Second>
    INLINE void add_on_fp32_units(LoadFirst load_first, Second second, const float (&factors)[OWN_M],
                                  uint32_t depth) {
        static_assert(WARP_M == 32 && WARP_N <= 32);
        constexpr bool MAX = ARITHMETIC == Arithmetic::Max;
        float run[4][OWN_N] = {};
#pragma unroll
        for (uint32_t term_quad = 0; term_quad < DEPTH / 4; term_quad++) {
            if (4 * term_quad >= depth) break;
            Square a, b;
            load_first(first_m(), term_quad, group(), a);
#pragma unroll
            for (uint32_t j = 0; j < OWN_N; j += 4) {
                second.load(first_n(), term_quad, (N_RUN * member() + j) / 4, b);
#pragma unroll
                for (uint32_t k = 0; k < 4; k++) {
                    for_each_cell([&](uint32_t m, uint32_t n) {
                        run[m][j + n] = join<MAX>(run[m][j + n], a[k][m], b[k][n]);
                    });
                }
            }
        }
#pragma unroll
        for (uint32_t j = 0; j < OWN_N; j += 4) {
            for_each_cell([&](uint32_t m, uint32_t n) {
                total[m][j + n] = join<MAX>(total[m][j + n], run[m][j + n], factors[m]);
            });
        }
    }

    // The order of terms and lines is free, so a thread's fragments are those of one square: the terms of its
    // member's quad, and the lines of its group's.
    template <class LoadFirst, class Second>
    INLINE void add_on_tensor_cores(LoadFirst load_first, Second second, const float (&factors)[OWN_M]) {
        constexpr bool IS_SPLIT = ARITHMETIC == Arithmetic::Split;
        TensorOperand<IS_SPLIT> a[WARP_M / 32], b;
        Square values;
#pragma unroll
        for (uint32_t i = 0; i < WARP_M / 32; i++) {
            load_first(first_m() + 32 * i, member(), group(), values);
            a[i].set(values, power_of_two(-24));
        }
#pragma unroll
        for (uint32_t j = 0; j < OWN_N; j += 8) {
            second.load(first_n() + 4 * j, member(), group(), values);
            b.set(values, power_of_two(24));
#pragma unroll
            for (uint32_t i = 0; i < OWN_M; i += 2) {
                float run[4][4] = {};
                if constexpr (IS_SPLIT) {
                    multiply_squares(run, a[i / 4].low, i % 4, b.high);
                    multiply_squares(run, a[i / 4].high, i % 4, b.low);
                }
                multiply_squares(run, a[i / 4].high, i % 4, b.high);
                for_each_cell([&](uint32_t result, uint32_t line) {
                    const uint32_t m = i + result / 2, n = j + result % 2 * 4 + line;
                    total[m][n] = fmaf(run[line][result], factors[m], total[m][n]);
                });
            }
        }
    }

    // Adds to run[l] the products of lines m and m + 1 of the warp's squares `a` with line l of its squares
    // `b`. The fragments' layout is the PTX manual's for mma.m16n8k8.
    static INLINE void multiply_squares(float (&run)[4][4], const Square &a, uint32_t m, const Square &b) {
#pragma unroll
        for (uint32_t k = 0; k < 4; k += 2) {
            mma_m16n8k8(run, {a[k][m], a[k][m + 1], a[k + 1][m], a[k + 1][m + 1]}, b[k], b[k + 1]);
        }
    }
};

// Reads a square of a stage's `right` panel, times its `left` panel if it has one.
template <class Panel> struct ProductPanels {
    Panel left, right;
    bool has_left;

    INLINE void operator()(uint32_t first_line, uint32_t term_quad, uint32_t line_quad, Square &out) const {
        right.load(first_line, term_quad, line_quad, out);
        if (!has_left) return;
        Square other;
        left.load(first_line, term_quad, line_quad, other);
        for_each_cell([&](uint32_t term, uint32_t line) { out[term][line] *= other[term][line]; });
    }
};

// Begins a kernel that calls function<Tile>, with the tile's threads.
#define TILED_KERNEL(name, function, arithmetic, m, n, warp_m, warp_n, blocks)                               \
    SHARING_KERNEL(name, (m) / (warp_m) * ((n) / (warp_n)) * WARP, blocks) {                                 \
        function<Tile<Arithmetic::arithmetic, m, n, warp_m, warp_n>>(pass, first);                           \
    }
