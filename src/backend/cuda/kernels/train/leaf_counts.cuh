// EM's statistics of leaves.
#pragma once
#include "common/families.cuh"
#include "train/slice.cuh"

// Calls use(cell, flow) for the observed cells of a slice. Flows are made with a thread per row
// and used with a thread per node, so that reading them and adding them both coalesce.
template <class Use>
INLINE void for_each_leaf_flow(const Pass &pass, const Slice &slice, uint32_t nodes,
                               float (&flows)[WARP][LANES + 1], double (&cells)[LANES], Use use) {
    const Patch &patch = slice.patch;
    for (uint32_t t = 0; t < slice.tiles; t++) {
        const Lane lane{pass, slice.first_tile + t, threadIdx.x};
        const ScaledBlock values{lane.at(patch.term.right)}, gradient{lane.at(patch.gradient)};
        const float factor = *lane.at(patch.flow_factor);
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
