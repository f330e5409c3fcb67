// Paths from the root to the leaves: the upward pass's jobs, level by level in reverse.
#pragma once
#include "passes/summands.cuh"

// A block's node on the path, or NOWHERE. It takes the place of the underflow bound, which has been reported.
INLINE uint32_t &chosen(Lane lane, uint32_t place) {
    // cppcheck-suppress invalidPointerCast ; the word is reused, not converted
    return *reinterpret_cast<uint32_t *>(lane.at(place + 1));
}

// The weights on a path, which follow its leaves in the answer, and how many there is room for.
INLINE uint32_t *edges(Lane lane) {
    return reinterpret_cast<uint32_t *>(lane.cell_records<LeafId>() + lane.pass.num_columns);
}
INLINE uint32_t edge_capacity(const Pass &pass) {
    return ((pass.answer_words - 1) * sizeof(double) - pass.num_columns * sizeof(LeafId)) / sizeof(uint32_t);
}

// Takes the nodes that one node of a term multiplies.
INLINE void descend(Lane lane, const Term &term, uint32_t node) {
    chosen(lane, term.right) = node % term.b_count;
    if (term.left != NOWHERE) chosen(lane, term.left) = term.is_pairwise ? node : node / term.b_count;
}

// As in base/random.rs.
INLINE uint64_t scramble(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

INLINE double uniform(Lane lane, uint32_t draw) {
    const Query &query = lane.pass.query;
    const uint64_t row = scramble(query.key ^ (query.first_row + lane.position()));
    return (scramble(row ^ scramble(draw)) >> 11) * power_of_two_f64(-53);
}

KERNEL(start_paths, LANES) {
    const Lane lane = own_lane(pass);
    const uint32_t place = pass.jobs[own_record(pass, first)].target.place;
    const bool starts = place == pass.root && !lane.is_unused() && lane.log_root() > log_zero();
    chosen(lane, place) = starts ? 0 : NOWHERE;
    for (uint32_t i = 0; starts && i < edge_capacity(pass); i++) edges(lane)[i] = NO_EDGE;
}

KERNEL(trace_sums, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const uint32_t node = chosen(lane, job.target.place);
    if (node == NOWHERE) return;
    const bool has_values = pass.query.has_values;
    const auto exponent_at = [&](uint32_t place) {
        return has_values && place != NOWHERE ? __float_as_int(*lane.at(place)) : 0;
    };
    // Calls use(summand, input, mass) for each input that has any.
    const auto visit = [&](auto use) {
        for (uint32_t s = job.first; s < job.first + job.count; s++) {
            const Summand summand = pass.summands[s];
            const Term &term = summand.term;
            const Operands operands(lane, term);
            const int exponent =
                exponent_at(term.left) + exponent_at(term.right) - exponent_at(job.target.place);
            const double factor = power_of_two_f64(min(max(exponent, -PATH_RANGE), PATH_RANGE));
            for (uint32_t a = 0; a < term.a_count; a++) {
                const double outer = has_values ? factor * operands.outer(a) : 1;
                for (uint32_t b = 0; b < term.b_count; b++) {
                    const float weight = __ldg(pass.weights + weight_at(summand, a, b, node));
                    const double mass = outer * (has_values ? weight * operands.inner(b) : weight);
                    if (mass > 0) use(s, a * term.b_count + b, mass);
                }
            }
        }
    };

    uint32_t summand = job.first, input = 0;
    double rest = 0;
    if (pass.query.maximises) {
        visit([&](uint32_t s, uint32_t i, double mass) {
            if (mass > rest) summand = s, input = i, rest = mass;
        });
    } else {
        visit([&](uint32_t, uint32_t, double mass) { rest += mass; });
        rest *= uniform(lane, own_record(pass, first));
        visit([&](uint32_t s, uint32_t i, double mass) {
            if (rest >= 0) summand = s, input = i, rest -= mass;
        });
    }
    descend(lane, pass.summands[summand].term, input);
    if (edge_capacity(pass) > 0) {
        const uint32_t listed = atomicAdd(&pass.statuses[lane.position()].edges, 1u);
        edges(lane)[listed] = pass.summands[summand].weights + input * job.width + node;
    }
}

KERNEL(trace_parts, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const uint32_t node = chosen(lane, job.target.place);
    for (uint32_t i = 0; i < job.count && node != NOWHERE; i++) {
        const Part part = pass.parts[job.first + i];
        const uint32_t own = node - part.to.first;
        if (own < part.term.a_count * part.term.b_count) descend(lane, part.term, own);
    }
}

KERNEL(trace_leaves, LANES) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const uint32_t node = chosen(lane, job.target.place);
    for (uint32_t i = 0; i < job.count && node != NOWHERE; i++) {
        const Factor factor = pass.factors[job.first + i];
        lane.cell_records<LeafId>()[factor.column] = {factor.block, node};
    }
}
