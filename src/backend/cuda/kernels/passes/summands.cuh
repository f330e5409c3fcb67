// What every kernel for weighted sums needs.
#pragma once
#include "common/scaled.cuh"

// A node's weights add up to at most the job's fan-in, so the greatest underflow bound bounds the mixture's.
INLINE Scale scale_of_sum(Lane lane, const Job &job) {
    const auto greater = [](float a, float b) { return fmaxf(a, b); };
    return common_scale(lane, lane.pass.summands + job.first, job.count, greater);
}

INLINE uint32_t weight_at(const Summand &summand, uint32_t a, uint32_t b, uint32_t node) {
    return summand.weights + a * summand.a_stride + b * summand.b_stride + node * summand.n_stride;
}
