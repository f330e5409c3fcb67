// Leaf values for ranges, whose layout and mathematics are those of leaf/range.rs and the families' files.
#pragma once
#include "leaves.cuh"

struct Range {
    double low, high;
    // One for each value of the variable, or null.
    const double *weights;

    INLINE double weight(uint32_t value) const { return weights ? weights[value] : 1; }
};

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
        const double mass = (range.high - range.low) * (MASS_SCALE / deviation) * series;
        return log(mass) - 0.5 * middle * middle - (LOG_NORMALIZER + LOG_MASS_SCALE);
    }
    const double near_tail = scaled_tail(fabs(near)), far_tail = scaled_tail(far) * exp(-length * middle);
    return near < 0 ? log1p(-exp(height) * (near_tail + far_tail)) : height + log(near_tail - far_tail);
}

// `parameter` is a binomial's success probability or a Poisson's rate.
INLINE double count_mass(uint32_t family, double trials, double parameter, const Range &range) {
    const bool is_binomial = family == BINOMIAL;
    const auto log_at = [=](double count) {
        const auto log_power = [](double p, double n) { return n == 0 ? 0 : n * log(p); };
        const double rest = is_binomial ? log_power(1 - parameter, trials - count) : -parameter;
        return log_power(parameter, count) + rest + log_base(family, trials, count);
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

// Inlined, this would be repeated for each node of a group.
__device__ __noinline__ double log_mass(const float *weights, const Component *components, double trials,
                                        // cppcheck-suppress passedByValue ; a reference would spill them
                                        Factor factor, uint32_t width, uint32_t node, Range range) {
    if (factor.family == INDICATOR) {
        const uint32_t value = factor.first + node;
        return range.low <= value && value <= range.high ? log(range.weight(value)) : log_zero();
    }
    if (factor.family == CATEGORICAL) {
        double mass = 0;
        for (uint32_t value = range.low; value <= range.high; value++)
            mass += range.weight(value) * MASS_SCALE * weights[factor.first + value * width + node];
        // cppcheck-suppress invalidFunctionArg ; no mass is meant to give -inf
        return log(mass) - LOG_MASS_SCALE;
    }
    const double *parameters = components[factor.first + node].parameters;
    return factor.family == GAUSSIAN ? gaussian_mass(parameters[0], parameters[1], range)
                                     : count_mass(factor.family, trials, parameters[0], range);
}

KERNEL(range_leaves, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const double *row = static_cast<const double *>(pass.table) + lane.position() * pass.query.range_len;
    store_exp(Block{lane.at(job.target.place)}, job.width, 0,
              [&](uint32_t start, double (&logs)[LEAF_GROUP]) {
                  for (uint32_t f = 0; f < job.count && !lane.is_spare(); f++) {
                      const Factor factor = pass.factors[job.first + f];
                      const uint64_t *starts = pass.query.weight_starts;
                      const Range range{row[factor.column], row[pass.num_columns + factor.column],
                                        starts ? row + starts[factor.column] : nullptr};
                      if (isnan(range.low)) continue;
                      const double trials = pass.columns[factor.column].high;
#pragma unroll
                      for (uint32_t i = 0; i < LEAF_GROUP; i++) {
                          if (start + i < job.width)
                              logs[i] += log_mass(pass.weights, pass.components, trials, factor, job.width,
                                                  start + i, range);
                      }
                  }
              });
}
