// Each node's marginal flow: its flow with nothing observed. Every value is then 1 and no gradient exceeds 1,
// so the downward jobs run on one plain number per slot, of which those that no job writes stay 1.
#pragma once
#include "passes/parts.cuh"
#include "passes/summands.cuh"

INLINE float *marginal_flows_at(const Pass &pass, uint32_t place) {
    return pass.marginal_flows + place + HEADER_SLOTS;
}

// A warp per node. A job's thread blocks, `pass.node_tiles` of them, take turns over its nodes.
KERNEL(marginal_flow_sums, LANES) {
    constexpr uint32_t WARPS = LANES / WARP;
    const Job job = pass.jobs[first + blockIdx.x / pass.node_tiles];
    const Summand summand = pass.summands[job.first];
    const float *gradient = marginal_flows_at(pass, summand.term.right);
    const uint32_t own_warp = blockIdx.x % pass.node_tiles * WARPS + threadIdx.x / WARP;
    for (uint32_t node = own_warp; node < job.width; node += pass.node_tiles * WARPS) {
        float sum = 0;
        for (uint32_t a = 0; a < summand.term.a_count; a++) {
            const float *weights = pass.weights + weight_at(summand, a, 0, node);
#pragma unroll 8
            for (uint32_t b = threadIdx.x % WARP; b < summand.term.b_count; b += WARP)
                sum += weights[b] * gradient[b];
        }
        sum = warp_sum(sum);
        if (threadIdx.x % WARP > 0) continue;
        marginal_flows_at(pass, job.target.place)[node] = sum;
        if (job.other_target.place != NOWHERE) marginal_flows_at(pass, job.other_target.place)[node] = sum;
    }
}

// A thread block per job.
KERNEL(marginal_flow_parts, LANES) {
    const Job job = pass.jobs[first + blockIdx.x];
    float *out = marginal_flows_at(pass, job.target.place);
    const Turns own{threadIdx.x, LANES};
    add_up(out, job.width, own, [&] {
        for (uint32_t i = 0; i < job.count; i++) {
            const Part part = pass.parts[job.first + i];
            float *right = marginal_flows_at(pass, part.term.right);
            float *left = part.term.left == NOWHERE ? right : marginal_flows_at(pass, part.term.left);
            add_part(part, left, right, 1, out, own);
        }
    });
}
