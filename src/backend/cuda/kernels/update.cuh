// The M step, by the rule of backend/rule.rs. It clears the statistics that it reads.
#pragma once
#include "priors.cuh"

constexpr double MIN_NORMAL = 2.2250738585072014e-308;

INLINE double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

// How far a node moves towards its estimate.
INLINE double own_step(const Pass &pass, const Owner &owner, uint32_t node, double flow) {
    const Update &rule = pass.update;
    if (!rule.needs_marginal_flows) return rule.step;
    double prior = 0;
    for (uint32_t i = 0; i < owner.readers; i++)
        prior += priors_at(pass, pass.readers[owner.first_reader + i])[node];
    const double seen = rule.step * flow;
    return seen > 0 ? seen / ((1 - rule.step) * prior * rule.rows + seen) : 0;
}

// A node's flow, and the sum and the number of its weights that are not zero.
struct Totals {
    double flow, mass, edges;
};

// A thread block takes up to WARP nodes. Its threads lie across those, and then down their inputs.
KERNEL(update_weights, LANES) {
    const Owner owner = pass.owners[first + blockIdx.x];
    const uint32_t nodes = min(WARP, owner.width - owner.first_node);
    uint32_t span = 1;
    while (span < nodes) span *= 2;
    const uint32_t node = owner.first_node + threadIdx.x % span,
                   inputs = node < owner.width ? owner.inputs : 0;
    const auto count = [&](uint32_t edge) {
        return pass.worth * pass.recent_counts[edge] + (pass.counts ? pass.counts[edge] : 0);
    };

    Totals sum{};
#pragma unroll 4
    for (uint32_t input = threadIdx.x / span; input < inputs; input += LANES / span) {
        const uint32_t edge = owner.parameters.first + input * owner.width + node;
        sum = {sum.flow + count(edge), sum.mass + pass.weights[edge], sum.edges + (pass.weights[edge] > 0)};
    }
    __shared__ Totals sums[LANES];
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x / span >= inputs) return;
    sum = {};
    for (uint32_t i = threadIdx.x % span; i < LANES; i += span) {
        sum = {sum.flow + sums[i].flow, sum.mass + sums[i].mass, sum.edges + sums[i].edges};
    }

    const double step = own_step(pass, owner, node, sum.flow);
    const double pairs = owner.parameters.family == CATEGORICAL ? 0.5 * owner.inputs : 1;
    const double pseudocount = pass.update.pseudocount * clamp(pairs, 1, pass.update.sparsity);
    const bool is_reached = sum.flow > 0 && sum.flow + pseudocount >= MIN_NORMAL;
    const double keep = is_reached ? (1 - step) / sum.mass : 1,
                 gain = is_reached ? step / (sum.flow + pseudocount) : 0;
    const double smoothing = gain * pseudocount / sum.edges;
    const uint32_t own_first = threadIdx.x / span, stride = LANES / span;
    const auto edge_at = [&](uint32_t i) {
        return owner.parameters.first + (own_first + i * stride) * owner.width + node;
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

INLINE double variance_of(uint32_t family, const Column &column, const Component &leaf) {
    if (family == GAUSSIAN) return leaf.parameters[1] * leaf.parameters[1];
    return family == POISSON ? leaf.parameters[0]
                             : column.high * leaf.parameters[0] * (1 - leaf.parameters[0]);
}

// The member of a family nearest to these moments that has not collapsed onto a point.
INLINE Component match_moments(uint32_t family, const Column &column, double mean, double deviation) {
    if (family == GAUSSIAN) {
        mean = clamp(mean, column.low, column.high);
        deviation = clamp(deviation, MIN_DEVIATION, column.high);
        return {{mean, deviation},
                {mean, -log(deviation) - LOG_NORMALIZER, 0, -0.5 / (deviation * deviation)}};
    }
    if (family == POISSON) {
        const double rate = clamp(mean, MIN_RATE, column.high);
        return {{rate, 0}, {rate, rate * log(rate) - rate, log(rate), 0}};
    }
    const double trials = column.high, p = clamp(mean / fmax(trials, 1.0), MIN_RATE, 1 - MIN_RATE);
    return {{p, 0},
            {trials * p, trials * p * log(p) + (trials - trials * p) * log(1 - p), log(p) - log(1 - p), 0}};
}

KERNEL(update_leaves, WARP) {
    const Owner owner = pass.owners[first + blockIdx.x];
    const uint32_t node = owner.first_node + threadIdx.x, family = owner.parameters.family;
    if (node >= owner.width) return;
    Component &leaf = pass.components[owner.parameters.first + node];
    const Moments seen = pass.moments[owner.parameters.first + node];
    pass.moments[owner.parameters.first + node] = {};
    if (seen.flow < MIN_NORMAL) return;

    const Column column = pass.columns[owner.parameters.column];
    const Update &rule = pass.update;
    const double pseudocount = rule.pseudocount * (rule.is_pseudocount_chosen ? column.local_variance_fraction : 1);
    const double offset = column.mean - leaf.curve.mean, flow = seen.flow + pseudocount;
    const double shift = (seen.first + pseudocount * offset) / flow;
    const double squares =
        seen.second + pseudocount * (offset * offset + column.deviation * column.deviation);
    const double variance = fmax(squares / flow - shift * shift, 0.0),
                 old = variance_of(family, column, leaf);

    const double step = own_step(pass, owner, node, seen.flow);
    const double deviation = rule.blends_moments
                                 ? sqrt((1 - step) * (old + step * shift * shift) + step * variance)
                                 : (1 - step) * sqrt(old) + step * sqrt(variance);
    const double least = fmin(column.least_deviation, sqrt(old));
    leaf = match_moments(family, column, leaf.curve.mean + step * shift, fmax(deviation, least));
}
