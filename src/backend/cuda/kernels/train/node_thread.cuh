// How an update's threads share up to WARP nodes: they lie across the nodes, and then down their inputs.
#pragma once
#include "common/threads.cuh"

struct NodeThread {
    // `span` threads take one input side by side.
    uint32_t span = 1, node;
    // How many of the node's inputs this thread takes.
    uint32_t inputs;
    uint32_t first_edge, width;

    INLINE explicit NodeThread(const UpdateJob &job) : width(job.width) {
        while (span < min(WARP, job.width - job.first_node)) span *= 2;
        node = job.first_node + threadIdx.x % span;
        inputs = node < job.width && input(0) < job.inputs
                     ? divide_up(job.inputs - input(0), UPDATE_THREADS / span)
                     : 0;
        first_edge = job.parameters.first + node;
    }

    INLINE uint32_t input(uint32_t i) const { return threadIdx.x / span + i * (UPDATE_THREADS / span); }
    INLINE uint32_t edge(uint32_t i) const { return first_edge + input(i) * width; }

    // Replaces three numbers by their sums over the node's threads. The whole thread block must call it.
    INLINE void sum_over_node(double &a, double &b, double &c) const {
        __shared__ double parts[3][UPDATE_THREADS];
        parts[0][threadIdx.x] = a, parts[1][threadIdx.x] = b, parts[2][threadIdx.x] = c;
        __syncthreads();
        a = b = c = 0;
        for (uint32_t i = threadIdx.x % span; i < UPDATE_THREADS; i += span)
            a += parts[0][i], b += parts[1][i], c += parts[2][i];
        __syncthreads();
    }
};
