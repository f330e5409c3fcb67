// The answers that are read off the leaves after both passes, as backend/answer.rs lays them out.
#pragma once
#include "passes/leaves.cuh"

// 2^exponent / root: what turns mantissas under this exponent into fractions of the root's value.
INLINE double relative_to_root(Lane lane, int exponent) {
    const ScaledBlock root{lane.at(lane.pass.root)};
    return power_of_two_f64(exponent - root.scale().exponent) / root[0];
}

// Adds width * underflow bound of (value * gradient) / root to the flow that flushing can have removed. A
// record is a job of the upward pass.
KERNEL(bound_flow_underflow, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const ScaledBlock values{lane.at(job.target.place)},
        gradient{lane.at(job.target.place + pass.query.gradient_offset)};
    const Scale scale = values.scale().times(gradient.scale());
    if (scale.underflow_bound == 0) return;
    const float bound = scale.underflow_bound * relative_to_root(lane, scale.exponent) * job.width;
    atomicAdd(&pass.statuses[lane.position()].flow_underflow_bound, fmaxf(bound, power_of_two(-126)));
}

// Calls use(source, node, flow) for every leaf of a column.
template <class Use> INLINE void for_each_flow(Lane lane, uint32_t column, Use use) {
    const Query &query = lane.pass.query;
    for (uint32_t s = query.source_starts[column]; s < query.source_starts[column + 1]; s++) {
        const Source source = query.sources[s];
        const ScaledBlock values{lane.at(source.place)},
            gradient{lane.at(source.place + query.gradient_offset)};
        const double multiplier = relative_to_root(lane, values.scale().exponent + gradient.scale().exponent);
        for (uint32_t node = 0; node < source.width; node++)
            use(source, node, values[node] * gradient[node] * multiplier);
    }
}

// A record is a column.
KERNEL(read_leaf_posterior, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_unused()) return;
    auto *header = reinterpret_cast<PosteriorHeader *>(lane.answer());
    auto *flows = reinterpret_cast<double *>(header + 1);
    const uint32_t column = own_record(pass, first);
    if (column == first) header->underflow_bound = pass.statuses[lane.position()].flow_underflow_bound;
    if (!isnan(lane.cell(column))) return;
    for_each_flow(lane, column, [&](Source source, uint32_t node, double flow) {
        flows[source.offset - pass.query.first_offset + node] += flow;
    });
}

// A record is a column. Squares are taken about the mean, so that an offset cannot cancel the variance.
KERNEL(read_moments, LANES) {
    const Lane lane = own_lane(pass);
    const uint32_t column = own_record(pass, first);
    if (lane.is_unused() || !isnan(lane.cell(column))) return;
    double total = 0, sum = 0, squares = 0, variance_bound = 0;
    for_each_flow(lane, column, [&](Source source, uint32_t node, double flow) {
        total += flow;
        sum += flow * pass.query.summaries[source.first_leaf + node].mean;
    });
    const double mean = sum / total;
    for_each_flow(lane, column, [&](Source source, uint32_t node, double flow) {
        const LeafSummary &leaf = pass.query.summaries[source.first_leaf + node];
        squares += flow * (leaf.variance + (leaf.mean - mean) * (leaf.mean - mean));
        variance_bound = fmax(variance_bound, leaf.variance_bound);
    });
    const double flow_bound = pass.statuses[lane.position()].flow_underflow_bound;
    lane.cell_records<CellMoments>()[column] = {mean, squares / total, variance_bound * flow_bound};
}

// A leaf block's logs for a group of nodes, raised to MIN_LOG.
INLINE void bounded_logs(Lane lane, const Factor &factor, uint32_t width, uint32_t start,
                         double (&logs)[LEAF_GROUP]) {
    const double cell = lane.cell(factor.column), base = base_of(lane, factor);
#pragma unroll
    for (uint32_t i = 0; i < LEAF_GROUP; i++) logs[i] = base;
    if (!isnan(cell)) add_logs(lane.pass, factor, width, cell, start, logs);
#pragma unroll
    for (uint32_t i = 0; i < LEAF_GROUP; i++) logs[i] = fmax(logs[i], MIN_LOG);
}

// A record is a job of leaves, which adds its gradients to each of its columns' sums.
KERNEL(read_conditionals, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    if (lane.is_unused() || !(lane.log_root() > log_zero())) return;
    const Factor *factors = pass.factors + job.first;
    const ScaledBlock gradient{lane.at(job.target.place + pass.query.gradient_offset)};
    const Scale scale = gradient.scale();
    const auto add = [&](Factor factor, double ratio, double multipliers) {
        CellRatio &out = lane.cell_records<CellRatio>()[factor.column];
        atomicAdd(&out.ratio, ratio);
        if (scale.underflow_bound > 0) atomicAdd(&out.underflow_bound, multipliers * scale.underflow_bound);
    };
    if (job.count == 1) {
        const double multiplier = relative_to_root(lane, scale.exponent);
        double total = 0;
        for (uint32_t node = 0; node < job.width; node++) total += gradient[node];
        return add(factors[0], total * multiplier, job.width * multiplier);
    }

    // A fused leaf's gradient is its step's times the other factors, whose product is not stored.
    const double offset = scale.exponent * LN_2 - lane.log_root();
    for (uint32_t start = 0; start < job.width; start += LEAF_GROUP) {
        double all[LEAF_GROUP] = {}, own[LEAF_GROUP];
        for (uint32_t f = 0; f < job.count; f++) {
            bounded_logs(lane, factors[f], job.width, start, own);
#pragma unroll
            for (uint32_t i = 0; i < LEAF_GROUP; i++) all[i] += own[i];
        }
        for (uint32_t f = 0; f < job.count; f++) {
            bounded_logs(lane, factors[f], job.width, start, own);
            double ratio = 0, multipliers = 0;
#pragma unroll
            for (uint32_t i = 0; i < LEAF_GROUP; i++) {
                if (start + i >= job.width) break;
                const double multiplier = exp(all[i] - own[i] + offset);
                ratio += gradient[start + i] * multiplier, multipliers += multiplier;
            }
            add(factors[f], ratio, multipliers);
        }
    }
}
