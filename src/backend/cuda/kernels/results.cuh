// From blocks to logs, and the verdict on whether a row's numbers can be trusted.
#pragma once
#include "scaled.cuh"

// NaN where the block's loss could show in it.
INLINE double log_of(Block block, uint32_t node) {
    const Scale scale = block.scale();
    return block[node] >= scale.loss * TRUSTED_RATIO ? log(double(block[node])) + scale.exponent * LN_2
                                               : not_a_number();
}

KERNEL(report, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_spare()) return;
    const Output output = pass.outputs[own_record(pass, first)];
    const bool is_invalid = pass.statuses[lane.position()].is_invalid;
    double *results = lane.answer() + output.first;
    for (uint32_t node = 0; node < output.width; node++) {
        results[node] = is_invalid ? not_a_number() : log_of(Block{lane.at(output.place)}, node);
    }
}

INLINE int root_exponent(Lane lane) {
    const Block root{lane.at(lane.pass.root)};
    return root.scale().exponent + exponent_of(root[0]);
}

// The exponent of a term's mantissas times a gradient's.
INLINE int flow_exponent(Lane lane, const Patch &patch) {
    return Operands(lane, patch.term).scale().exponent + Block{lane.at(patch.gradient)}.scale().exponent;
}

// What turns those products into flows, at 2^FLOW_SHIFT times their size.
INLINE float flow_factor(Lane lane, const Patch &patch) {
    const RowStatus status = lane.pass.statuses[lane.position()];
    return status.gain * power_of_two(flow_exponent(lane, patch) - status.exponent + FLOW_SHIFT);
}

// Doubts a row whose flows could overflow, or could hide in a gradient's loss.
KERNEL(check_flows, LANES) {
    const Lane lane = own_lane(pass);
    const Patch patch = pass.patches[own_record(pass, first)];
    if (patch.first_input > 0 || patch.first_node > 0) return;
    const int leverage =
        flow_exponent(lane, patch) - root_exponent(lane) + MANTISSA_LOG2 * (patch.term.left == NOWHERE ? 2 : 3);
    const int hidden = exponent_of(Block{lane.at(patch.gradient)}.scale().loss) - MANTISSA_LOG2;
    if (leverage > min(MAX_FLOW_FACTOR_LOG2, MAX_FLOW_UNDERFLOW_LOG2 - hidden)) {
        atomicOr(&pass.statuses[lane.position()].has_untrusted_flows, 1u);
    }
}

// Writes each row's log-likelihood, or NaN if its flows cannot be trusted, and its share of the statistics.
KERNEL(weigh_rows, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_spare()) return;
    RowStatus &status = pass.statuses[lane.position()];
    const Block root{lane.at(pass.root)};
    const double found = log_of(root, 0);
    const bool is_possible = found > log_zero();
    pass.results[lane.position()] = is_possible && status.has_untrusted_flows ? not_a_number() : found;
    if (is_possible && !status.has_untrusted_flows) {
        status.gain =
            pass.observations[lane.position()].weight * power_of_two(exponent_of(root[0])) / root[0];
        status.exponent = root_exponent(lane);
    }
}
