// How the operands of a matrix product pass through shared memory: DEPTH terms at a time, while the next
// stages are being copied.
#pragma once
#include "common/threads.cuh"

// Four terms of four lines, as [term][line]. A line is a row or a column of the product.
using Square = float[4][4];

template <class Use> INLINE void for_each_cell(Use use) {
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
#pragma unroll
        for (uint32_t j = 0; j < 4; j++) use(i, j);
    }
}

// Floats in global memory. What a panel has beyond them is zero.
struct Rectangle {
    const float *start;
    uint32_t stride, rows, columns;
};

// DEPTH terms of some lines, lying as in global memory: a row holds one term of all lines if IS_BY_TERM, and
// else all terms of one line. Rows consist of quads of floats, in an XOR swizzle, so that the eight
// quads that a quarter of a warp reads lie in different banks.
template <uint32_t LINES, bool IS_BY_TERM> struct Panel {
    static constexpr uint32_t ROWS = IS_BY_TERM ? DEPTH : LINES, ROW_QUADS = (IS_BY_TERM ? LINES : DEPTH) / 4;

    float *start;

    INLINE float *quad(uint32_t row, uint32_t index) const {
        if (IS_BY_TERM) return start + row * LINES + (index ^ (row / 4 * 2 % ROW_QUADS)) * 4;
        return start + (row ^ (row / 4 % 2)) * DEPTH + (index ^ (row / 8 % 4)) * 4;
    }

    // Reads a square among the 32 lines from `first_line`, which is a multiple of 32.
    INLINE void load(uint32_t first_line, uint32_t term_quad, uint32_t line_quad, Square &out) const {
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            const float *from = IS_BY_TERM ? quad(4 * term_quad + i, line_quad) + first_line
                                           : quad(4 * line_quad + i, term_quad) + first_line * DEPTH;
            float four[4];
            load_quad(from, four);
#pragma unroll
            for (uint32_t j = 0; j < 4; j++) (IS_BY_TERM ? out[i][j] : out[j][i]) = four[j];
        }
    }

    // A thread copies one quad of each of its rows.
    template <uint32_t THREADS> struct Share {
        static constexpr uint32_t STEP = THREADS / ROW_QUADS, COUNT = (ROWS + STEP - 1) / STEP;
        // The remainder changes nothing, but lets the compiler work out the rows' permutations.
        static INLINE uint32_t row(uint32_t i) { return threadIdx.x % THREADS / ROW_QUADS + i * STEP; }
        static INLINE uint32_t column() { return threadIdx.x % ROW_QUADS * 4; }
        static INLINE bool has_rows() { return STEP <= ROWS || row(0) < ROWS; }
    };

    // Starts copying the thread's quads, whose addresses are source(i), if exists(i).
    template <class Tile, class Source, class Exists>
    INLINE void fetch_quads(Source source, Exists exists) const {
        using Own = Share<Tile::THREADS>;
        if (!Own::has_rows()) return;
#pragma unroll
        for (uint32_t i = 0; i < Own::COUNT; i++)
            start_copy<4, Tile::KEEPS_IN_L1>(quad(Own::row(i), Own::column() / 4), source(i), exists(i));
    }

    // For a rectangle that consists of aligned quads.
    template <class Tile> INLINE void fetch_aligned(Rectangle from) const {
        using Own = Share<Tile::THREADS>;
        const float *first = from.start + (Own::row(0) * from.stride + Own::column());
        const int rows = Own::column() < from.columns ? from.rows - Own::row(0) : 0;
        fetch_quads<Tile>([=](uint32_t i) { return first + uint64_t(from.stride) * (i * Own::STEP); },
                          [=](uint32_t i) { return int(i * Own::STEP) < rows; });
    }

    template <class Tile> INLINE void fetch_unaligned(Rectangle from) const {
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < DEPTH * LINES; i += Tile::THREADS) {
            const uint32_t row = i / (4 * ROW_QUADS), column = i % (4 * ROW_QUADS);
            start_copy<1, true>(quad(row, column / 4) + column % 4, from.start + (row * from.stride + column),
                                row < from.rows && column < from.columns);
        }
    }
};

// For a tile of M x N: the two blocks whose product is the first operand, the second operand, and a factor
// for each term. The host knows this size too, as `Shape::shared_bytes`.
template <uint32_t M, uint32_t N> struct alignas(16) Stage {
    float left[DEPTH * M], right[DEPTH * M], second[DEPTH * N], factors[DEPTH];
};

// Takes `count` stages through a ring of buffers. fetch(stage) starts the copies of the next one.
template <class Stage, class Fetch> struct Pipeline {
    Stage (&ring)[STAGES];
    uint32_t count;
    Fetch fetch;

    INLINE Pipeline(Stage (&ring)[STAGES], uint32_t count, Fetch fetch)
        : ring(ring), count(count), fetch(fetch) {
#pragma unroll 1
        for (uint32_t i = 0; i < STAGES - 1; i++) {
            if (i < count) this->fetch(ring[i]);
            group_copies();
        }
    }

    // Calls use(stage) for each. Afterwards the ring is free.
    template <class Use> INLINE void run(Use use) {
        uint32_t ready = 0, vacant = STAGES - 1;
#pragma unroll 1
        for (uint32_t i = 0; i < count; i++) {
            wait_for_copies<STAGES - 2>();
            // Now every thread's copies have arrived, and none still reads the stage before.
            __syncthreads();
            if (i + STAGES - 1 < count) fetch(ring[vacant]);
            group_copies();
            use(ring[ready]);
            vacant = ready, ready = ready == STAGES - 1 ? 0 : ready + 1;
        }
        __syncthreads();
    }
};
