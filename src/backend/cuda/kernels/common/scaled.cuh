// Scaled linear values, as on the CPU: node k of a block lies between mantissa[k] and mantissa[k] + underflow
// bound, times 2^exponent. Every function here serves one row.
#pragma once
#include "common/threads.cuh"

struct Scale {
    int exponent;
    float underflow_bound;

    // Of the products of two stored blocks' mantissas.
    INLINE Scale times(Scale other) const {
        return {exponent + other.exponent,
                (underflow_bound + other.underflow_bound) * power_of_two(MANTISSA_LOG2 + 2)};
    }

    // Of sums of `count` such numbers. None reaches 2^126, so a greater underflow bound would say nothing.
    INLINE Scale summed(uint32_t count) const {
        return {exponent, fminf(underflow_bound * count, power_of_two(126))};
    }

    // The factor that brings mantissas under an exponent that is at least their own.
    INLINE float factor_under(int common) const { return power_of_two(exponent - common); }

    // Their underflow bound there. The constant covers products of two mantissas that the factor makes
    // underflow.
    INLINE float bound_under(int common) const {
        return underflow_bound * factor_under(common) +
               (exponent < common ? power_of_two(2 * MANTISSA_LOG2 + 4 - 126) : 0);
    }
};

// A stored block.
struct ScaledBlock {
    float *header;

    INLINE Scale scale() const { return {__float_as_int(header[0]), header[LANES]}; }
    INLINE float &operator[](uint32_t node) const { return header[uint64_t(HEADER_SLOTS + node) * LANES]; }
    INLINE void set(Scale scale) const {
        header[0] = __int_as_float(scale.exponent);
        header[LANES] = scale.underflow_bound;
    }
};

// The nodes of a term.
struct Operands {
    ScaledBlock left, right;
    bool has_left, is_pairwise;

    INLINE Operands(Lane lane, const Term &term)
        : left{lane.at(term.left == NOWHERE ? term.right : term.left)}, right{lane.at(term.right)},
          has_left(term.left != NOWHERE), is_pairwise(term.is_pairwise) {}

    INLINE Scale scale() const { return has_left ? left.scale().times(right.scale()) : right.scale(); }

    // Node (a, b) is outer(a) * inner(b).
    INLINE float outer(uint32_t a) const { return has_left && !is_pairwise ? left[a] : 1; }
    INLINE float inner(uint32_t b) const { return is_pairwise ? left[b] * right[b] : right[b]; }
};

// The scale under which the terms of some summands or parts add up.
template <class Item, class Join>
INLINE Scale common_scale(Lane lane, const Item *items, uint32_t count, Join join) {
    Scale common{2 * MIN_EXPONENT, 0};
    for (uint32_t i = 0; i < count; i++) {
        common.exponent = max(common.exponent, Operands(lane, items[i].term).scale().exponent);
    }
    for (uint32_t i = 0; i < count; i++) {
        common.underflow_bound =
            join(common.underflow_bound, Operands(lane, items[i].term).scale().bound_under(common.exponent));
    }
    return common;
}

// Stores a raw block, with its greatest mantissa brought to 2^MANTISSA_LOG2 and those that fall below 1
// flushed. visit(use) must call use(node, raw value) for every node, and may read them from `out` itself.
template <class Visit> INLINE void store(ScaledBlock out, Scale raw, Visit visit) {
    float least = power_of_two(127), most = raw.underflow_bound;
    visit([&](uint32_t, float value) {
        least = fminf(least, value);
        most = fmaxf(most, value);
    });
    const int exponent =
        most > 0 ? max(raw.exponent + exponent_of(most) - MANTISSA_LOG2, MIN_EXPONENT) : MIN_EXPONENT;

    // The shift may be beyond the range of one factor.
    const int shift = raw.exponent - exponent;
    const float low = power_of_two(shift / 2), high = power_of_two(shift - shift / 2);
    bool has_flushed = false;
    visit([&](uint32_t node, float value) {
        const float mantissa = value * low * high;
        has_flushed |= mantissa < 1 && value > 0;
        out[node] = mantissa < 1 ? 0 : mantissa;
    });

    // An underflow bound must not underflow, or a tiny probability would pass for zero.
    const float underflow_bound =
        (raw.underflow_bound > 0 ? fmaxf(raw.underflow_bound * low * high, power_of_two(-MANTISSA_LOG2))
                                 : 0) +
        has_flushed;
    out.set({exponent, least * low * high >= underflow_bound * NEGLIGIBLE_RATIO ? 0 : underflow_bound});
}

template <class Load> INLINE void store(ScaledBlock out, Scale raw, uint32_t width, Load load) {
    store(out, raw, [&](auto use) { for_each_loaded(width, load, use); });
}

// Stores a job's raw result, whose nodes lie `stride` apart, at its targets. The result may lie in
// `job.target`'s own place, which is therefore written last.
INLINE void store_result(Lane lane, const Job &job, Scale scale, const float *raw, uint32_t stride) {
    const bool passes_bound_down = !(lane.pass.needs_only_flows && job.passes_down);
    const auto summed = [&](Scale own) {
        return passes_bound_down ? own.summed(job.fan_in) : Scale{own.exponent, 0};
    };
    if (job.target.times == NOWHERE) {
        const auto load = [=](uint32_t node) { return raw[uint64_t(node) * stride]; };
        return store(ScaledBlock{lane.at(job.target.place)}, summed(scale), job.width, load);
    }
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
        const Target target = side == 0 ? job.other_target : job.target;
        const ScaledBlock other{lane.at(target.times)};
        const auto load = [=](uint32_t node) { return raw[uint64_t(node) * stride] * other[node]; };
        store(ScaledBlock{lane.at(target.place)}, summed(scale.times(other.scale())), job.width, load);
    }
}
