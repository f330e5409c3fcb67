// Rescaling a raw block as it is stored.
#pragma once
#include "common/row_threads.cuh"
#include "common/scaled.cuh"

// Of some raw values, none negative.
struct Extremes {
    float least, most;
    // The bits of the least positive value, less 1. Those of a zero wrap round to the greatest number.
    uint32_t positive_bits;

    static INLINE Extremes of(float value) { return {value, value, uint32_t(__float_as_int(value)) - 1}; }
    static INLINE Extremes join(Extremes a, Extremes b) {
        return {fminf(a.least, b.least), fmaxf(a.most, b.most), min(a.positive_bits, b.positive_bits)};
    }
    // Zero if none is positive.
    INLINE float least_positive() const { return __int_as_float(positive_bits + 1); }
};

// Brings a raw block's greatest value to 2^MANTISSA_LOG2, and flushes those that fall below 1.
struct Rescaling {
    // The shift may be beyond the range of one factor.
    float low, high;
    Scale scale;

    INLINE Rescaling(Scale raw, Extremes seen) {
        const float most = fmaxf(seen.most, raw.underflow_bound);
        scale.exponent =
            most > 0 ? max(raw.exponent + exponent_of(most) - MANTISSA_LOG2, MIN_EXPONENT) : MIN_EXPONENT;
        const int shift = raw.exponent - scale.exponent;
        low = power_of_two(shift / 2), high = power_of_two(shift - shift / 2);

        // An underflow bound must not underflow, or a tiny probability would pass for zero.
        const float carried =
            raw.underflow_bound > 0 ? fmaxf(shifted(raw.underflow_bound), power_of_two(-MANTISSA_LOG2)) : 0;
        const bool has_flushed = seen.least_positive() > 0 && shifted(seen.least_positive()) < 1;
        const float bound = carried + has_flushed;
        scale.underflow_bound = shifted(seen.least) >= bound * NEGLIGIBLE_RATIO ? 0 : bound;
    }

    INLINE float shifted(float value) const { return value * low * high; }
    INLINE float mantissa(float value) const { return shifted(value) < 1 ? 0 : shifted(value); }
};

// Stores a raw block. The row's threads take turns over runs of HELD nodes, and each reads again all but its
// last run, unless there is only ONE_TURN. multiply(run, values) must multiply ones by a run's raw values,
// which may lie in `out` itself. The whole thread block must call it.
template <uint32_t HELD, bool ONE_TURN = false, class Multiply>
INLINE void store(RowThread own, ScaledBlock out, Scale raw, uint32_t width, Multiply multiply) {
    float held[HELD];
    const auto hold = [&](Run run) {
#pragma unroll
        for (uint32_t i = 0; i < HELD; i++) held[i] = 1;
        multiply(run, held);
    };
    const uint32_t turn = own.parts * HELD;
    Extremes seen{power_of_two(127), 0, ~0u};
    Run run{own.part * HELD, 0};
    for (uint32_t first = run.first; first < width; first += turn) {
        run = {first, min(HELD, width - first)};
        hold(run);
#pragma unroll
        for (uint32_t i = 0; i < HELD; i++) {
            if (i < run.count) seen = Extremes::join(seen, Extremes::of(held[i]));
        }
        if (ONE_TURN) break;
    }

    const Rescaling rescaling(raw, own.join_parts(seen, [](auto a, auto b) { return Extremes::join(a, b); }));
    if (own.part == 0) out.set(rescaling.scale);
    while (run.count > 0) {
        float *first = &out[run.first];
#pragma unroll
        for (uint32_t i = 0; i < HELD; i++) {
            if (i < run.count) first[i * LANES] = rescaling.mantissa(held[i]);
        }
        if (ONE_TURN || run.first < turn) break;
        run = {run.first - turn, HELD};
        hold(run);
    }
}

// The scale of a job's raw result, from that of the products in it.
INLINE Scale scale_of_result(const Pass &pass, const Job &job, Scale products) {
    return pass.needs_only_flows && job.passes_down ? Scale{products.exponent, 0}
                                                    : products.summed(job.fan_in);
}

// Stores a job's raw result at its targets. The result may lie in `job.target`'s own place, which is
// therefore written last.
template <uint32_t HELD, bool ONE_TURN = false, class Multiply>
INLINE void store_result(RowThread own, const Job &job, Scale scale, Multiply multiply) {
    const bool has_two_targets = job.target.times != NOWHERE;
#pragma unroll 1
    for (uint32_t side = !has_two_targets; side < 2; side++) {
        const Target target = side == 0 ? job.other_target : job.target;
        const ScaledBlock out{own.lane.at(target.place)};
        const ScaledBlock other{own.lane.at(has_two_targets ? target.times : target.place)};
        const Scale raw =
            scale_of_result(own.lane.pass, job, has_two_targets ? scale.times(other.scale()) : scale);
        store<HELD, ONE_TURN>(own, out, raw, job.width, [&](Run run, float (&values)[HELD]) {
            if (has_two_targets) other.multiply(run, values);
            multiply(run, values);
        });
    }
}
