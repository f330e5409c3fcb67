// The answers that are read off the leaves after both passes, as backend/question.rs lays them out.
#pragma once
#include "leaves.cuh"

// What a mantissa of 1 under this exponent is worth beside the root.
INLINE double worth_of(Lane lane, int exponent) {
    const Block root{lane.at(lane.pass.root)};
    return power_of_two_f64(exponent - root.scale().exponent) / root[0];
}

// A record is a job of the upward pass.
KERNEL(add_hidden, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Block values{lane.at(job.target.place)},
        gradient{lane.at(job.target.place + pass.query.gradient_offset)};
    const Scale scale = values.scale().times(gradient.scale());
    if (scale.loss == 0) return;
    const float hidden = scale.loss * worth_of(lane, scale.exponent) * job.width;
    atomicAdd(&pass.statuses[lane.position()].hidden, fmaxf(hidden, power_of_two(-126)));
}

// Calls use(source, node, flow) for every leaf of a column.
template <class Use> INLINE void for_each_flow(Lane lane, uint32_t column, Use use) {
    const Query &query = lane.pass.query;
    for (uint32_t s = query.source_starts[column]; s < query.source_starts[column + 1]; s++) {
        const Source source = query.sources[s];
        const Block values{lane.at(source.place)}, gradient{lane.at(source.place + query.gradient_offset)};
        const double worth = worth_of(lane, values.scale().exponent + gradient.scale().exponent);
        for (uint32_t node = 0; node < source.width; node++)
            use(source, node, values[node] * gradient[node] * worth);
    }
}

// `first` is the column.
KERNEL(read_shares, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_spare()) return;
    double *shares = lane.answer() + 2;
    for_each_flow(lane, first,
                  [&](Source source, uint32_t node, double flow) { shares[source.offset + node] += flow; });
    lane.answer()[1] = pass.statuses[lane.position()].hidden;
}

// A record is a column. Squares are taken about the mean, so that an offset cannot cancel the variance.
KERNEL(read_moments, LANES) {
    const Lane lane = own_lane(pass);
    const uint32_t column = own_record(pass, first);
    if (lane.is_spare() || !isnan(lane.cell(column))) return;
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
    double *out = lane.answer() + 1 + 3 * uint64_t(column);
    out[0] = mean, out[1] = squares / total, out[2] = variance_bound * pass.statuses[lane.position()].hidden;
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
    if (lane.is_spare() || !(lane.answer()[0] > log_zero())) return;
    const Factor *factors = pass.factors + job.first;
    const Block gradient{lane.at(job.target.place + pass.query.gradient_offset)};
    const Scale scale = gradient.scale();
    const auto add = [&](Factor factor, double ratio, double worths) {
        double *out = lane.answer() + 1 + 2 * uint64_t(factor.column);
        atomicAdd(out, ratio);
        if (scale.loss > 0) atomicAdd(out + 1, worths * scale.loss);
    };
    if (job.count == 1) {
        const double worth = worth_of(lane, scale.exponent);
        double total = 0;
        for (uint32_t node = 0; node < job.width; node++) total += gradient[node];
        return add(factors[0], total * worth, job.width * worth);
    }

    // A fused leaf's gradient is its step's times the other factors, whose product is not stored.
    const double offset = scale.exponent * LN_2 - lane.answer()[0];
    for (uint32_t start = 0; start < job.width; start += LEAF_GROUP) {
        double all[LEAF_GROUP] = {}, own[LEAF_GROUP];
        for (uint32_t f = 0; f < job.count; f++) {
            bounded_logs(lane, factors[f], job.width, start, own);
#pragma unroll
            for (uint32_t i = 0; i < LEAF_GROUP; i++) all[i] += own[i];
        }
        for (uint32_t f = 0; f < job.count; f++) {
            bounded_logs(lane, factors[f], job.width, start, own);
            double ratio = 0, worths = 0;
#pragma unroll
            for (uint32_t i = 0; i < LEAF_GROUP; i++) {
                if (start + i >= job.width) break;
                const double worth = exp(all[i] - own[i] + offset);
                ratio += gradient[start + i] * worth, worths += worth;
            }
            add(factors[f], ratio, worths);
        }
    }
}
