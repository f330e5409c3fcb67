// Steps without weights: stored products, concatenations, their gradients, and sums of gradients.
#pragma once
#include "common/scaled.cuh"

INLINE uint32_t node_at(Walk walk, uint32_t a, uint32_t b) {
    return walk.first + a * walk.a_stride + b * walk.b_stride;
}

// Adds a part, times a factor, to `out`. The blocks are anything that a node indexes.
template <class Nodes>
INLINE void add_part(const Part &part, Nodes left, Nodes right, float factor, Nodes out) {
    for (uint32_t a = 0; a < part.term.a_count; a++) {
        const auto sum = [&](uint32_t b) {
            const float scale =
                part.term.left == NOWHERE ? factor : factor * left[node_at(part.from_left, a, b)];
            const float product = scale * right[node_at(part.from_right, a, b)];
            return out[node_at(part.to, a, b)] + product;
        };
        // The host lets b walk distinct nodes of `out`, so that these loads may run ahead.
        for_each_loaded(part.term.b_count, sum,
                        [&](uint32_t b, float value) { out[node_at(part.to, a, b)] = value; });
    }
}

KERNEL(parts, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Part *items = pass.parts + job.first;
    const Scale scale = common_scale(
        lane, items, job.count, [](float total, float underflow_bound) { return total + underflow_bound; });
    const ScaledBlock out{lane.at(job.target.place)};
    for (uint32_t node = 0; node < job.width; node++) out[node] = 0;
    for (uint32_t i = 0; i < job.count; i++) {
        const Part part = items[i];
        const Operands operands(lane, part.term);
        add_part(part, operands.left, operands.right, operands.scale().factor_under(scale.exponent), out);
    }
    store_result(lane, job, scale, &out[0], LANES);
}
