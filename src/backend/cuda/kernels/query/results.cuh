// From blocks to logs.
#pragma once
#include "common/scaled.cuh"

// NaN where the block's underflow bound could show in it.
INLINE double log_of(ScaledBlock block, uint32_t node) {
    const Scale scale = block.scale();
    return block[node] >= scale.underflow_bound * TRUSTED_RATIO
               ? log(double(block[node])) + scale.exponent * LN_2
               : not_a_number();
}

KERNEL(report, LANES) {
    const Lane lane = own_lane(pass);
    if (lane.is_unused()) return;
    const Output output = pass.outputs[own_record(pass, first)];
    const bool is_invalid = pass.statuses[lane.position()].is_invalid;
    double *results = lane.answer() + output.first;
    for (uint32_t node = 0; node < output.width; node++) {
        results[node] = is_invalid ? not_a_number() : log_of(ScaledBlock{lane.at(output.place)}, node);
    }
}
