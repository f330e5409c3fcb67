// The M step, by the rule of optim/em.rs. It clears the statistics that it reads.
#pragma once
#include "common/families.cuh"
#include "train/histograms.cuh"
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

// What is stored of one weight.
struct Edge {
    float weight, recent_count;
    double earlier_count;
};

SHARING_KERNEL(update_weights, UPDATE_THREADS, 3) {
    const UpdateJob job = pass.update_jobs[first + blockIdx.x];
    const NodeThread own(job);
    const auto load = [&](uint32_t i) {
        const uint32_t edge = own.edge(i);
        return Edge{pass.weights[edge], pass.recent_counts[edge], pass.counts ? pass.counts[edge] : 0};
    };
    const auto count = [&](Edge edge) { return pass.flow_unit * edge.recent_count + edge.earlier_count; };

    // The node's flow, and the sum and the number of its weights that are not zero.
    double flow = 0, mass = 0, edges = 0;
    for_each_loaded(own.inputs, load, [&](uint32_t, Edge edge) {
        flow += count(edge), mass += edge.weight, edges += edge.weight > 0 ? 1.0 : 0.0;
    });
    own.sum_over_node(flow, mass, edges);

    const double step = own.inputs > 0 ? node_step(pass, job, own.node, flow) : 0;
    const double pairs = job.parameters.family == Family::Categorical ? 0.5 * job.inputs : 1;
    // A histogram is smoothed after its update, and not evenly.
    const bool is_histogram = job.first_bell != NOWHERE;
    const double pseudocount =
        is_histogram ? 0 : pass.update.pseudocount * clamp(pairs, 1, pass.update.sparsity);
    const bool is_reached = flow > 0 && flow + pseudocount >= MIN_NORMAL;
    const double keep = is_reached ? (1 - step) / mass : 1,
                 gain = is_reached ? step / (flow + pseudocount) : 0;
    const double smoothing = gain * pseudocount / edges;
    for_each_loaded(own.inputs, load, [&](uint32_t i, Edge edge) {
        // The floor lifts no weight that was set below it, and so no zero.
        const float old = edge.weight, least = fminf(old, MIN_TRAINED_WEIGHT);
        pass.weights[own.edge(i)] =
            old > 0 ? fmaxf(float(keep * old + gain * count(edge) + smoothing), least) : 0;
        if (edge.recent_count != 0) pass.recent_counts[own.edge(i)] = 0;
        if (edge.earlier_count != 0) pass.counts[own.edge(i)] = 0;
    });
    if (is_histogram && pass.update.pseudocount > 0) smooth_histogram(pass, job, own, step, flow);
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
