// Small arithmetic, and how a thread finds its work.
#pragma once
#include "common/platform.cuh"
#include "common/records.cuh"

constexpr double LN_2 = 0.6931471805599453;
constexpr double LOG2_E = 1.4426950408889634;

INLINE double not_a_number() {
    return __longlong_as_double(0x7ff8000000000000LL);
}
INLINE double log_zero() {
    return -__longlong_as_double(0x7ff0000000000000LL);
}

// 2^exponent, which is zero below the normal range and saturates above it.
INLINE float power_of_two(int exponent) {
    return __int_as_float(min(max(exponent + 127, 0), 254) << 23);
}

// The same in f64, but infinite above the normal range.
INLINE double power_of_two_f64(int exponent) {
    return __longlong_as_double(int64_t(min(max(exponent + 1023, 0), 2047)) << 52);
}

// total + a * b, or with MAX the greater of the two.
template <bool MAX> INLINE float join(float total, float a, float b) {
    return MAX ? fmaxf(total, a * b) : fmaf(a, b, total);
}

// floor(log2 x) for a normal number; -127 below that.
INLINE int exponent_of(float x) {
    return (__float_as_int(x) >> 23) - 127;
}

INLINE double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

INLINE uint32_t divide_up(uint32_t count, uint32_t size) {
    return (count + size - 1) / size;
}

// Four aligned floats in one access.
INLINE void load_quad(const float *from, float *to) {
    const float4 four = *reinterpret_cast<const float4 *>(from);
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
}
INLINE void store_quad(float *to, float4 four) {
    *reinterpret_cast<float4 *>(to) = four;
}

template <class T> INLINE T warp_sum(T value) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// One row of the chunk.
struct Lane {
    const Pass &pass;
    uint32_t tile, lane;

    INLINE uint32_t position() const { return tile * LANES + lane; }
    INLINE bool is_unused() const { return position() >= pass.rows; }
    // The row's answer, as backend/answer.rs lays it out. It starts with the log of the root's value.
    INLINE double *answer() const { return pass.results + uint64_t(position()) * pass.answer_words; }
    INLINE double log_root() const { return answer()[0]; }
    template <class Record> INLINE Record *cell_records() const {
        return reinterpret_cast<Record *>(answer() + 1);
    }
    INLINE float *at(uint32_t place) const {
        return pass.blocks + (uint64_t(tile) * pass.slots + place) * LANES + lane;
    }
    INLINE double &cell(uint32_t column) const {
        return pass.cells[(uint64_t(tile) * pass.num_columns + column) * LANES + lane];
    }
};

// Most launches have a thread block per record and tile. Tiles vary fastest, to share weights in cache.
INLINE uint32_t own_record(const Pass &pass, uint32_t first) {
    return first + blockIdx.x / pass.tiles;
}
INLINE Lane own_lane(const Pass &pass) {
    return {pass, blockIdx.x % pass.tiles, threadIdx.x};
}

// Calls use(i, load(i)) for each i < count. Loads are made in groups, so that their latencies overlap
// even where `use` writes to the memory that they read.
template <class Load, class Use> INLINE void for_each_loaded(uint32_t count, Load load, Use use) {
    constexpr uint32_t GROUP = 8;
    uint32_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        decltype(load(0)) values[GROUP];
#pragma unroll
        for (uint32_t j = 0; j < GROUP; j++) values[j] = load(i + j);
#pragma unroll
        for (uint32_t j = 0; j < GROUP; j++) use(i + j, values[j]);
    }
    for (; i < count; i++) use(i, load(i));
}
