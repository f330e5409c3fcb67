// The leaf families, with the mathematics of their files in leaf/. Each has its own part, and the functions
// at the end switch on the family with no default, so the compiler points to every one that a new family
// needs.
#pragma once
#include "common/threads.cuh"

// One variable's part of a row of ranges.
struct Range {
    double low, high;
    // Of those two values.
    double low_weight, high_weight;
    // One for each value of the variable, or null.
    const double *weights;

    INLINE double weight(uint32_t value) const {
        return (weights ? weights[value] : 1) * (value == low ? low_weight : 1) *
               (value == high ? high_weight : 1);
    }
};

// ---- Categorical

// The probabilities that a block's nodes give a cell.
INLINE const float *probabilities(const Pass &pass, const Factor &factor, uint32_t width, double cell) {
    return pass.weights + factor.first + uint64_t(cell) * width;
}

// `own` is a node's probability of the first value.
INLINE double categorical_mass(const float *own, uint32_t width, const Range &range) {
    double mass = 0;
    for (uint32_t value = range.low; value <= range.high; value++)
        mass += range.weight(value) * MASS_SCALE * own[value * width];
    // cppcheck-suppress invalidFunctionArg ; no mass is meant to give -inf
    return log(mass) - LOG_MASS_SCALE;
}

// ---- Binomial and Poisson

// The term of a count's log density that no parameter touches.
__device__ __noinline__ double count_log_base(bool is_binomial, double trials, double cell) {
    return (is_binomial ? lgamma(trials + 1) - lgamma(trials - cell + 1) : 0) - lgamma(cell + 1);
}

// `parameter` is a binomial's success probability or a Poisson's rate.
INLINE double count_mass(bool is_binomial, double trials, double parameter, const Range &range) {
    const auto log_at = [=](double count) {
        const auto log_power = [](double p, double n) { return n == 0 ? 0 : n * log(p); };
        const double rest = is_binomial ? log_power(1 - parameter, trials - count) : -parameter;
        return log_power(parameter, count) + rest + count_log_base(is_binomial, trials, count);
    };
    if (is_binomial && range.weights) {
        double total = log_zero();
        for (uint32_t value = range.low; value <= range.high; value++) {
            const double term = log(range.weights[value]) + log_at(value);
            if (term > log_zero()) total = fmax(total, term) + log1p(exp(-fabs(total - term)));
        }
        return total;
    }
    const auto ratio = [=](double k) {
        return (is_binomial ? parameter / (1 - parameter) * (trials - k) : parameter) / (k + 1);
    };
    const double top = fmin(fmax(floor((is_binomial ? trials + 1 : 1) * parameter), range.low), range.high);
    const double log_top = log_at(top);
    if (log_top == log_zero()) return log_top;
    double total = 1;
    for (double k = top, term = 1; k < range.high && term > NEGLIGIBLE_TERM; k++) total += term *= ratio(k);
    for (double k = top, term = 1; k > range.low && term > NEGLIGIBLE_TERM; k--)
        total += term /= ratio(k - 1);
    return log_top + log(total);
}

INLINE Component binomial_with_mean(double trials, double mean) {
    const double p = clamp(mean / fmax(trials, 1.0), MIN_RATE, 1 - MIN_RATE);
    return {{p, 0},
            {trials * p, trials * p * log(p) + (trials - trials * p) * log(1 - p), log(p) - log(1 - p), 0}};
}

INLINE Component poisson_with_mean(const Column &column, double mean) {
    const double rate = clamp(mean, MIN_RATE, column.high);
    return {{rate, 0}, {rate, rate * log(rate) - rate, log(rate), 0}};
}

// ---- Gaussian

// P(Z > x) * exp(x^2 / 2) for a standard normal Z.
INLINE double scaled_tail(double x) {
    return 0.5 * erfcx(x * 0.7071067811865476);
}

INLINE double gaussian_mass(double mean, double deviation, const Range &range) {
    const auto standard = [=](double distance) {
        return fmin(fmax(distance / deviation, -FARTHEST), FARTHEST);
    };
    const double from = standard(range.low - mean), to = standard(range.high - mean);
    const double length = standard(range.high - range.low), near = fmax(from, -to), far = fmax(to, -from);
    const double middle = 0.5 * (near + far), height = -0.5 * near * near;
    if (length * (1 + middle) < SHORT_RANGE) {
        const double series = 1 + length * length * (middle * middle - 1) / 24;
        // Equal bounds stand for the density.
        const double mass =
            (range.high == range.low ? 1 : range.high - range.low) * (MASS_SCALE / deviation) * series;
        return log(mass) - 0.5 * middle * middle - (LOG_NORMALIZER + LOG_MASS_SCALE);
    }
    const double near_tail = scaled_tail(fabs(near)), far_tail = scaled_tail(far) * exp(-length * middle);
    return near < 0 ? log1p(-exp(height) * (near_tail + far_tail)) : height + log(near_tail - far_tail);
}

INLINE Component gaussian_with(const Column &column, double mean, double deviation) {
    mean = clamp(mean, column.low, column.high);
    deviation = clamp(deviation, MIN_DEVIATION, column.high);
    return {{mean, deviation}, {mean, -log(deviation) - LOG_NORMALIZER, 0, -0.5 / (deviation * deviation)}};
}

// ---- Any family

// How a block's values are computed and its statistics kept.
enum class LeafForm {
    // A comparison with the node's number, and no statistics.
    Indicator,
    // A look-up among weights, and a count for each.
    Probabilities,
    // A parabola for each node, and its moments.
    Curves,
};

INLINE LeafForm form_of(Family family) {
    switch (family) {
    case Family::Indicator: return LeafForm::Indicator;
    case Family::Categorical: return LeafForm::Probabilities;
    case Family::Binomial:
    case Family::Poisson:
    case Family::Gaussian: break;
    }
    return LeafForm::Curves;
}

// Whether a node's value is an f32 that needs no exp.
INLINE bool is_lookup(Family family) {
    switch (form_of(family)) {
    case LeafForm::Indicator:
    case LeafForm::Probabilities: return true;
    case LeafForm::Curves: break;
    }
    return false;
}

// The term of an observed cell's log density that no parameter touches.
INLINE double log_base(Family family, const Column &column, double cell) {
    switch (family) {
    case Family::Binomial:
    case Family::Poisson: return count_log_base(family == Family::Binomial, column.high, cell);
    case Family::Indicator:
    case Family::Categorical:
    case Family::Gaussian: break;
    }
    return 0;
}

// A node's log density at an observed cell, less `log_base`.
INLINE double log_density(const Pass &pass, const Factor &factor, uint32_t width, uint32_t node,
                          double cell) {
    switch (form_of(factor.family)) {
    case LeafForm::Indicator: return factor.first + node == uint32_t(cell) ? 0 : log_zero();
    case LeafForm::Probabilities: return log(double(probabilities(pass, factor, width, cell)[node]));
    case LeafForm::Curves: break;
    }
    const Curve &curve = pass.components[factor.first + node].curve;
    const double distance = cell - curve.mean;
    return curve.height + distance * (curve.slope + distance * curve.bend);
}

// A node's log probability of a range. Inlined, this would be repeated for each node of a group.
__device__ __noinline__ double log_mass(const float *weights, const Component *components, double trials,
                                        // cppcheck-suppress passedByValue ; a reference would spill them
                                        Factor factor, uint32_t width, uint32_t node, Range range) {
    const uint32_t own = factor.first + node;
    switch (factor.family) {
    case Family::Indicator:
        return range.low <= own && own <= range.high ? log(range.weight(own)) : log_zero();
    case Family::Categorical: return categorical_mass(weights + own, width, range);
    case Family::Binomial:
    case Family::Poisson:
        return count_mass(factor.family == Family::Binomial, trials, components[own].parameters[0], range);
    case Family::Gaussian:
        return gaussian_mass(components[own].parameters[0], components[own].parameters[1], range);
    }
    return not_a_number();
}

// Of a parametric leaf.
INLINE double variance_of(Family family, const Column &column, const Component &leaf) {
    switch (family) {
    case Family::Binomial: return column.high * leaf.parameters[0] * (1 - leaf.parameters[0]);
    case Family::Poisson: return leaf.parameters[0];
    case Family::Gaussian: return leaf.parameters[1] * leaf.parameters[1];
    case Family::Indicator:
    case Family::Categorical: break;
    }
    return not_a_number();
}

// The member of a parametric family nearest to these moments that has not collapsed onto a point.
INLINE Component match_moments(Family family, const Column &column, double mean, double deviation) {
    switch (family) {
    case Family::Binomial: return binomial_with_mean(column.high, mean);
    case Family::Poisson: return poisson_with_mean(column, mean);
    case Family::Gaussian: return gaussian_with(column, mean, deviation);
    case Family::Indicator:
    case Family::Categorical: break;
    }
    return {};
}
