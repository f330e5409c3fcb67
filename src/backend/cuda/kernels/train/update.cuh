// The M step, by the rule of optim/em.rs. It clears the statistics that it reads.
#pragma once
#include "common/families.cuh"
#include "train/marginal_flows.cuh"

constexpr double MIN_NORMAL = 2.2250738585072014e-308;

// How far a node moves towards its estimate: s f / ((1 - s) m n + s f), for the step s, its flow f in the
// batch, its marginal flow m and n rows.
INLINE double node_step(const Pass &pass, const UpdateJob &job, uint32_t node, double flow) {
    const Update &rule = pass.update;
    if (!rule.needs_marginal_flows) return rule.step;
    double marginal_flow = 0;
    for (uint32_t i = 0; i < job.readers; i++)
        marginal_flow += marginal_flows_at(pass, pass.readers[job.first_reader + i])[node];
    const double seen = rule.step * flow;
    return seen > 0 ? seen / ((1 - rule.step) * marginal_flow * rule.rows + seen) : 0;
}

// A node's flow, and the sum and the number of its weights that are not zero.
struct NodeTotals {
    double flow, mass, edges;
};

// A thread block takes up to WARP nodes. Its threads lie across those, and then down their inputs.
KERNEL(update_weights, LANES) {
    const UpdateJob job = pass.update_jobs[first + blockIdx.x];
    const uint32_t nodes = min(WARP, job.width - job.first_node);
    uint32_t span = 1;
    while (span < nodes) span *= 2;
    const uint32_t node = job.first_node + threadIdx.x % span, inputs = node < job.width ? job.inputs : 0;
    const auto count = [&](uint32_t edge) {
        return pass.flow_unit * pass.recent_counts[edge] + (pass.counts ? pass.counts[edge] : 0);
    };

    NodeTotals sum{};
#pragma unroll 4
    for (uint32_t input = threadIdx.x / span; input < inputs; input += LANES / span) {
        const uint32_t edge = job.parameters.first + input * job.width + node;
        sum = {sum.flow + count(edge), sum.mass + pass.weights[edge], sum.edges + (pass.weights[edge] > 0)};
    }
    __shared__ NodeTotals sums[LANES];
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x / span >= inputs) return;
    sum = {};
    for (uint32_t i = threadIdx.x % span; i < LANES; i += span) {
        sum = {sum.flow + sums[i].flow, sum.mass + sums[i].mass, sum.edges + sums[i].edges};
    }

    const double step = node_step(pass, job, node, sum.flow);
    const double pairs = job.parameters.family == Family::Categorical ? 0.5 * job.inputs : 1;
    const double pseudocount = pass.update.pseudocount * clamp(pairs, 1, pass.update.sparsity);
    const bool is_reached = sum.flow > 0 && sum.flow + pseudocount >= MIN_NORMAL;
    const double keep = is_reached ? (1 - step) / sum.mass : 1,
                 gain = is_reached ? step / (sum.flow + pseudocount) : 0;
    const double smoothing = gain * pseudocount / sum.edges;
    const uint32_t own_first = threadIdx.x / span, stride = LANES / span;
    const auto edge_at = [&](uint32_t i) {
        return job.parameters.first + (own_first + i * stride) * job.width + node;
    };
    const auto blend = [&](uint32_t i) {
        const float old = pass.weights[edge_at(i)];
        // The floor lifts no weight that was set below it, and so no zero.
        const float least = fminf(old, MIN_TRAINED_WEIGHT);
        return old > 0 ? fmaxf(float(keep * old + gain * count(edge_at(i)) + smoothing), least) : 0;
    };
    for_each_loaded(divide_up(inputs - own_first, stride), blend, [&](uint32_t i, float weight) {
        pass.weights[edge_at(i)] = weight;
        pass.recent_counts[edge_at(i)] = 0;
        if (pass.counts) pass.counts[edge_at(i)] = 0;
    });
}

KERNEL(update_leaves, WARP) {
    const UpdateJob job = pass.update_jobs[first + blockIdx.x];
    const uint32_t node = job.first_node + threadIdx.x;
    const Family family = job.parameters.family;
    if (node >= job.width) return;
    Component &leaf = pass.components[job.parameters.first + node];
    const Moments seen = pass.moments[job.parameters.first + node];
    pass.moments[job.parameters.first + node] = {};
    if (seen.flow < MIN_NORMAL) return;

    const Column column = pass.columns[job.parameters.column];
    const Update &rule = pass.update;
    const double pseudocount =
        rule.pseudocount * (rule.is_pseudocount_chosen ? column.local_variance_fraction : 1);
    const double offset = column.mean - leaf.curve.mean, flow = seen.flow + pseudocount;
    const double shift = (seen.first + pseudocount * offset) / flow;
    const double squares =
        seen.second + pseudocount * (offset * offset + column.deviation * column.deviation);
    const double variance = fmax(squares / flow - shift * shift, 0.0),
                 old = variance_of(family, column, leaf);

    const double step = node_step(pass, job, node, seen.flow);
    const double deviation = rule.blends_moments
                                 ? sqrt((1 - step) * (old + step * shift * shift) + step * variance)
                                 : (1 - step) * sqrt(old) + step * sqrt(variance);
    const double least = fmin(column.least_deviation, sqrt(old));
    leaf = match_moments(family, column, leaf.curve.mean + step * shift, fmax(deviation, least));
}
