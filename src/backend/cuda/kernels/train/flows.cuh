// From values and gradients to flows, and whether a row's can be trusted.
#pragma once
#include "query/results.cuh"

INLINE int root_exponent(Lane lane) {
    const ScaledBlock root{lane.at(lane.pass.root)};
    return root.scale().exponent + exponent_of(root[0]);
}

// The exponent of a term's mantissas times a gradient's.
INLINE int flow_exponent(Lane lane, const Patch &patch) {
    return Operands(lane, patch.term).scale().exponent +
           ScaledBlock{lane.at(patch.gradient)}.scale().exponent;
}

// Declines a row by the CPU's test, in cpu/train/flows.rs. With F = greatest value * greatest gradient /
// root, its sums could overflow if log2 F > MAX_FLOW_FACTOR_LOG2, and flushed nodes could have carried flow
// if log2(F * the gradient's underflow bound / its greatest mantissa) > MAX_FLOW_UNDERFLOW_LOG2.
KERNEL(check_flows, LANES) {
    const Lane lane = own_lane(pass);
    const Patch patch = pass.patches[own_record(pass, first)];
    const int factor_log2 = flow_exponent(lane, patch) - root_exponent(lane) +
                            MANTISSA_LOG2 * (patch.term.left == NOWHERE ? 2 : 3);
    const int relative_bound_log2 =
        exponent_of(ScaledBlock{lane.at(patch.gradient)}.scale().underflow_bound) - MANTISSA_LOG2;
    if (factor_log2 > min(MAX_FLOW_FACTOR_LOG2, MAX_FLOW_UNDERFLOW_LOG2 - relative_bound_log2)) {
        atomicOr(&pass.statuses[lane.position()].has_untrusted_flows, 1u);
    }
}

// Writes each row's log-likelihood, or NaN if its flows cannot be trusted, and what turns its products into
// flows.
KERNEL(normalize_rows, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_unused()) return;
    RowStatus &status = pass.statuses[lane.position()];
    const ScaledBlock root{lane.at(pass.root)};
    const double found = log_of(root, 0);
    const bool is_possible = found > log_zero();
    pass.results[lane.position()] = is_possible && status.has_untrusted_flows ? not_a_number() : found;
    if (is_possible && !status.has_untrusted_flows) {
        status.gain = pass.row_refs[lane.position()].weight * power_of_two(exponent_of(root[0])) / root[0];
        status.exponent = root_exponent(lane);
    }
}

// Writes what turns a term's mantissas times its gradient's into flows, at 2^FLOW_SHIFT times their size.
KERNEL(find_flow_factors, LANES) {
    const Lane lane = own_lane(pass);
    const Patch patch = pass.patches[own_record(pass, first)];
    const RowStatus status = pass.statuses[lane.position()];
    *lane.at(patch.flow_factor) =
        status.gain * power_of_two(flow_exponent(lane, patch) - status.exponent + FLOW_SHIFT);
}
