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

// Consecutive nodes of a block.
struct Run {
    uint32_t first, count;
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

    // Multiplies a run of values by the same nodes here. All loads come first, so that their latencies
    // overlap.
    template <uint32_t SIZE> INLINE void multiply(Run run, float (&values)[SIZE]) const {
        const float *first = &(*this)[run.first];
        float own[SIZE];
#pragma unroll
        for (uint32_t i = 0; i < SIZE; i++) own[i] = i < run.count ? first[i * LANES] : 0;
#pragma unroll
        for (uint32_t i = 0; i < SIZE; i++) values[i] *= own[i];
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
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++) {
        common.exponent = max(common.exponent, Operands(lane, items[i].term).scale().exponent);
    }
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++) {
        common.underflow_bound =
            join(common.underflow_bound, Operands(lane, items[i].term).scale().bound_under(common.exponent));
    }
    return common;
}
