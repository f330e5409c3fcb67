// Generated from records.rs and the other Rust files that document it, by scripts/header; do not edit.

#pragma once

#include "common/platform.cuh"

constexpr static const uint32_t LANES = 128;

constexpr static const uint32_t STAGES = 3;

constexpr static const uint32_t HELD_NODES = 32;

constexpr static const uint32_t MAX_ROW_THREADS = 256;

constexpr static const uint32_t UPDATE_THREADS = 256;

constexpr static const uint32_t LOADED_COLUMNS = 8;

constexpr static const uint32_t NARROW = 4;

constexpr static const uint32_t WARP = 32;

constexpr static const uint32_t NOWHERE = 4294967295;

constexpr static const uint32_t NO_EDGE = 4294967295;

constexpr static const int32_t MANTISSA_LOG2 = 50;

constexpr static const int32_t MIN_EXPONENT = -(1 << 28);

constexpr static const float NEGLIGIBLE_RATIO = (float)(1 << 23);

constexpr static const float TRUSTED_RATIO = (float)(1 << 17);

constexpr static const int32_t FLOW_SHIFT = 72;

constexpr static const int32_t MAX_FLOW_FACTOR_LOG2 = 36;

constexpr static const int32_t MAX_FLOW_UNDERFLOW_LOG2 = -20;

constexpr static const double MIN_LOG = -1e9;

constexpr static const int32_t PATH_RANGE = 800;

constexpr static const uintptr_t RUN_INPUTS = 128;

constexpr static const uint32_t DEPTH = 16;

constexpr static const uint32_t WIDEST_ON_FP32_UNITS = 32;

constexpr static const double MIN_RATE = 1e-12;

constexpr static const double NEGLIGIBLE_TERM = 1e-17;

constexpr static const double MIN_DEVIATION = 1e-75;

constexpr static const double LOG_NORMALIZER = 0.9189385332046727;

constexpr static const double FARTHEST = 1e150;

constexpr static const double SHORT_RANGE = 1e-2;

constexpr static const double MASS_SCALE = 2.5822498780869086e120;

constexpr static const double LOG_MASS_SCALE = 277.25887222397813;

constexpr static const float MIN_TRAINED_WEIGHT = 1e-30;

constexpr static const float MIN_BELL_VARIANCE = 1e-5;

constexpr static const float MIN_BELL_MASS = 1e-15;

constexpr static const uintptr_t HEADER_SLOTS = 2;

enum class Family : uint32_t {
    Indicator = 0,
    Categorical,
    Binomial,
    Poisson,
    Gaussian,
};

enum class CellType : uint32_t {
    F32,
    F64,
    U8,
    I32,
    I64,
};

struct Column {
    double low;
    double high;
    uint64_t is_whole;
    double mean;
    double deviation;
    double least_deviation;
    double local_variance_fraction;
};

struct Curve {
    double mean;
    double height;
    double slope;
    double bend;
};

struct Component {
    double parameters[2];
    Curve curve;
};

struct Target {
    uint32_t place;
    uint32_t times;
};

struct Job {
    uint32_t first;
    uint32_t count;
    uint32_t width;
    uint32_t fan_in;
    uint32_t passes_down;
    Target target;
    Target other_target;
};

struct Term {
    uint32_t left;
    uint32_t right;
    uint32_t is_pairwise;
    uint32_t a_count;
    uint32_t b_count;
};

struct Summand {
    Term term;
    uint32_t weights;
    uint32_t a_stride;
    uint32_t b_stride;
    uint32_t n_stride;
};

struct Walk {
    uint32_t first;
    uint32_t a_stride;
    uint32_t b_stride;
};

struct Part {
    Term term;
    Walk from_left;
    Walk from_right;
    Walk to;
};

struct Factor {
    uint32_t column;
    Family family;
    uint32_t first;
    uint32_t block;
    uint32_t first_leaf;
};

struct Output {
    uint32_t place;
    uint32_t width;
    uint32_t first;
};

struct Patch {
    Term term;
    uint32_t gradient;
    uint32_t flow_factor;
    uint32_t width;
    Factor parameters;
    uint32_t first_input;
    uint32_t first_node;
};

struct UpdateJob {
    Factor parameters;
    uint32_t inputs;
    uint32_t width;
    uint32_t first_node;
    uint32_t first_reader;
    uint32_t readers;
    uint32_t first_bell;
};

struct BellPoint {
    float marginal;
    float score;
    float variance;
    float width;
};

struct RowRef {
    uint32_t row;
    float weight;
};

struct RowStatus {
    uint32_t is_invalid;
    uint32_t has_untrusted_flows;
    float gain;
    int32_t exponent;
    uint32_t edges;
    float flow_underflow_bound;
};

struct Moments {
    double flow;
    double first;
    double second;
};

struct Update {
    double step;
    double pseudocount;
    double sparsity;
    double rows;
    double bell_weight;
    bool blends_moments;
    bool needs_marginal_flows;
    bool is_pseudocount_chosen;
};

struct LeafSummary {
    double mean;
    double variance;
    double variance_bound;
    double mode;
    double log_mode_density;
};

struct Source {
    uint32_t place;
    uint32_t width;
    uint32_t first_leaf;
    uint32_t offset;
};

struct Query {
    const LeafSummary *summaries;
    const Source *sources;
    const uint32_t *source_starts;
    uint32_t first_offset;
    uint32_t gradient_offset;
    uint64_t range_len;
    const uint64_t *weight_starts;
    uint64_t key;
    uint64_t first_row;
    bool has_end_weights;
    bool has_values;
    bool has_modes;
    bool maximises;
};

struct Pass {
    const Column *columns;
    float *weights;
    Component *components;
    uint32_t num_columns;
    uint32_t num_weights;
    const Job *jobs;
    const Summand *summands;
    const Part *parts;
    const Factor *factors;
    const Output *outputs;
    const Patch *patches;
    const UpdateJob *update_jobs;
    const uint32_t *readers;
    const BellPoint *bell;
    uint32_t root;
    bool needs_only_flows;
    uint32_t block_rows;
    uint32_t node_tiles;
    uint32_t slice_tiles;
    uint32_t slots;
    uint32_t tiles;
    uint32_t rows;
    uint32_t answer_words;
    CellType cell_type;
    const void *table;
    const RowRef *row_refs;
    double *cells;
    float *blocks;
    RowStatus *statuses;
    double *results;
    float *recent_counts;
    double flow_unit;
    double *counts;
    Moments *moments;
    float *marginal_flows;
    Update update;
    Query query;
};

struct CellRatio {
    double ratio;
    double underflow_bound;
};

struct CellMoments {
    double mean;
    double variance;
    double underflow_bound;
};

struct PosteriorHeader {
    double log_root;
    double underflow_bound;
};

struct LeafId {
    uint32_t block;
    uint32_t node;
};
