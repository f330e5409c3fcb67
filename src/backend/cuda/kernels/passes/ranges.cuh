// Leaf values for ranges, whose layout is that of leaf/range.rs.
#pragma once
#include "passes/leaves.cuh"

INLINE Range range_in(const Pass &pass, const double *row, uint32_t column) {
    const auto part = [&](uint32_t index) { return row[index * pass.num_columns + column]; };
    const uint64_t *starts = pass.query.weight_starts;
    const bool has_ends = pass.query.has_end_weights,
               has_weights = starts && starts[column] < starts[column + 1];
    return {part(0), part(1), has_ends ? part(2) : 1, has_ends ? part(3) : 1,
            has_weights ? row + starts[column] : nullptr};
}

KERNEL(range_leaves, MAX_ROW_THREADS) {
    const RowTask task = own_row_task(pass, first);
    const Lane lane = task.thread.lane;
    const Job job = pass.jobs[task.record];
    const double *row = static_cast<const double *>(pass.table) + lane.position() * pass.query.range_len;
    store_exp(task.thread, ScaledBlock{lane.at(job.target.place)}, job.width, 0,
              [&](uint32_t start, double (&logs)[LEAF_GROUP]) {
                  for (uint32_t f = 0; f < job.count && !lane.is_unused(); f++) {
                      const Factor factor = pass.factors[job.first + f];
                      const Range range = range_in(pass, row, factor.column);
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
