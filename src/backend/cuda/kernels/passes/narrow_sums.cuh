// Sums of few nodes and few inputs, such as those of node-level circuits, with a thread per row.
#pragma once
#include "common/store.cuh"
#include "passes/summands.cuh"

// Terms summed in one run.
constexpr uint32_t RUN = 128;

template <bool MAX> INLINE void narrow_sums(const Pass &pass, uint32_t first) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Scale scale = scale_of_sum(lane, job);
    float total[NARROW] = {};
    for (uint32_t s = 0; s < job.count; s++) {
        const Summand summand = pass.summands[job.first + s];
        const Operands operands(lane, summand.term);
        const float factor = operands.scale().factor_under(scale.exponent);
        for (uint32_t a = 0; a < summand.term.a_count; a++) {
            const float outer = factor * operands.outer(a);
            for (uint32_t start = 0; start < summand.term.b_count; start += RUN) {
                float run[NARROW] = {};
                const auto input = [&](uint32_t i) { return outer * operands.inner(start + i); };
                for_each_loaded(min(RUN, summand.term.b_count - start), input, [&](uint32_t i, float value) {
#pragma unroll
                    for (uint32_t n = 0; n < NARROW; n++) {
                        const float *weight = pass.weights + weight_at(summand, a, start + i, n);
                        if (n < job.width) run[n] = join<MAX>(run[n], value, __ldg(weight));
                    }
                });
#pragma unroll
                for (uint32_t n = 0; n < NARROW; n++) total[n] = join<MAX>(total[n], run[n], 1);
            }
        }
    }
    store_result<NARROW, true>({lane, 0, 1}, job, scale, [&](Run, float (&values)[NARROW]) {
#pragma unroll
        for (uint32_t n = 0; n < NARROW; n++) values[n] *= total[n];
    });
}

KERNEL(sums_narrow, LANES) {
    narrow_sums<false>(pass, first);
}
KERNEL(maxima_narrow, LANES) {
    narrow_sums<true>(pass, first);
}
