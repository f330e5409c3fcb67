// Steps without weights: stored products, concatenations, their gradients, and sums of gradients.
#pragma once
#include "common/store.cuh"

INLINE uint32_t node_at(Walk walk, uint32_t a, uint32_t b) {
    return walk.first + a * walk.a_stride + b * walk.b_stride;
}

// Which of some turns a thread takes: `first`, and every `step` after it.
struct Turns {
    uint32_t first, step;
};

// Adds a part, times a factor, to `out`. The blocks are anything that a node indexes. Threads take turns over
// b, which the host lets walk distinct nodes of `out`, and each node of `out` has the same b in every part.
template <class Nodes>
INLINE void add_part(const Part &part, Nodes left, Nodes right, float factor, Nodes out, Turns own) {
    const uint32_t count = (part.term.b_count + own.step - 1 - own.first) / own.step;
    for (uint32_t a = 0; a < part.term.a_count; a++) {
        const auto node = [&](Walk walk, uint32_t i) { return node_at(walk, a, own.first + i * own.step); };
        const auto sum = [&](uint32_t i) {
            const float scale = part.term.left == NOWHERE ? factor : factor * left[node(part.from_left, i)];
            const float product = scale * right[node(part.from_right, i)];
            return out[node(part.to, i)] + product;
        };
        for_each_loaded(count, sum, [&](uint32_t i, float value) { out[node(part.to, i)] = value; });
    }
}

// Calls add() between clearing `out` and reading it. The whole thread block must call it.
template <class Nodes, class Add> INLINE void add_up(Nodes out, uint32_t width, Turns own, Add add) {
    for (uint32_t node = own.first; node < width; node += own.step) out[node] = 0;
    __syncthreads();
    add();
    __syncthreads();
}

// Whether the result's node b is the product of each operand's node b.
INLINE bool is_nodewise(const Job &job, const Part &part) {
    return job.count == 1 && part.term.a_count == 1 && part.from_left.b_stride == 1 &&
           part.from_right.b_stride == 1 && part.from_right.first == 0;
}

SHARING_KERNEL(parts, MAX_ROW_THREADS, 2) {
    const RowTask task = own_row_task(pass, first);
    const Lane lane = task.thread.lane;
    const Job job = pass.jobs[task.record];
    const Part *items = pass.parts + job.first;
    const Scale scale = common_scale(
        lane, items, job.count, [](float total, float underflow_bound) { return total + underflow_bound; });
    const ScaledBlock out{lane.at(job.target.place)};
    Term raw{NOWHERE, job.target.place};
    if (job.count > 0 && is_nodewise(job, items[0])) {
        raw = items[0].term;
    } else {
        const Turns own{task.thread.part, task.thread.parts};
        add_up(out, job.width, own, [&] {
            for (uint32_t i = 0; i < job.count; i++) {
                const Part part = items[i];
                const Operands operands(lane, part.term);
                add_part(part, operands.left, operands.right, operands.scale().factor_under(scale.exponent),
                         out, own);
            }
        });
    }
    const Operands operands(lane, raw);
    store<HELD_NODES>(task.thread, out, scale_of_result(pass, job, scale), job.width,
                      [&](Run run, float (&values)[HELD_NODES]) {
                          if (operands.has_left) operands.left.multiply(run, values);
                          operands.right.multiply(run, values);
                      });
}
