// EM's statistics. A thread block sums one patch's flows over a slice of the chunk's tiles.
#pragma once
#include "common/families.cuh"
#include "common/matrix.cuh"
#include "train/flows.cuh"

struct Slice {
    Patch patch;
    uint32_t first_tile, tiles;
};

INLINE Slice own_slice(const Pass &pass, uint32_t first) {
    const uint32_t slices = divide_up(pass.tiles, SLICE_TILES),
                   first_tile = blockIdx.x % slices * SLICE_TILES;
    return {pass.patches[first + blockIdx.x / slices], first_tile, min(SLICE_TILES, pass.tiles - first_tile)};
}

// An edge's flow is its weight times a sum over rows.
INLINE void add_count(const Pass &pass, const Patch &patch, uint32_t input, uint32_t node, float sum) {
    const uint32_t edge = patch.parameters.first + input * patch.width + node;
    atomicAdd(pass.recent_counts + edge, pass.weights[edge] * sum);
}

// Summands with too few weights to fill a tile.
KERNEL(counts_narrow, LANES) {
    const auto [patch, first_tile, tiles] = own_slice(pass, first);
    __shared__ float factors[SLICE_TILES][LANES];
    for (uint32_t t = 0; t < tiles; t++)
        factors[t][threadIdx.x] = flow_factor({pass, first_tile + t, threadIdx.x}, patch);
    for (uint32_t input = 0; input < patch.term.a_count * patch.term.b_count; input++) {
        for (uint32_t node = 0; node < patch.width; node++) {
            float sum = 0;
            for (uint32_t t = 0; t < tiles; t++) {
                const Lane lane{pass, first_tile + t, threadIdx.x};
                const Operands operands(lane, patch.term);
                const float value =
                    operands.outer(input / patch.term.b_count) * operands.inner(input % patch.term.b_count);
                sum += value * (ScaledBlock{lane.at(patch.gradient)}[node] * factors[t][threadIdx.x]);
            }
            sum = warp_sum(sum);
            if (threadIdx.x % WARP == 0) add_count(pass, patch, input, node, sum);
        }
    }
}

INLINE float4 operator*(float4 a, float4 b) {
    return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}

// A tile of inputs by nodes, summed over the rows. A thread stages four rows at a time.
template <class Tile> INLINE void add_counts(const Pass &pass, uint32_t first) {
    constexpr uint32_t M = Tile::M, N = Tile::N, OWN_NODES = (4 * N + M - 1) / M;
    __shared__ Staging<M, N> staged;
    __shared__ float4 factors[SLICE_TILES * LANES / 4];
    const Slice slice = own_slice(pass, first);
    const Patch &patch = slice.patch;
    const Term term = patch.term;
    for (uint32_t i = threadIdx.x; i < slice.tiles * LANES; i += M) {
        reinterpret_cast<float *>(factors)[i] =
            flow_factor({pass, slice.first_tile + i / LANES, i % LANES}, patch);
    }

    // Unused parts of the tile repeat the last input and node.
    const uint32_t inputs = term.a_count * term.b_count, quarter = threadIdx.x % 4;
    const auto own = [](uint32_t i) { return i * (M / 4) + threadIdx.x / 4; };
    uint32_t lefts[4], rights[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t input = min(patch.first_input + own(i), inputs - 1);
        lefts[i] = term.left + HEADER_SLOTS + (term.is_pairwise ? input : input / term.b_count);
        rights[i] = term.right + HEADER_SLOTS + input % term.b_count;
    }
    // The order of the rows is free, and this one spreads the stores over the banks.
    const auto stage = [=](auto &lines, uint32_t column, float4 four) {
        lines[quarter][column] = Tile::operand(four.x), lines[quarter + 4][column] = Tile::operand(four.y);
        lines[quarter + 8][column] = Tile::operand(four.z),
                        lines[quarter + 12][column] = Tile::operand(four.w);
    };

    Tile tile;
    for (uint32_t start = 0; start < slice.tiles * LANES; start += DEPTH) {
        const Lane lane{pass, slice.first_tile + start / LANES, start % LANES + 4 * quarter};
        const auto load = [&](uint32_t place) {
            return __ldg(reinterpret_cast<const float4 *>(lane.at(place)));
        };
        float4 values[4], gradients[OWN_NODES];
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            values[i] = term.left == NOWHERE ? load(rights[i]) : load(lefts[i]) * load(rights[i]);
#pragma unroll
        for (uint32_t i = 0; i < OWN_NODES; i++) {
            gradients[i] =
                load(patch.gradient + HEADER_SLOTS + min(patch.first_node + own(i), patch.width - 1));
        }
        __syncthreads();
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) stage(staged.operands.a, own(i), values[i]);
#pragma unroll
        for (uint32_t i = 0; i < OWN_NODES; i++) {
            if (own(i) < N) stage(staged.operands.b, own(i), gradients[i] * factors[start / 4 + quarter]);
        }
        __syncthreads();
        tile.multiply(staged, DEPTH);
    }
    tile.end_run();
    write_results(tile, staged);
    for (uint32_t i = threadIdx.x; i < M * N; i += M) {
        const uint32_t input = patch.first_input + i / N, node = patch.first_node + i % N;
        if (input < inputs && node < patch.width)
            add_count(pass, patch, input, node, staged.results[i % N][i / N]);
    }
}

KERNEL(counts_small, WARP) {
    add_counts<FullTile<WARP, 32>>(pass, first);
}
KERNEL(counts_16, LANES) {
    add_counts<FullTile<LANES, 16>>(pass, first);
}
KERNEL(counts_32, LANES) {
    add_counts<FullTile<LANES, 32>>(pass, first);
}
KERNEL(counts_64, LANES) {
    add_counts<FullTile<LANES, 64>>(pass, first);
}
KERNEL(counts_tensor_16, LANES) {
    add_counts<TensorTile<LANES, 16>>(pass, first);
}
KERNEL(counts_tensor_32, LANES) {
    add_counts<TensorTile<LANES, 32>>(pass, first);
}
KERNEL(counts_tensor_64, LANES) {
    add_counts<TensorTile<LANES, 64>>(pass, first);
}

// Calls use(cell, flow) for the observed cells of a slice. Flows are made with a thread per row
// and used with a thread per node, so that reading them and adding them both coalesce.
template <class Use>
INLINE void for_each_leaf_flow(const Pass &pass, const Slice &slice, uint32_t nodes,
                               float (&flows)[WARP][LANES + 1], double (&cells)[LANES], Use use) {
    const Patch &patch = slice.patch;
    for (uint32_t t = 0; t < slice.tiles; t++) {
        const Lane lane{pass, slice.first_tile + t, threadIdx.x};
        const ScaledBlock values{lane.at(patch.term.right)}, gradient{lane.at(patch.gradient)};
        const float factor = flow_factor(lane, patch);
        const auto flow = [&](uint32_t n) {
            return values[patch.first_node + n] * gradient[patch.first_node + n] * factor;
        };
        __syncwarp();
        for_each_loaded(nodes, flow, [&](uint32_t n, float value) { flows[n][threadIdx.x] = value; });
        cells[threadIdx.x] = lane.cell(patch.parameters.column);
        __syncwarp();
        if (threadIdx.x % WARP >= nodes) continue;
        for (uint32_t l = threadIdx.x / WARP * WARP, end = l + WARP; l < end; l++) {
            if (!isnan(cells[l])) use(cells[l], flows[threadIdx.x % WARP][l]);
        }
    }
}

KERNEL(counts_leaves, LANES) {
    __shared__ float flows[WARP][LANES + 1];
    __shared__ double cells[LANES];
    const Slice slice = own_slice(pass, first);
    const Patch &patch = slice.patch;
    const uint32_t nodes = min(WARP, patch.width - patch.first_node);
    const uint32_t own = patch.parameters.first + patch.first_node + min(threadIdx.x % WARP, nodes - 1);
    switch (form_of(patch.parameters.family)) {
    case LeafForm::Indicator: return;
    case LeafForm::Curves: break;
    case LeafForm::Probabilities: {
        // The first values are often most of a column, and are summed here first.
        constexpr uint32_t FREQUENT = 4;
        float sums[FREQUENT] = {};
        float *counts = pass.recent_counts + own;
        for_each_leaf_flow(pass, slice, nodes, flows, cells, [&](double cell, float flow) {
            const uint32_t code = uint32_t(cell);
#pragma unroll
            for (uint32_t value = 0; value < FREQUENT; value++) sums[value] += code == value ? flow : 0;
            if (code >= FREQUENT) atomicAdd(counts + code * patch.width, flow);
        });
#pragma unroll
        for (uint32_t value = 0; value < FREQUENT; value++) {
            if (sums[value] > 0) atomicAdd(counts + value * patch.width, sums[value]);
        }
        return;
    }
    }
    const double mean = pass.components[own].curve.mean;
    Moments sums{};
    for_each_leaf_flow(pass, slice, nodes, flows, cells, [&](double cell, double flow) {
        const double distance = cell - mean;
        sums = {sums.flow + flow, sums.first + flow * distance, sums.second + flow * distance * distance};
    });
    if (sums.flow > 0) {
        atomicAdd(&pass.moments[own].flow, pass.flow_unit * sums.flow);
        atomicAdd(&pass.moments[own].first, pass.flow_unit * sums.first);
        atomicAdd(&pass.moments[own].second, pass.flow_unit * sums.second);
    }
}

// Moves the latest chunk's counts into the f64 totals, so that millions of rows lose none.
KERNEL(flush_counts, LANES) {
    const uint64_t edge = uint64_t(first + blockIdx.x) * LANES + threadIdx.x;
    if (edge >= pass.num_weights) return;
    pass.counts[edge] += pass.flow_unit * pass.recent_counts[edge];
    pass.recent_counts[edge] = 0;
}
