// Weighted sums with their products fused in: upward, and with transposed weights, downward.
#pragma once
#include "common/matrix.cuh"
#include "common/scaled.cuh"

// Terms summed in one run.
constexpr uint32_t RUN = 128;

// A node's weights add up to at most the job's fan-in, so the greatest underflow bound bounds the mixture's.
INLINE Scale scale_of_sum(Lane lane, const Job &job) {
    const auto greater = [](float a, float b) { return fmaxf(a, b); };
    return common_scale(lane, lane.pass.summands + job.first, job.count, greater);
}

INLINE uint32_t weight_at(const Summand &summand, uint32_t a, uint32_t b, uint32_t node) {
    return summand.weights + a * summand.a_stride + b * summand.b_stride + node * summand.n_stride;
}

// Sums too narrow to fill a tile, such as the root and those of node-level circuits.
template <bool MAX> INLINE void narrow_sums(const Pass &pass, uint32_t first) {
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Scale scale = scale_of_sum(lane, job);
    float total[NARROW] = {};
    for (uint32_t s = 0; s < job.count; s++) {
        const Summand summand = pass.summands[job.first + s];
        const Operands operands(lane, summand.term);
        const float factor = operands.scale().factor_under(scale.exponent);
        for (uint32_t a = 0; a < summand.term.a_count; a++) {
            const float outer = factor * operands.outer(a);
            for (uint32_t start = 0; start < summand.term.b_count; start += RUN) {
                float run[NARROW] = {};
                const auto input = [&](uint32_t i) { return outer * operands.inner(start + i); };
                for_each_loaded(min(RUN, summand.term.b_count - start), input, [&](uint32_t i, float value) {
#pragma unroll
                    for (uint32_t n = 0; n < NARROW; n++) {
                        const float *weight = pass.weights + weight_at(summand, a, start + i, n);
                        if (n < job.width) run[n] = join<MAX>(run[n], value, __ldg(weight));
                    }
                });
#pragma unroll
                for (uint32_t n = 0; n < NARROW; n++) total[n] = join<MAX>(total[n], run[n], 1);
            }
        }
    }
    __shared__ float raw[NARROW][LANES];
#pragma unroll
    for (uint32_t n = 0; n < NARROW; n++) raw[n][threadIdx.x] = total[n];
    store_result(lane, job, scale, &raw[0][threadIdx.x], LANES);
}

// Adds one summand to a tile of rows by nodes, from `first_node` on.
template <class Tile>
INLINE void add_summand(Lane lane, const Summand &summand, int exponent, uint32_t first_node, uint32_t width,
                        Tile &tile, Staging<LANES, Tile::N> &staged) {
    constexpr uint32_t N = Tile::N, OWN_WEIGHTS = DEPTH * N / LANES;
    const Operands operands(lane, summand.term);
    const float factor = operands.scale().factor_under(exponent);
    // Neighbouring threads read neighbouring weights, whichever way those lie.
    const bool is_by_node = summand.n_stride == 1;
    const auto k_of = [=](uint32_t i) {
        return is_by_node ? (i * LANES + threadIdx.x) / N : threadIdx.x % DEPTH;
    };
    const auto n_of = [=](uint32_t i) {
        return is_by_node ? threadIdx.x % N : (i * LANES + threadIdx.x) / DEPTH;
    };

    // An outer product's runs are as long as its right side, which makes them about as many.
    const uint32_t run_stages =
        (summand.term.a_count > 1 ? min(max(summand.term.b_count, 2 * DEPTH), RUN) : RUN) / DEPTH;
    uint32_t stages = 0;
    for (uint32_t start = 0; start < summand.term.b_count; start += DEPTH) {
        const uint32_t depth = min(DEPTH, summand.term.b_count - start);
        // These stay in registers for all of an outer product's left nodes.
        float inner[DEPTH];
#pragma unroll
        for (uint32_t k = 0; k < DEPTH; k++) inner[k] = k < depth ? operands.inner(start + k) : 0;

        for (uint32_t a = 0; a < summand.term.a_count; a++) {
            const float outer = factor * operands.outer(a);
            float weights[OWN_WEIGHTS];
#pragma unroll
            for (uint32_t i = 0; i < OWN_WEIGHTS; i++) {
                const uint32_t node = first_node + n_of(i);
                const bool exists = k_of(i) < depth && node < width;
                weights[i] =
                    exists ? __ldg(lane.pass.weights + weight_at(summand, a, start + k_of(i), node)) : 0;
            }
            __syncthreads();
#pragma unroll
            for (uint32_t k = 0; k < DEPTH; k++)
                staged.operands.a[k][threadIdx.x] = Tile::operand(outer * inner[k]);
#pragma unroll
            for (uint32_t i = 0; i < OWN_WEIGHTS; i++)
                staged.operands.b[k_of(i)][n_of(i)] = Tile::operand(weights[i]);
            __syncthreads();
            tile.multiply(staged, depth);
            if (++stages == run_stages) tile.end_run(), stages = 0;
        }
    }
    tile.end_run();
}

// A block wider than the tile gathers its raw nodes in its own place, and is rescaled there.
template <class Tile> INLINE void sums(const Pass &pass, uint32_t first) {
    __shared__ Staging<LANES, Tile::N> staged;
    const Lane lane = own_lane(pass);
    const Job job = pass.jobs[own_record(pass, first)];
    const Scale scale = scale_of_sum(lane, job);
    const ScaledBlock own{lane.at(job.target.place)};
    const bool fits = job.width <= Tile::N;
    for (uint32_t first_node = 0; first_node < job.width; first_node += Tile::N) {
        Tile tile;
        for (uint32_t s = 0; s < job.count; s++) {
            const Summand summand = pass.summands[job.first + s];
            add_summand(lane, summand, scale.exponent, first_node, job.width, tile, staged);
        }
        write_results(tile, staged);
        if (fits) break;
        const uint32_t nodes = min(Tile::N, job.width - first_node);
        for (uint32_t n = 0; n < nodes; n++) own[first_node + n] = staged.results[n][threadIdx.x];
    }
    const uint32_t stride = fits ? sizeof staged.results[0] / sizeof(float) : LANES;
    store_result(lane, job, scale, fits ? &staged.results[0][threadIdx.x] : &own[0], stride);
}

KERNEL(sums_narrow, LANES) {
    narrow_sums<false>(pass, first);
}
KERNEL(sums_16, LANES) {
    sums<FullTile<LANES, 16>>(pass, first);
}
KERNEL(sums_32, LANES) {
    sums<FullTile<LANES, 32>>(pass, first);
}
KERNEL(sums_64, LANES) {
    sums<FullTile<LANES, 64>>(pass, first);
}
KERNEL(sums_tensor_16, LANES) {
    sums<TensorTile<LANES, 16>>(pass, first);
}
KERNEL(sums_tensor_32, LANES) {
    sums<TensorTile<LANES, 32>>(pass, first);
}
KERNEL(sums_tensor_64, LANES) {
    sums<TensorTile<LANES, 64>>(pass, first);
}
KERNEL(maxima_narrow, LANES) {
    narrow_sums<true>(pass, first);
}
KERNEL(maxima_32, LANES) {
    sums<FullTile<LANES, 32, true>>(pass, first);
}
