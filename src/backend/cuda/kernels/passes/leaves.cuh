// Leaf values.
#pragma once
#include "common/families.cuh"
#include "common/store.cuh"

// Nodes whose logs a thread holds at a time.
constexpr uint32_t LEAF_GROUP = 8;

// Sets a run of ones to a look-up's values at an observed cell.
INLINE void look_up(const Pass &pass, const Factor &factor, uint32_t width, double cell, Run run,
                    float (&values)[HELD_NODES]) {
    switch (form_of(factor.family)) {
    case LeafForm::Indicator:
#pragma unroll
        for (uint32_t i = 0; i < HELD_NODES; i++) values[i] = factor.first + run.first + i == uint32_t(cell);
        return;
    case LeafForm::Probabilities: break;
    case LeafForm::Curves: return; // No look-up.
    }
    const float *own = probabilities(pass, factor, width, cell) + run.first;
    // Each row reads probabilities of its own, so only wide loads use whole sectors.
    if ((factor.first | width) % 4 == 0) {
#pragma unroll
        for (uint32_t i = 0; i < HELD_NODES; i += 4) {
            if (i < run.count) load_quad(own + i, values + i);
        }
    } else {
#pragma unroll
        for (uint32_t i = 0; i < HELD_NODES; i++) {
            if (i < run.count) values[i] = own[i];
        }
    }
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
template <class Add>
INLINE void store_exp(RowThread own, ScaledBlock out, uint32_t width, double base, Add add) {
    const auto visit = [&](auto use) {
        for (uint32_t start = own.part * LEAF_GROUP; start < width; start += own.parts * LEAF_GROUP) {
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
    most = own.join_parts(most, [](double a, double b) { return fmax(a, b); });

    // The exponent is taken out in f64, so f32 sees only what is left.
    const double whole = floor(fmax((most + base) * LOG2_E, double(MIN_EXPONENT + MANTISSA_LOG2)));
    bool has_flushed = false;
    visit([&](uint32_t node, double log) {
        const float rest = float((log + base) * LOG2_E - whole);
        has_flushed |= rest < -MANTISSA_LOG2 && log > log_zero();
        out[node] = rest < -MANTISSA_LOG2 ? 0 : exp2f(rest) * power_of_two(MANTISSA_LOG2);
    });
    has_flushed = own.join_parts(has_flushed, [](bool a, bool b) { return a || b; });
    if (own.part == 0) out.set({int(whole) - MANTISSA_LOG2, float(has_flushed)});
}

// The element-wise product of leaf blocks, made in f64 log space; of none, it is all ones.
SHARING_KERNEL(leaves, MAX_ROW_THREADS, 3) {
    const RowTask task = own_row_task(pass, first);
    const Lane lane = task.thread.lane;
    const Job job = pass.jobs[task.record];
    const Factor *factors = pass.factors + job.first;
    const ScaledBlock out{lane.at(job.target.place)};
    // A single look-up needs no trip through log space.
    if (job.count == 1 && is_lookup(factors[0].family) && !pass.query.has_modes) {
        const Factor factor = factors[0];
        const double cell = lane.cell(factor.column);
        return store<HELD_NODES>(task.thread, out, {0, 0}, job.width,
                                 [&](Run run, float (&values)[HELD_NODES]) {
                                     if (!isnan(cell)) look_up(pass, factor, job.width, cell, run, values);
                                 });
    }

    double base = 0;
    for (uint32_t f = 0; f < job.count; f++) base += base_of(lane, factors[f]);
    store_exp(task.thread, out, job.width, base, [&](uint32_t start, double (&logs)[LEAF_GROUP]) {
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
