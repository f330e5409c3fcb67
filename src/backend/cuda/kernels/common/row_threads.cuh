// How several threads share a row, so that a wide block's nodes are not taken one after another.
#pragma once
#include "common/threads.cuh"

// One of the `parts` threads that serve a row. A thread block has such threads for some rows of one tile.
struct RowThread {
    Lane lane;
    uint32_t part, parts;

    // Joins the values of the row's threads, for each of them. The whole thread block must call it.
    template <class T, class Join> INLINE T join_parts(T value, Join join) const {
        __shared__ T values[MAX_ROW_THREADS];
        if (parts == 1) return value;
        const uint32_t rows = blockDim.x / parts, row = threadIdx.x - part * rows;
        values[threadIdx.x] = value;
        __syncthreads();
        for (uint32_t i = 0; i < parts; i++) value = join(value, values[i * rows + row]);
        __syncthreads();
        return value;
    }
};

struct RowTask {
    uint32_t record;
    RowThread thread;
};

// For a launch with a thread block per record and so many rows. Rows vary fastest, to share weights in cache.
INLINE RowTask row_task(const Pass &pass, uint32_t first, uint32_t block, uint32_t rows, uint32_t threads) {
    const uint32_t groups = pass.tiles * (LANES / rows),
                   position = block % groups * rows + threadIdx.x % rows;
    return {first + block / groups,
            {{pass, position / LANES, position % LANES}, threadIdx.x / rows, threads / rows}};
}

INLINE RowTask own_row_task(const Pass &pass, uint32_t first) {
    return row_task(pass, first, blockIdx.x, pass.block_rows, blockDim.x);
}
