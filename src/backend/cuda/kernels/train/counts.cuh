// EM's statistics of sums. An edge's flow is its weight times the sum over rows of its input's value, its
// node's gradient and the row's flow factor.
#pragma once
#include "common/matrix.cuh"
#include "train/slice.cuh"

INLINE uint32_t edge_at(const Patch &patch, uint32_t input, uint32_t node) {
    return patch.parameters.first + input * patch.width + node;
}

// Summands with too few weights to fill a tile.
KERNEL(counts_narrow, LANES) {
    const auto [patch, first_tile, tiles] = own_slice(pass, first);
    for (uint32_t input = 0; input < patch.term.a_count * patch.term.b_count; input++) {
        for (uint32_t node = 0; node < patch.width; node++) {
            float sum = 0;
            for (uint32_t t = 0; t < tiles; t++) {
                const Lane lane{pass, first_tile + t, threadIdx.x};
                const Operands operands(lane, patch.term);
                const float value =
                    operands.outer(input / patch.term.b_count) * operands.inner(input % patch.term.b_count);
                sum += value * *lane.at(patch.flow_factor) * ScaledBlock{lane.at(patch.gradient)}[node];
            }
            sum = warp_sum(sum);
            const uint32_t edge = edge_at(patch, input, node);
            if (threadIdx.x % WARP == 0) atomicAdd(pass.recent_counts + edge, pass.weights[edge] * sum);
        }
    }
}

// Sums a tile of inputs by nodes over a slice's rows. Unused parts of it repeat the last input and node.
template <class Tile> INLINE void sum_over_rows(Tile &tile, const Pass &pass, const Slice &slice) {
    using Inputs = Panel<Tile::M, false>;
    using Gradients = Panel<Tile::N, false>;
    using OwnInputs = typename Inputs::template Share<Tile::THREADS>;
    using OwnNodes = typename Gradients::template Share<Tile::THREADS>;
    const Patch &patch = slice.patch;
    const Term term = patch.term;
    uint32_t lefts[OwnInputs::COUNT], rights[OwnInputs::COUNT];
#pragma unroll
    for (uint32_t i = 0; i < OwnInputs::COUNT; i++) {
        const uint32_t input = min(patch.first_input + OwnInputs::row(i), term.a_count * term.b_count - 1);
        lefts[i] = term.left + HEADER_SLOTS + (term.is_pairwise ? input : input / term.b_count);
        rights[i] = term.right + HEADER_SLOTS + input % term.b_count;
    }

    const auto fetch = [&, row = slice.first_tile * LANES](auto &stage) mutable {
        const float *rows = Lane{pass, row / LANES, row % LANES + OwnInputs::column()}.at(0);
        const auto at = [=](uint32_t slot) { return rows + uint64_t(slot) * LANES; };
        const auto always = [](uint32_t) { return true; };
        const auto gradient = [&](uint32_t i) {
            return at(patch.gradient + HEADER_SLOTS +
                      min(patch.first_node + OwnNodes::row(i), patch.width - 1));
        };
        Gradients{stage.second}.template fetch_quads<Tile>(gradient, always);
        Inputs{stage.right}.template fetch_quads<Tile>([&](uint32_t i) { return at(rights[i]); }, always);
        if (term.left != NOWHERE)
            Inputs{stage.left}.template fetch_quads<Tile>([&](uint32_t i) { return at(lefts[i]); }, always);
        if (4 * threadIdx.x < DEPTH)
            start_copy<4, true>(stage.factors + 4 * threadIdx.x, at(patch.flow_factor), true);
        row += DEPTH;
    };
    float ones[Tile::OWN_M];
#pragma unroll
    for (uint32_t i = 0; i < Tile::OWN_M; i++) ones[i] = 1;
    Pipeline(dynamic_shared<typename Tile::Ring>(), slice.tiles * (LANES / DEPTH), fetch)
        .run([&](auto &stage) {
            const ProductPanels<Inputs> values{{stage.left}, {stage.right}, term.left != NOWHERE};
            const auto load_inputs = [&](uint32_t first_line, uint32_t term_quad, uint32_t line_quad,
                                         Square &out) {
                float factors[4];
                load_quad(stage.factors + 4 * term_quad, factors);
                values(first_line, term_quad, line_quad, out);
                for_each_cell([&](uint32_t term, uint32_t line) { out[term][line] *= factors[term]; });
            };
            tile.add_stage(load_inputs, Gradients{stage.second}, ones, DEPTH);
        });
}

// Adds the flows of four consecutive edges, of which `count` exist, from their sums over a slice.
INLINE void add_counts(const Pass &pass, uint32_t first_edge, int count, const float *sums) {
    float weights[4];
#pragma unroll
    for (int i = 0; i < 4; i++) weights[i] = i < count ? pass.weights[first_edge + i] : 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (i < count) atomicAdd(pass.recent_counts + first_edge + i, weights[i] * sums[i]);
    }
}

template <class Tile> INLINE void counts(const Pass &pass, uint32_t first) {
    const Slice slice = own_slice(pass, first);
    Tile tile;
    sum_over_rows(tile, pass, slice);

    const Patch &patch = slice.patch;
    // The counts start from zero, so a chunk's only slice may overwrite them.
    const bool overwrites = slice.tiles == pass.tiles && (patch.parameters.first | patch.width) % 4 == 0;
    const uint32_t first_node = patch.first_node + Tile::n_of(0);
#pragma unroll
    for (uint32_t i = 0; i < Tile::OWN_M; i++) {
        const uint32_t input = patch.first_input + Tile::m_of(i),
                       first_edge = edge_at(patch, input, first_node);
        const int nodes = input < patch.term.a_count * patch.term.b_count ? patch.width - first_node : 0;
        const auto offset = [](uint32_t j) { return int(Tile::n_offset(j)); };
        if (!overwrites) {
#pragma unroll
            for (uint32_t j = 0; j < Tile::OWN_N; j += 4)
                add_counts(pass, first_edge + offset(j), nodes - offset(j), &tile.total[i][j]);
            continue;
        }
        float weights[Tile::OWN_N] = {};
#pragma unroll
        for (uint32_t j = 0; j < Tile::OWN_N; j += 4) {
            if (offset(j) < nodes) load_quad(pass.weights + first_edge + offset(j), weights + j);
        }
#pragma unroll
        for (uint32_t j = 0; j < Tile::OWN_N; j += 4) {
            const auto flow = [&](uint32_t k) { return weights[j + k] * tile.total[i][j + k]; };
            if (offset(j) < nodes)
                store_quad(pass.recent_counts + first_edge + offset(j), {flow(0), flow(1), flow(2), flow(3)});
        }
    }
}

// As in passes/sums.cuh.
TILED_KERNEL(counts_32x32, counts, Fma, 32, 32, 32, 32, 8)
TILED_KERNEL(counts_128x16, counts, Fma, 128, 16, 32, 16, 4)
TILED_KERNEL(counts_128x32, counts, Fma, 128, 32, 32, 32, 3)
TILED_KERNEL(counts_split_64x64, counts, Split, 64, 64, 32, 32, 3)
TILED_KERNEL(counts_split_64x128, counts, Split, 64, 128, 32, 64, 2)
TILED_KERNEL(counts_fast_128x32, counts, Tf32, 128, 32, 32, 32, 3)
TILED_KERNEL(counts_fast_64x64, counts, Tf32, 64, 64, 32, 32, 4)
TILED_KERNEL(counts_fast_128x128, counts, Tf32, 128, 128, 32, 64, 2)
TILED_KERNEL(counts_fast_128x256, counts, Tf32, 128, 256, 64, 64, 1)

// Moves the latest chunk's counts into the f64 totals, so that millions of rows lose none.
KERNEL(flush_counts, LANES) {
    const uint64_t edge = uint64_t(first + blockIdx.x) * LANES + threadIdx.x;
    if (edge >= pass.num_weights) return;
    pass.counts[edge] += pass.flow_unit * pass.recent_counts[edge];
    pass.recent_counts[edge] = 0;
}
