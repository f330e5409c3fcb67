// Leaf values.
#pragma once
#include "common/families.cuh"
#include "common/scaled.cuh"

// Nodes whose logs a thread holds at a time.
constexpr uint32_t LEAF_GROUP = 8;

// A single look-up needs no trip through log space.
INLINE void store_lookup(Lane lane, const Factor &factor, uint32_t width, ScaledBlock out) {
    const double cell = lane.cell(factor.column);
    if (isnan(cell)) return store(out, {0, 0}, width, [](uint32_t) { return 1.0f; });
    switch (form_of(factor.family)) {
    case LeafForm::Indicator:
        return store(out, {0, 0}, width,
                     [&](uint32_t node) { return float(factor.first + node == uint32_t(cell)); });
    case LeafForm::Probabilities: break;
    case LeafForm::Curves: return; // No look-up.
    }
    const float *own = probabilities(lane.pass, factor, width, cell);
    if ((factor.first | width) % 4 != 0) {
        return store(out, {0, 0}, width, [=](uint32_t node) { return __ldg(own + node); });
    }
    // Each thread reads probabilities of its own, so only wide loads use whole sectors.
    store(out, {0, 0}, [=](auto use) {
#pragma unroll 4
        for (uint32_t node = 0; node < width; node += 4) {
            const float4 four = __ldg(reinterpret_cast<const float4 *>(own + node));
            use(node, four.x), use(node + 1, four.y), use(node + 2, four.z), use(node + 3, four.w);
        }
    });
}

// Adds a leaf block's log values at a cell, less their base, for a group of nodes.
INLINE void add_logs(const Pass &pass, const Factor &factor, uint32_t width, double cell, uint32_t start,
                     double (&logs)[LEAF_GROUP]) {
#pragma unroll
    for (uint32_t i = 0; i < LEAF_GROUP; i++)
        logs[i] += log_density(pass, factor, width, min(start + i, width - 1), cell);
}

INLINE double base_of(Lane lane, const Factor &factor) {
    const double cell = lane.cell(factor.column);
    return isnan(cell) ? 0 : log_base(factor.family, lane.pass.columns[factor.column], cell);
}

// Stores exp(logs + base), where add(start, logs) adds to a group of nodes' logs.
template <class Add> INLINE void store_exp(ScaledBlock out, uint32_t width, double base, Add add) {
    const auto visit = [&](auto use) {
        for (uint32_t start = 0; start < width; start += LEAF_GROUP) {
            double logs[LEAF_GROUP] = {};
            add(start, logs);
#pragma unroll
            for (uint32_t i = 0; i < LEAF_GROUP; i++) {
                if (start + i < width) use(start + i, logs[i]);
            }
        }
    };
    double most = log_zero();
    visit([&](uint32_t, double log) { most = fmax(most, log); });

    // The exponent is taken out in f64, so f32 sees only what is left.
    const double whole = floor(fmax((most + base) * LOG2_E, double(MIN_EXPONENT + MANTISSA_LOG2)));
    bool has_flushed = false;
    visit([&](uint32_t node, double log) {
        const float rest = float((log + base) * LOG2_E - whole);
        has_flushed |= rest < -MANTISSA_LOG2 && log > log_zero();
        out[node] = rest < -MANTISSA_LOG2 ? 0 : exp2f(rest) * power_of_two(MANTISSA_LOG2);
    });
    out.set({int(whole) - MANTISSA_LOG2, float(has_flushed)});
}

// The element-wise product of leaf blocks, made in f64 log space; of none, it is all ones.
KERNEL(leaves, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Factor *factors = pass.factors + job.first;
    const ScaledBlock out{lane.at(job.target.place)};
    if (job.count == 1 && is_lookup(factors[0].family) && !pass.query.has_modes)
        return store_lookup(lane, factors[0], job.width, out);

    double base = 0;
    for (uint32_t f = 0; f < job.count; f++) base += base_of(lane, factors[f]);
    store_exp(out, job.width, base, [&](uint32_t start, double (&logs)[LEAF_GROUP]) {
        for (uint32_t f = 0; f < job.count; f++) {
            const double cell = lane.cell(factors[f].column);
            if (!isnan(cell)) {
                add_logs(pass, factors[f], job.width, cell, start, logs);
            } else if (pass.query.has_modes) {
                const LeafSummary *summaries = pass.query.summaries + factors[f].first_leaf;
#pragma unroll
                for (uint32_t i = 0; i < LEAF_GROUP; i++)
                    logs[i] += summaries[min(start + i, job.width - 1)].log_mode_density;
            }
        }
    });
}
