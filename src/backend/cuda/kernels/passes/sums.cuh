// Weighted sums with their products fused in: upward, and with transposed weights, downward. A thread block
// computes a tile of rows by nodes.
#pragma once
#include "common/matrix.cuh"
#include "common/store.cuh"
#include "passes/summands.cuh"

template <bool IS_SET> struct Flag {
    static constexpr bool VALUE = IS_SET;
};

// Where a tile lies.
struct TilePlace {
    // Its first row.
    Lane corner;
    uint32_t first_node, nodes;
};

// Adds one summand to a tile, times a factor for each row. find_factors() must set those, and runs while the
// first copies are on their way. Upward, neighbouring weights belong to neighbouring nodes.
template <bool IS_UPWARD, class Tile, class FindFactors>
INLINE void add_summand(Tile &tile, const TilePlace &place, const Summand &summand, const float *row_factors,
                        FindFactors find_factors) {
    using Inputs = Panel<Tile::M, true>;
    using Weights = Panel<Tile::N, IS_UPWARD>;
    const Term term = summand.term;
    const bool is_outer = term.left != NOWHERE && !term.is_pairwise;
    const uint32_t stride = IS_UPWARD ? summand.b_stride : summand.n_stride;
    const bool is_aligned =
        (summand.weights | summand.a_stride | stride | (IS_UPWARD ? place.nodes : term.b_count)) % 4 == 0;

    const auto fetch = [&, a = 0u, b = 0u](auto &stage) mutable {
        const uint32_t depth = term.b_count - b;
        const auto nodes_from = [&](uint32_t block, uint32_t node) {
            return place.corner.at(block + HEADER_SLOTS + node);
        };
        Inputs{stage.right}.template fetch_aligned<Tile>({nodes_from(term.right, b), LANES, depth, LANES});
        if (term.is_pairwise) {
            Inputs{stage.left}.template fetch_aligned<Tile>({nodes_from(term.left, b), LANES, depth, LANES});
        } else if (is_outer && 4 * threadIdx.x < Tile::M) {
            start_copy<4, true>(stage.left + 4 * threadIdx.x, nodes_from(term.left, a) + 4 * threadIdx.x,
                                true);
        }
        const Rectangle weights{place.corner.pass.weights + weight_at(summand, a, b, place.first_node),
                                stride, IS_UPWARD ? depth : place.nodes, IS_UPWARD ? place.nodes : depth};
        if (is_aligned) {
            Weights{stage.second}.template fetch_aligned<Tile>(weights);
        } else {
            Weights{stage.second}.template fetch_unaligned<Tile>(weights);
        }
        b += DEPTH;
        if (b >= term.b_count) a++, b = 0;
    };
    Pipeline pipeline(dynamic_shared<typename Tile::Ring>(), term.a_count * divide_up(term.b_count, DEPTH),
                      fetch);
    find_factors();
    pipeline.run([&](auto &stage) {
        // An outer product's left node is the same for all of a stage's terms.
        float factors[Tile::OWN_M], left[4] = {1, 1, 1, 1};
#pragma unroll
        for (uint32_t i = 0; i < Tile::OWN_M; i += 4) {
            load_quad(row_factors + Tile::m_of(i), factors + i);
            if (is_outer) load_quad(stage.left + Tile::m_of(i), left);
#pragma unroll
            for (uint32_t j = 0; j < 4; j++) factors[i + j] *= left[j];
        }
        const ProductPanels<Inputs> inputs{{stage.left}, {stage.right}, bool(term.is_pairwise)};
        tile.add_stage(inputs, Weights{stage.second}, factors, term.b_count);
    });
}

// Calls use(node, first row, values) for each four rows of a node that the thread holds.
template <class Tile, class Use> INLINE void for_each_result(const Tile &tile, Use use) {
#pragma unroll
    for (uint32_t i = 0; i < Tile::OWN_M; i += 4) {
#pragma unroll
        for (uint32_t j = 0; j < Tile::OWN_N; j++) {
            use(Tile::n_of(j), Tile::m_of(i),
                float4{tile.total[i][j], tile.total[i + 1][j], tile.total[i + 2][j], tile.total[i + 3][j]});
        }
    }
}

// Rescales and stores a tile that has all of a job's nodes. It passes through shared memory, to reach the
// threads of each row.
template <class Tile> INLINE void store_tile(const Tile &tile, RowThread own, const Job job, Scale scale) {
    constexpr uint32_t M = Tile::M, HELD = M * Tile::N / Tile::THREADS;
    // The padding after every 8 nodes spreads the stores over the banks.
    using Results = float[Tile::N / 8][8 * M + 8];
    static_assert(sizeof(Results) <= sizeof(typename Tile::Ring));
    auto &results = reinterpret_cast<Results &>(dynamic_shared<typename Tile::Ring>());
    for_each_result(tile, [&](uint32_t node, uint32_t row, float4 values) {
        store_quad(&results[node / 8][node % 8 * M + row], values);
    });
    __syncthreads();
    store_result<HELD, true>(own, job, scale, [&](Run, float (&values)[HELD]) {
#pragma unroll
        for (uint32_t i = 0; i < HELD; i++)
            values[i] *= results[own.part * (HELD / 8) + i / 8][i % 8 * M + threadIdx.x % M];
    });
}

// If a job has several tiles of nodes, each leaves its raw values in the job's place, for `rescale_sums`.
template <class Tile> INLINE void sums(const Pass &pass, uint32_t first) {
    constexpr uint32_t M = Tile::M, N = Tile::N;
    const RowTask task = row_task(pass, first, blockIdx.x / pass.node_tiles, M, Tile::THREADS);
    const Lane lane = task.thread.lane;
    const Job &job = pass.jobs[task.record];
    const uint32_t first_node = blockIdx.x % pass.node_tiles * N;
    if (first_node >= job.width) return;
    const TilePlace place{{pass, lane.tile, lane.lane / M * M}, first_node, job.width - first_node};

    __shared__ Scale scales[M];
    __shared__ float4 factor_quads[M / 4];
    float *row_factors = reinterpret_cast<float *>(factor_quads);
    Tile tile;
    const auto add = [&](uint32_t index, auto is_upward) {
        const Summand summand = pass.summands[job.first + index];
        add_summand<decltype(is_upward)::VALUE>(tile, place, summand, row_factors, [&] {
            if (threadIdx.x >= M) return;
            if (index == 0) scales[threadIdx.x] = scale_of_sum(lane, job);
            row_factors[threadIdx.x] =
                Operands(lane, summand.term).scale().factor_under(scales[threadIdx.x].exponent);
        });
    };
    // Only upward does a job have several summands.
    if (pass.summands[job.first].n_stride != 1) {
        add(0, Flag<false>{});
    } else {
#pragma unroll 1
        for (uint32_t index = 0; index < job.count; index++) add(index, Flag<true>{});
    }

    // The largest tile does not fit in shared memory, and serves only jobs that are wider than it.
    if constexpr (M * N < 128 * 256) {
        if (pass.node_tiles == 1) return store_tile(tile, task.thread, job, scales[threadIdx.x % M]);
    }
    float *raw = place.corner.at(job.target.place + HEADER_SLOTS + first_node);
    for_each_result(tile, [&](uint32_t node, uint32_t row, float4 values) {
        if (node < place.nodes) store_quad(raw + node * LANES + row, values);
    });
}

SHARING_KERNEL(rescale_sums, MAX_ROW_THREADS, 2) {
    const RowTask task = own_row_task(pass, first);
    const Job job = pass.jobs[task.record];
    const ScaledBlock raw{task.thread.lane.at(job.target.place)};
    store_result<HELD_NODES>(task.thread, job, scale_of_sum(task.thread.lane, job),
                             [&](Run run, float (&values)[HELD_NODES]) { raw.multiply(run, values); });
}

// The name, the function, the arithmetic, the tile, a warp's part of it, and the blocks per multiprocessor.
TILED_KERNEL(maxima_128x32, sums, Max, 128, 32, 32, 32, 3)
TILED_KERNEL(sums_128x16, sums, Fma, 128, 16, 32, 16, 4)
TILED_KERNEL(sums_128x32, sums, Fma, 128, 32, 32, 32, 3)
TILED_KERNEL(sums_split_64x64, sums, Split, 64, 64, 32, 32, 3)
TILED_KERNEL(sums_split_64x128, sums, Split, 64, 128, 32, 64, 2)
TILED_KERNEL(sums_split_32x256, sums, Split, 32, 256, 32, 64, 2)
TILED_KERNEL(sums_fast_128x32, sums, Tf32, 128, 32, 32, 32, 3)
TILED_KERNEL(sums_fast_64x64, sums, Tf32, 64, 64, 32, 32, 4)
TILED_KERNEL(sums_fast_64x128, sums, Tf32, 64, 128, 32, 64, 3)
TILED_KERNEL(sums_fast_32x256, sums, Tf32, 32, 256, 32, 64, 3)
TILED_KERNEL(sums_fast_64x256, sums, Tf32, 64, 256, 32, 64, 2)
TILED_KERNEL(sums_fast_128x256, sums, Tf32, 128, 256, 64, 64, 1)
