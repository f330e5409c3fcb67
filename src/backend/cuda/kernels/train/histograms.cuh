// Smoothing histogram leaves after an update, by the rule of optim/histogram.rs.
#pragma once
#include "train/node_thread.cuh"

// For a node that had this flow, and took this step. The whole thread block must call it.
INLINE void smooth_histogram(const Pass &pass, const UpdateJob &job, const NodeThread &own, double step,
                             double flow) {
    const auto for_each_code = [&](auto use) {
        for (uint32_t i = 0; i < own.inputs; i++)
            use(own.input(i), pass.bell[job.first_bell + own.input(i)], pass.weights[own.edge(i)]);
    };
    double mass = 0, first = 0, second = 0;
    for_each_code([&](uint32_t, const BellPoint &point, double weight) {
        if (point.width == 0) return;
        mass += weight, first += weight * point.score;
        second += weight * (point.score * point.score + point.variance);
    });
    own.sum_over_node(mass, first, second);
    const double total = fmax(mass, double(MIN_TRAINED_WEIGHT));
    const float mean = first / total;
    const float bend = -0.5f / fmaxf(second / total - double(mean) * mean, MIN_BELL_VARIANCE);
    const auto curve = [&](const BellPoint &point) {
        return point.width * expf(bend * (point.score - mean) * (point.score - mean));
    };

    double area = 0, unused = 0, also_unused = 0;
    for_each_code([&](uint32_t, const BellPoint &point, float) { area += curve(point); });
    own.sum_over_node(area, unused, also_unused);
    const bool has_curve = flow > 0 && area > MIN_BELL_MASS && mass > MIN_BELL_MASS;
    const double pull = step * pass.update.bell_weight, pseudocount = pass.update.pseudocount;
    const double to_bell = has_curve ? pull / (flow + pull) : 0,
                 curve_factor = has_curve ? to_bell * mass / area : 0;
    const double to_marginal = flow > 0 ? step * pseudocount / (flow + pseudocount) : 0;

    double sum = 0;
    for_each_code([&](uint32_t code, const BellPoint &point, float &weight) {
        const double shrunk = point.width > 0 ? weight * (1 - to_bell) + curve(point) * curve_factor : weight;
        const float least =
            fmaxf(code == 0 || code == job.inputs - 1 ? point.marginal : 0, MIN_TRAINED_WEIGHT);
        weight = weight > 0 ? fmaxf(shrunk * (1 - to_marginal) + point.marginal * to_marginal, least) : 0;
        sum += weight;
    });
    own.sum_over_node(sum, unused, also_unused);
    for_each_code([&](uint32_t, const BellPoint &, float &weight) { weight /= sum; });
}
