// blockspn: sum-product networks, with exact queries and EM training.
// Generated from src/ffi by scripts/header; do not edit.
//
// Errors
//   A call that can fail returns NULL on success, else an error that the caller frees. Its message names
//   the argument, layer, row or column at fault. After a failure an output handle is NULL, an output
//   array's contents are unspecified, and every handle still works.
//
// Memory
//   The caller owns all buffers, and no pointer outlives the call, except a trainer's allreduce and user. A
//   pointer is aligned for its type, and may be NULL where its length is 0. Inputs are never written, unless
//   an output array overlaps them: the result is then the same as with separate buffers. bspn_matrix_mut has
//   a rule of its own. Every _free accepts NULL.
//
// Results of variable length
//   A call that ends in (out, capacity, needed) writes the result's length, in elements, to *needed. With
//   out == NULL it does only that. A capacity that is too small is an error, which still sets *needed.
//   needed may be NULL if out is not.
//
// Threads
//   A model is immutable and reference-counted inside: any thread may use it, and handles may be freed in
//   any order. Training returns a new model. Other handles serve one thread at a time. Nothing is kept in
//   thread-local state.
//
// Options
//   An options pointer may be NULL, for the defaults. Otherwise fill the struct with its _init call, passing
//   its sizeof, and then change fields. Structs only grow at the end: a shorter one gets the defaults for
//   what it lacks, and bytes beyond what the library knows must be zero. Enumerations cross as uint32_t and
//   are checked. A value marked "reserved" is refused by this version.
//
// Logarithms are natural. Rows, columns and categories count from 0.

#ifndef BLOCKSPN_H
#define BLOCKSPN_H

#include <stddef.h>
#include <stdint.h>

// Of Arrow's C stream interface.
struct ArrowArrayStream;

// Error code: an argument or option is NULL, unknown or out of range.
#define BSPN_ERROR_ARGUMENT 1

// Error code: the layers do not form a valid circuit, or one within the limits.
#define BSPN_ERROR_STRUCTURE 2

// Error code: the data does not fit the model's variables.
#define BSPN_ERROR_DATA 3

// Error code: the bytes are not an intact model file.
#define BSPN_ERROR_FORMAT 4

// Error code: the operating system refused a file operation.
#define BSPN_ERROR_IO 5

// Error code: a buffer could not be allocated, or exceeds the memory limit.
#define BSPN_ERROR_MEMORY 6

// Error code: the requested device cannot be used.
#define BSPN_ERROR_DEVICE 7

// Error code: a `bspn_allreduce_fn` failed.
#define BSPN_ERROR_CALLBACK 8

// Error code: a bug in the library.
#define BSPN_ERROR_INTERNAL 9

// Element type: `float`.
#define BSPN_F32 0

// Element type: `double`.
#define BSPN_F64 1

// Element type: `uint8_t`.
#define BSPN_U8 2

// Element type: `int32_t`.
#define BSPN_I32 3

// Element type: `int64_t`.
#define BSPN_I64 4

// Family: one node per value, which is 1 at that value and 0 elsewhere.
#define BSPN_INDICATOR 0

// Family: a probability per value. With two values, a Bernoulli variable.
#define BSPN_CATEGORICAL 1

// Family: the successes in `num_values - 1` trials.
#define BSPN_BINOMIAL 2

// Family: a count.
#define BSPN_POISSON 3

// Family: a real number, with a normal distribution in each leaf.
#define BSPN_GAUSSIAN 4

// Family: any number, with whatever distribution the data shows. The first training places its bins, which then
// stay; a trainer places them again while it has seen only one value. Until a column has bins, its cells count as
// missing, and its fills and samples are NaN.
#define BSPN_HISTOGRAM 5

// Column kind: a number. Numbers, dates and timestamps become histogram variables, and the rest categorical ones.
#define BSPN_COLUMN_NUMBER 0

// Column kind: the label's place in the list. One past the last stands for any other label, and is written `(other)`.
#define BSPN_COLUMN_LABEL 1

// Column kind: 0 or 1. If they were read as numbers, later data may hold any number, which queries take as unlikely.
#define BSPN_COLUMN_BOOLEAN 2

// Column kind: days since 1970.
#define BSPN_COLUMN_DATE 3

// Column kind: seconds since 1970, in UTC.
#define BSPN_COLUMN_TIMESTAMP 4

// Column kind: named `NAME IS NULL`, and 1 where column NAME is missing.
#define BSPN_COLUMN_GAP_FLAG 5

// Device: per call, CUDA where a usable GPU exists and the work is large enough to gain, else the CPU.
#define BSPN_DEVICE_AUTO 0

// Device: the CPU. The GPU's driver is never opened.
#define BSPN_DEVICE_CPU 1

// Device: an NVIDIA GPU. Without a usable one, this is `BSPN_ERROR_DEVICE` with the reason.
#define BSPN_DEVICE_CUDA 2

// Precision: a log-probability is within `1e-4 + 1e-5 * |exact|` of its value in double precision.
#define BSPN_PRECISION_FULL 0

// Precision: tensor cores may round to about 3 digits per sum.
#define BSPN_PRECISION_FAST 1

// Product: in a layer, reduce where the factors are equally wide and permute elsewhere. In a ready-made
// structure, whichever suits its width.
#define BSPN_PRODUCT_AUTO 0

// Product: the outer one, of every combination of one node from each factor.
#define BSPN_PRODUCT_PERMUTE 1

// Product: the element-wise one.
#define BSPN_PRODUCT_REDUCE 2

// Structure: for `bspn_model_new`, a quad tree over an image and random trees otherwise; for `bspn_learn`, its
// own choice.
#define BSPN_STRUCTURE_AUTO 0

// Structure: balanced binary trees over random orders of the variables.
#define BSPN_STRUCTURE_RANDOM_TREES 1

// Structure: a hidden state for each variable, linked along the strongest dependences in the data.
#define BSPN_STRUCTURE_HIDDEN_CHOW_LIU 2

// Structure: a hidden state for each variable, linked in the order of the columns.
#define BSPN_STRUCTURE_CHAIN 3

// Structure: an image's quadrants, and theirs in turn, paired side by side and then one above the other.
#define BSPN_STRUCTURE_QUAD_TREE 4

// Structure: like a quad tree, but it pairs the quadrants in both orders and mixes the two.
#define BSPN_STRUCTURE_QUAD_GRAPH 5

// Layer kind: as from `bspn_add_leaves`.
#define BSPN_LAYER_LEAVES 0

// Layer kind: as from `bspn_add_decompositions`.
#define BSPN_LAYER_DECOMPOSITIONS 1

// Layer kind: as from `bspn_add_permute_product`.
#define BSPN_LAYER_PERMUTE_PRODUCT 2

// Layer kind: as from `bspn_add_reduce_product`.
#define BSPN_LAYER_REDUCE_PRODUCT 3

// Layer kind: as from `bspn_add_sum`.
#define BSPN_LAYER_SUM 4

// Layer kind: as from `bspn_add_merge_decomps`.
#define BSPN_LAYER_MERGE_DECOMPS 5

// Layer kind: as from `bspn_add_root_sum`.
#define BSPN_LAYER_ROOT_SUM 6

// Layer kind: as from `bspn_add_class_root`.
#define BSPN_LAYER_CLASS_ROOT 7

// Layer kind: as from `bspn_add_stack`.
#define BSPN_LAYER_STACK 8

// Layer kind: as from `bspn_add_product`.
#define BSPN_LAYER_PRODUCT 9

// Layer kind: as from `bspn_add_mixture`.
#define BSPN_LAYER_MIXTURE 10

// Layer kind: as from `bspn_add_selection`.
#define BSPN_LAYER_SELECTION 11

// Out of domain, the default: the call fails with `BSPN_ERROR_DATA`.
#define BSPN_OUT_OF_DOMAIN_ERROR 0

// Out of domain: the cell counts as missing.
#define BSPN_OUT_OF_DOMAIN_MISSING 1

// Out of domain: the cell has probability zero.
#define BSPN_OUT_OF_DOMAIN_IMPOSSIBLE 2

// Flag of `bspn_log_matmul`: each matrix of `a` is stored as k x m.
#define BSPN_TRANSPOSE_A 1

// Flag of `bspn_log_matmul`: each matrix of `b` is stored as n x k.
#define BSPN_TRANSPOSE_B 2

// Start: parametric leaves from the data, unless they were set, imported or trained. Other parameters are kept.
// Saving and loading change nothing.
#define BSPN_INIT_AUTO 0

// Start: from the model's parameters as they are.
#define BSPN_INIT_KEEP 1

// Start: from new random parameters, and parametric leaves from the data. Zero weights stay.
#define BSPN_INIT_RANDOM 2

// Method: EM that blends statistics, so a node moves as far as the batch's flow through it warrants.
#define BSPN_METHOD_EM 0

// Method: DeeProb-kit's EM, in which every parameter moves by the step towards its estimate.
#define BSPN_METHOD_EM_BLEND 1

// Method: LibSPN's hard EM, in which a row counts only along its max-product path.
#define BSPN_METHOD_HARD_EM 2

// Method: raises the likelihood of `target_column` given the other cells, by Adam. The step is its learning rate.
#define BSPN_METHOD_DISCRIMINATIVE 3

// State: more updates may follow.
#define BSPN_RUNNING 0

// State: all requested updates were made.
#define BSPN_STOPPED_ITERATIONS 1

// State: the validation likelihood stopped rising.
#define BSPN_STOPPED_CONVERGED 2

// State: `max_seconds` ran out.
#define BSPN_STOPPED_TIME 3

// State: the progress callback asked to stop.
#define BSPN_STOPPED_CANCELLED 4

// A structure under construction. A refused call leaves it as it was.
typedef struct bspn_builder bspn_builder;

// Why a call failed.
typedef struct bspn_error bspn_error;

// A model on a device, with threads and scratch memory.
typedef struct bspn_evaluator bspn_evaluator;

// Variables, structure and parameters.
typedef struct bspn_model bspn_model;

// Named columns. It is immutable, and any thread may use it.
typedef struct bspn_schema bspn_schema;

// A schema and a matrix of doubles, which every query takes as it is. It is immutable, and any thread may use it. It
// loses nothing that it read: only a model's schema pools labels and leaves columns out.
typedef struct bspn_table bspn_table;

// EM driven by the host, for data that streams or does not fit in memory: any number of accumulates, then
// one update.
typedef struct bspn_trainer bspn_trainer;

// A table with one record per row, read in place: cell (r, c) is
// `data[r * row_stride + c * col_stride]`. NaN means missing (marginalised out); integer matrices have no
// missing cells. A value outside its variable's domain (-1, 0.5 or 7 for a binary variable, an infinity)
// is `BSPN_ERROR_DATA`.
typedef struct {
    // Cell (0, 0).
    const void *data;
    // `BSPN_F32`, `BSPN_F64`, `BSPN_U8`, `BSPN_I32` or `BSPN_I64`.
    uint32_t type;
    // 0: the host's. Other values are reserved.
    uint32_t memory;
    size_t rows;
    size_t cols;
    // In elements. Either stride may be zero or negative.
    ptrdiff_t row_stride;
    ptrdiff_t col_stride;
} bspn_matrix;

// A table for results, described like a `bspn_matrix`; no two of its cells may be one element. A result that
// its type cannot hold (0.5 or NaN in an integer, 1e300 in a `float`) is `BSPN_ERROR_DATA`. It may be the
// call's input exactly, which fills that in place, and must not overlap it otherwise.
typedef struct {
    void *data;
    uint32_t type;
    uint32_t memory;
    size_t rows;
    size_t cols;
    ptrdiff_t row_stride;
    ptrdiff_t col_stride;
} bspn_matrix_mut;

// One column of a schema.
typedef struct {
    // UTF-8, as are the labels.
    const char *name;
    // One of `BSPN_COLUMN_*`.
    uint32_t kind;
    uint32_t num_labels;
    // Distinct. A boolean or a gap flag has two, its spellings of false and true, which may be left out when it is made.
    const char *const *labels;
    // Of a timestamp, or NULL.
    const char *time_zone;
} bspn_column;

// Settles what a CSV file leaves open. Each field after `size` defaults to 0: as the file shows, or else an error that
// names the field.
typedef struct {
    size_t size;
    // An ASCII character.
    uint32_t separator;
    // 1: the first line, below any title, holds names. 2: it holds cells.
    uint32_t header;
    // 1: day first. 2: month first.
    uint32_t date_order;
    // '.' or ','.
    uint32_t decimal;
    // NULL: the usual words, such as NA and ?. Otherwise the only text, besides none, that means missing.
    const char *missing;
    // The names of columns to read as labels, whatever they hold. They are not used with a schema.
    const char *const *labels;
    size_t num_labels;
} bspn_csv_options;

// Where, and with what resources, an evaluator or trainer runs. Every field after `size` defaults to 0.
typedef struct {
    size_t size;
    // One of `BSPN_DEVICE_*`.
    uint32_t device;
    // Which GPU.
    uint32_t cuda_index;
    // 0: every core this process may use, started on first need. 1 starts no thread.
    size_t threads;
    // Bytes of working memory. 0: chosen from what the device has.
    size_t memory_limit;
    // One of `BSPN_PRECISION_*`.
    uint32_t precision;
    // Must be 0.
    uint32_t reserved;
} bspn_device_options;

// A column, and the family of its leaves.
typedef struct {
    // `BSPN_INDICATOR`, `BSPN_CATEGORICAL`, `BSPN_BINOMIAL`, `BSPN_POISSON`, `BSPN_GAUSSIAN` or
    // `BSPN_HISTOGRAM`.
    uint32_t family;
    // The first three families take the values 0 .. num_values-1. The others ignore it, and report 0.
    uint32_t num_values;
} bspn_variable;

// A grid of `[scopes, decompositions]` blocks of nodes. Layers are numbered from 0 as they are added.
typedef uint32_t bspn_layer;

// One block of a layer.
typedef struct {
    bspn_layer layer;
    // Its place in the layer's grid: `scope * decompositions + decomposition`.
    uint32_t index;
} bspn_block;

// What `bspn_model_new` makes. Fields after `size` default to 0, and `class_column` to -1.
typedef struct {
    size_t size;
    // Decides the splits and the starting parameters.
    uint64_t seed;
    // One of `BSPN_STRUCTURE_*`.
    uint32_t structure;
    // One of `BSPN_PRODUCT_*`.
    uint32_t product;
    // Nodes per block. 0: chosen.
    uint32_t width;
    // Sub-circuits mixed at the root. 0: chosen.
    uint32_t repetitions;
    // In random trees, splits from the root down, below which variables are independent. 0: no limit.
    uint32_t depth;
    // All 0: the data is no image. Otherwise, of the columns other than the class, number
    // `(y * image_width + x) * image_channels + c` holds channel c of the pixel at (x, y), and all of them get
    // the widest domain that any has.
    uint32_t image_height;
    uint32_t image_width;
    // In an image, 0 means 1.
    uint32_t image_channels;
    // -1, or a discrete column that is left out of the splits. Each of its values gets a sum of its own over them.
    int64_t class_column;
} bspn_structure_options;

// A report on training. Log-likelihoods are weighted means per row; in discriminative training, of the target
// given the other cells.
typedef struct {
    // Updates made so far.
    size_t iteration;
    // Updates requested, or 0 if their number is open.
    size_t num_iter;
    // The update whose model is the best by validation; the latest if there is no validation.
    size_t best_iteration;
    // Of the latest batch, before its update.
    double batch_log_likelihood;
    // The latest measurement, or NaN if there is none yet. In the last call, that of the model returned.
    double validation_log_likelihood;
    // Since `bspn_fit` began.
    double seconds;
    // `BSPN_RUNNING`, except in one last call, where it is one of `BSPN_STOPPED_*`.
    uint32_t state;
} bspn_progress;

// Called on the caller's thread after every update, and once at the end. Non-zero stops training, and the
// call succeeds with the best model by validation, or with the latest where there is no validation. It must
// return (no exception, no longjmp), and must not change or free what was passed to `bspn_fit`.
typedef int (*bspn_progress_fn)(const bspn_progress *progress, void *user);

// Sums values in place over all workers, as `MPI_Allreduce` does, giving each the same bits. `len` fits an
// `int`. It is called on the caller's thread and must return; non-zero is `BSPN_ERROR_CALLBACK`.
typedef int (*bspn_allreduce_fn)(double *values, size_t len, void *user);

// How to train. Fields after `size` default to 0 or NULL, unless they say otherwise.
typedef struct {
    size_t size;
    // Decides the start, the batches and the rows held out.
    uint64_t seed;
    // One of `BSPN_METHOD_*`.
    uint32_t method;
    // One of `BSPN_INIT_*`.
    uint32_t init;
    // Updates. 0: until the validation likelihood stops rising, keeping the best model.
    size_t num_iter;
    // Rows per update, or ...
    size_t batch_size;
    // ... their fraction of the rows, in (0, 1]. Both 0: chosen from the data. Both set: an error.
    double batch_fraction;
    // In (0, 1]. 0: a schedule.
    double step_size;
    // Rows of smoothing per node and update. Negative, the default: chosen from the data.
    double pseudocount;
    // Stops after the update that passes this time. 0: no limit.
    double max_seconds;
    // What `BSPN_METHOD_DISCRIMINATIVE` predicts; other methods ignore it. The default, -1, is the column
    // of the model's class root.
    int64_t target_column;
    // NULL, or how many times each row counts.
    const double *row_weights;
    // Rows by which the best model is picked. NULL: held out from the data if `num_iter` is 0.
    const bspn_matrix *validation;
    bspn_progress_fn progress;
    // NULL, or the link between workers that train together. Each passes the same model and options, and its
    // own rows, which may be none. A failure, a cancellation or `max_seconds` on one ends the call on all.
    bspn_allreduce_fn allreduce;
    // This worker, counted from 0.
    uint32_t rank;
    // 1 by default.
    uint32_t num_workers;
    // Passed to the callbacks.
    void *user;
    // The chance, in [0, 1), that `BSPN_METHOD_DISCRIMINATIVE` marginalises each of a row's other cells.
    // Negative, the default: 0.2.
    double dropout;
} bspn_fit_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The string is static.
const char *bspn_version(void);

// One of `BSPN_ERROR_*`, or 0 for NULL.
uint32_t bspn_error_code(const bspn_error *error);

// The cause in UTF-8, valid until the error is freed, or "" for NULL.
const char *bspn_error_message(const bspn_error *error);

// The row of the data at fault, or -1.
int64_t bspn_error_row(const bspn_error *error);

// The column of the cell at fault, or -1.
int64_t bspn_error_column(const bspn_error *error);

// Frees an error and its message.
void bspn_error_free(bspn_error *error);

// Describes a dense array that lies row after row.
bspn_matrix bspn_row_major(const void *data, uint32_t type, size_t rows, size_t cols);

// Describes a dense array for results that lies row after row.
bspn_matrix_mut bspn_row_major_mut(void *data, uint32_t type, size_t rows, size_t cols);

// Copies the columns. Their names must be distinct, and a gap flag needs its column.
bspn_error *bspn_schema_new(const bspn_column *columns, size_t count, bspn_schema **out);

// How many columns it has, or 0 for NULL.
size_t bspn_schema_num_columns(const bspn_schema *schema);

// One column. Its strings are valid for as long as the schema.
bspn_error *bspn_schema_column(const bspn_schema *schema, uint32_t column, bspn_column *out);

// The place of the column with this name.
bspn_error *bspn_schema_find(const bspn_schema *schema, const char *name, uint32_t *out);

// One field of a record as a cell: a label, a number with a decimal point, `true` or `false`, or a date or timestamp
// such as `2020-01-31 09:30:00`. No text, `NA` and the like are missing, unless they are labels. It allocates nothing,
// so a service can score record by record.
bspn_error *bspn_schema_encode(const bspn_schema *schema,
                               uint32_t column,
                               const char *text,
                               size_t len,
                               double *out);

// A cell as the text that `bspn_schema_encode` reads, which is empty if it is missing. `*needed` counts the NUL that
// ends it. It allocates nothing.
bspn_error *bspn_schema_decode(const bspn_schema *schema,
                               uint32_t column,
                               double cell,
                               char *out,
                               size_t capacity,
                               size_t *needed);

// Frees a schema from `bspn_schema_new`. The tables and models that were given it keep what they need.
void bspn_schema_free(bspn_schema *schema);

// Copies the cells: the way back from samples and fills to labels and dates. A cell whose gap flag is 1 becomes missing.
bspn_error *bspn_table_new(const bspn_schema *schema,
                           const bspn_matrix *cells,
                           bspn_table **out);

// The table in another schema's columns and codes, such as a model's. Columns are matched by name and labels by text,
// in any order. Extra columns are passed over, and an absent one is an error that names it.
bspn_error *bspn_table_conform(const bspn_table *table,
                               const bspn_schema *schema,
                               bspn_table **out);

// `table` with only its gaps taken from `fills`, by name, so that ids and rare labels survive.
bspn_error *bspn_table_fill(const bspn_table *table, const bspn_table *fills, bspn_table **out);

// Some of the columns, in this order. `kinds` is NULL, or overrides what was inferred: postcodes as labels, say.
bspn_error *bspn_table_select(const bspn_table *table,
                              const char *const *names,
                              const uint32_t *kinds,
                              size_t count,
                              bspn_table **out);

// Appends a gap flag for each column that has gaps, so that a model learns where they occur: samples then have gaps,
// and counts can ask IS NULL. Readers given such a schema fill the flags in, and writers leave them out. In a query,
// an observed cell, a bound or a value weight implies that its column's flag is 0. `bspn_impute`, `bspn_quantiles`
// and `bspn_posterior` take the flag of a cell that they predict as 0, and the first returns it so.
bspn_error *bspn_table_flag_gaps(const bspn_table *table,
                                 bspn_table **out);

// Its schema, or NULL for NULL. It is valid for as long as the table, and is not to be freed.
const bspn_schema *bspn_table_schema(const bspn_table *table);

// Its cells as doubles, row after row, or no cells for NULL. They are valid for as long as the table.
bspn_matrix bspn_table_cells(const bspn_table *table);

// Frees a table. The tables and models that were made from it are unaffected.
void bspn_table_free(bspn_table *table);

// Sets the defaults. `size` is `sizeof *options`.
void bspn_csv_options_init(bspn_csv_options *options, size_t size);

// Reads a CSV file. With `schema` NULL, the kinds and labels come from the data. Otherwise the table has that schema,
// as by `bspn_table_conform`.
bspn_error *bspn_table_read_csv(const char *path,
                                const bspn_schema *schema,
                                const bspn_csv_options *options,
                                bspn_table **out);

// Writes a CSV file in UTF-8, with commas and a header, as atomically as `bspn_model_save`. Text that a spreadsheet
// would run as a formula gets an apostrophe before it, which reading removes.
bspn_error *bspn_table_write_csv(const bspn_table *table,
                                 const char *path);

// Reads a stream of Arrow's C stream interface: numbers, booleans, strings, dictionaries, dates and timestamps. Other
// types are refused by name. `schema` is as for `bspn_table_read_csv`. The call releases the stream, whatever happens.
bspn_error *bspn_table_from_arrow(struct ArrowArrayStream *stream,
                                  const bspn_schema *schema,
                                  bspn_table **out);

// The table as one batch, with numbers, dictionaries and timestamps in the Arrow types that they were read in. The stream and its arrays outlive
// the table, and the caller releases them.
bspn_error *bspn_table_to_arrow(const bspn_table *table,
                                struct ArrowArrayStream *out);

// Sets the defaults. `size` is `sizeof *options`.
void bspn_device_options_init(bspn_device_options *options, size_t size);

// An empty structure over `count` variables. The seed decides random decompositions and the parameters
// that are not set.
bspn_error *bspn_builder_new(const bspn_variable *variables, size_t count, uint64_t seed, bspn_builder **out);

// `[count, 1]`: a block of `num_components` leaves for each listed column. `columns == NULL` means
// 0 .. count-1. Indicators ignore `num_components`, and have a node per value.
bspn_error *bspn_add_leaves(bspn_builder *builder,
                            const uint32_t *columns,
                            size_t count,
                            uint32_t num_components,
                            bspn_layer *out);

// `[S, 1]` to `[P, num_decomps]`: orderings of the input's scopes, padded with dummies to suit the products
// above. `permutations` is empty (random), or `num_decomps` rows that each order the S scopes.
bspn_error *bspn_add_decompositions(bspn_builder *builder,
                                    bspn_layer input,
                                    uint32_t num_decomps,
                                    const uint32_t *permutations,
                                    size_t permutations_len,
                                    bspn_layer *out);

// `[S, D]` to `[S / num_factors, D]`: the outer product of adjacent scopes, the first being the most
// significant digit of a node's index.
bspn_error *bspn_add_permute_product(bspn_builder *builder,
                                     bspn_layer input,
                                     uint32_t num_factors,
                                     bspn_layer *out);

// `[S, D]` to `[S / num_factors, D]`: the element-wise product of adjacent, equally wide scopes.
bspn_error *bspn_add_reduce_product(bspn_builder *builder,
                                    bspn_layer input,
                                    uint32_t num_factors,
                                    bspn_layer *out);

// `num_sums` weighted sums over each block.
bspn_error *bspn_add_sum(bspn_builder *builder, bspn_layer input, uint32_t num_sums, bspn_layer *out);

// `[1, D]` to `[1, num_decomps]`: adjacent decompositions' nodes, concatenated.
bspn_error *bspn_add_merge_decomps(bspn_builder *builder,
                                   bspn_layer input,
                                   uint32_t num_decomps,
                                   bspn_layer *out);

// `[1, D]` to `[1, 1]`: one sum over all nodes.
bspn_error *bspn_add_root_sum(bspn_builder *builder, bspn_layer input, bspn_layer *out);

// `[1, C]` to `[1, 1]`: a sum over each decomposition, selected by the value of `class_column` and weighted
// by a prior. That column has C values and lies outside the input's scope.
bspn_error *bspn_add_class_root(bspn_builder *builder,
                                bspn_layer input,
                                uint32_t class_column,
                                bspn_layer *out);

// Layers with equal scope counts, side by side along the decompositions.
bspn_error *bspn_add_stack(bspn_builder *builder, const bspn_layer *inputs, size_t count, bspn_layer *out);

// The product of the blocks at each grid position of equally shaped layers. `product` is one of
// `BSPN_PRODUCT_*`. With one-block layers, products and mixtures build any SPN.
bspn_error *bspn_add_product(bspn_builder *builder,
                             const bspn_layer *inputs,
                             size_t count,
                             uint32_t product,
                             bspn_layer *out);

// `num_sums` sums over all the blocks at each grid position of equally shaped layers.
bspn_error *bspn_add_mixture(bspn_builder *builder,
                             const bspn_layer *inputs,
                             size_t count,
                             uint32_t num_sums,
                             bspn_layer *out);

// `[count / num_decomps, num_decomps]`: blocks of earlier layers, listed scope by scope. They are shared,
// not copied.
bspn_error *bspn_add_selection(bspn_builder *builder,
                               const bspn_block *blocks,
                               size_t count,
                               uint32_t num_decomps,
                               bspn_layer *out);

// Sets a layer's parameters, in the order of `bspn_model_parameters`. Weights are normalised, and zeros
// stay zero in training. Above a decompositions layer, `len` is checked by `bspn_builder_build`.
bspn_error *bspn_set_parameters(bspn_builder *builder, bspn_layer layer, const double *values, size_t len);

// The model with this root. Checks completeness and decomposability; parameters that were not set are
// drawn from the seed. The builder can be used further.
bspn_error *bspn_builder_build(const bspn_builder *builder, bspn_layer root, bspn_model **out);

// Frees a builder. The models that it built are unaffected.
void bspn_builder_free(bspn_builder *builder);

// Sets the defaults. `size` is `sizeof *options`.
void bspn_structure_options_init(bspn_structure_options *options, size_t size);

// An untrained model over `count` variables. `data` may be NULL unless the structure is learned from it,
// which uses every core while the call lasts.
bspn_error *bspn_model_new(const bspn_variable *variables,
                           size_t count,
                           const bspn_matrix *data,
                           const bspn_structure_options *options,
                           bspn_model **out);

// Another handle to the same model; it copies nothing.
bspn_error *bspn_model_clone(const bspn_model *model, bspn_model **out);

// How many columns the model's data has, or 0 for NULL.
size_t bspn_model_num_variables(const bspn_model *model);

// How many parameters all layers have together, or 0 for NULL.
size_t bspn_model_num_parameters(const bspn_model *model);

// The variables. `count` is at least `bspn_model_num_variables`.
bspn_error *bspn_model_variables(const bspn_model *model, bspn_variable *out, size_t count);

// The names, kinds and labels of its columns, or NULL if it has none. Training and saving keep them. The schema is valid
// for as long as this handle, and is not to be freed.
const bspn_schema *bspn_model_schema(const bspn_model *model);

// The same model with another schema, or with none for NULL. A column of labels needs a variable with a value for each,
// and may have one more for any other label. A boolean one needs two values.
bspn_error *bspn_model_with_schema(const bspn_model *model,
                                   const bspn_schema *schema,
                                   bspn_model **out);

// A layer's parameters, in linear space, with the last index fastest and unequal blocks unpadded:
// - sums and mixtures: `[scope, decomposition, in, out]`;
// - a class root: `prior[class]`, then `[class, in]`;
// - leaves: `[scope, component, p]`, where p runs over the category probabilities, or is the binomial's
//   success probability, the Poisson's rate, or the Gaussian's mean and then standard deviation. A
//   histogram's are as `bspn_model_bins` says.
bspn_error *bspn_model_parameters(const bspn_model *model,
                                  bspn_layer layer,
                                  double *out,
                                  size_t capacity,
                                  size_t *needed);

// A new model with one layer's parameters replaced, as by `bspn_set_parameters`.
bspn_error *bspn_model_with_parameters(const bspn_model *model,
                                       bspn_layer layer,
                                       const double *values,
                                       size_t len,
                                       bspn_model **out);

// Writes a model file. Whatever happens, `path` (UTF-8) holds either its earlier contents or all the new.
bspn_error *bspn_model_save(const bspn_model *model, const char *path);

// Reads a model file. `path` is UTF-8. A damaged file is `BSPN_ERROR_FORMAT`.
bspn_error *bspn_model_load(const char *path, bspn_model **out);

// The bytes that `bspn_model_save` would write.
bspn_error *bspn_model_to_bytes(const bspn_model *model, uint8_t *out, size_t capacity, size_t *needed);

// Reads a model file's contents.
bspn_error *bspn_model_from_bytes(const uint8_t *bytes, size_t len, bspn_model **out);

// Frees a handle. Its clones, evaluators and trainers keep what they need of the model.
void bspn_model_free(bspn_model *model);

// A model has layers 0 .. n-1, the builder's ids, unchanged by training and saving. 0 for NULL.
size_t bspn_model_num_layers(const bspn_model *model);

// The layer whose single node is the model's output, or 0 for NULL.
bspn_layer bspn_model_root(const bspn_model *model);

// Which of `BSPN_LAYER_*` a layer is.
bspn_error *bspn_model_layer_kind(const bspn_model *model, bspn_layer layer, uint32_t *out);

// The layers that a layer reads, in the order given. A selection's are ascending, each listed once.
bspn_error *bspn_model_layer_inputs(const bspn_model *model,
                                    bspn_layer layer,
                                    bspn_layer *out,
                                    size_t capacity,
                                    size_t *needed);

// A layer's grid, dummies included. It is `[0, 0]` if the layer is not under the root.
bspn_error *bspn_model_layer_grid(const bspn_model *model,
                                  bspn_layer layer,
                                  size_t *scopes,
                                  size_t *decompositions);

// How many nodes the block at `[scope, decomposition]` of a layer has.
bspn_error *bspn_model_block_width(const bspn_model *model,
                                   bspn_layer layer,
                                   size_t scope,
                                   size_t decomposition,
                                   size_t *out);

// The columns under the block at `[scope, decomposition]` of a layer, ascending. A dummy has none.
bspn_error *bspn_model_block_scope(const bspn_model *model,
                                   bspn_layer layer,
                                   size_t scope,
                                   size_t decomposition,
                                   uint32_t *out,
                                   size_t capacity,
                                   size_t *needed);

// A histogram column's edges, ascending, and one more than its bins; none before training. A leaf's parameters are
// its probabilities: the lower tail's, the bins', and the upper tail's. `*step` is the spacing of the column's values,
// and the edges then lie halfway between two. It is 0 if they are not evenly spaced, and a spike's two edges are then
// equal. `step` may be NULL.
bspn_error *bspn_model_bins(const bspn_model *model,
                            uint32_t column,
                            double *step,
                            double *out,
                            size_t capacity,
                            size_t *needed);

// Tables of the named columns, and of the layers with their shapes and parameter counts, for people to read.
// `*needed` counts the NUL that ends it.
bspn_error *bspn_model_summary(const bspn_model *model, char *out, size_t capacity, size_t *needed);

// Reads a file from DeeProb-kit's `save_spn_json`, with Bernoulli, Categorical, Gaussian or BinaryCLT
// leaves. Any other leaf, or a malformed file, is `BSPN_ERROR_FORMAT`; the message has the node's id.
bspn_error *bspn_model_import_deeprob(const char *path, bspn_model **out);

// Writes a file for DeeProb-kit's `load_spn_json`, as atomically as `bspn_model_save`. A model that
// DeeProb-kit cannot hold, such as one with a Poisson variable, is `BSPN_ERROR_STRUCTURE`.
bspn_error *bspn_model_export_deeprob(const bspn_model *model, const char *path);

// Writes a drawing for Graphviz, as atomically as `bspn_model_save`: the blocks of a small model, or the
// layers of a large one.
bspn_error *bspn_model_export_dot(const bspn_model *model, const char *path);

// Prepares queries on a model. It is cheap: give each of your threads its own.
bspn_error *bspn_evaluator_new(const bspn_model *model,
                               const bspn_device_options *device,
                               bspn_evaluator **out);

// Where large calls run and why, starting with "cpu" or "cuda"; "" for NULL. The first call may open the
// GPU's driver. The string is valid until the evaluator is freed.
const char *bspn_evaluator_device(const bspn_evaluator *evaluator);

// Queries another model from now on, with the same threads and device.
bspn_error *bspn_evaluator_set_model(bspn_evaluator *evaluator, const bspn_model *model);

// Decides, by one of `BSPN_OUT_OF_DOMAIN_*`, what later queries make of a cell that is not one of its
// variable's values, such as an unseen category. The two layer queries always refuse one.
bspn_error *bspn_evaluator_set_out_of_domain(bspn_evaluator *evaluator, uint32_t policy);

// Frees an evaluator, with its threads and scratch memory.
void bspn_evaluator_free(bspn_evaluator *evaluator);

// log p(observed cells) for each row; -inf exactly where the probability is zero. `len` is at least the
// number of rows, which may be 0.
bspn_error *bspn_log_likelihood(bspn_evaluator *evaluator, const bspn_matrix *data, double *out, size_t len);

// The log value of each node of a layer, as `[scope, decomposition, row, node]` with no padding.
bspn_error *bspn_layer_log_values(bspn_evaluator *evaluator,
                                  const bspn_matrix *data,
                                  bspn_layer layer,
                                  double *out,
                                  size_t capacity,
                                  size_t *needed);

// log(d root / d node) for each node of a layer, laid out like `bspn_layer_log_values`. A node that several
// grid positions share has its whole derivative at each of them.
bspn_error *bspn_layer_log_gradients(bspn_evaluator *evaluator,
                                     const bspn_matrix *data,
                                     bspn_layer layer,
                                     double *out,
                                     size_t capacity,
                                     size_t *needed);

// log p(query's observed cells | given's observed cells) for each row. A cell that both observe is certain
// if they agree on it, and impossible if not. Here and in the calls below, a result that is conditioned on
// something of probability zero is NaN, and other rows are unaffected.
bspn_error *bspn_log_conditional(bspn_evaluator *evaluator,
                                 const bspn_matrix *query,
                                 const bspn_matrix *given,
                                 double *out,
                                 size_t len);

// log P(lower <= X <= upper) for each row. A bound is any number; NaN leaves that side open. An empty range,
// or a single point of a Gaussian variable, gives -inf. `value_weights` is NULL, or has a column for each
// value of each variable with `num_values`, in order, that multiplies its probability: IN, != and soft
// evidence.
bspn_error *bspn_log_interval(bspn_evaluator *evaluator,
                              const bspn_matrix *lower,
                              const bspn_matrix *upper,
                              const bspn_matrix *value_weights,
                              double *out,
                              size_t len);

// log P(lower <= X <= upper | `given`'s observed cells), with bounds and weights as in `bspn_log_interval`. A given
// cell is certain to lie in a range that holds it.
bspn_error *bspn_log_interval_given(bspn_evaluator *evaluator,
                                    const bspn_matrix *lower,
                                    const bspn_matrix *upper,
                                    const bspn_matrix *value_weights,
                                    const bspn_matrix *given,
                                    double *out,
                                    size_t len);

// `out[row, v]` = P(the column's cell is v | the row's other observed cells), whatever that cell holds:
// classification. The variable must have `num_values`, and `out` as many columns.
bspn_error *bspn_posterior(bspn_evaluator *evaluator,
                           const bspn_matrix *data,
                           uint32_t column,
                           const bspn_matrix_mut *out);

// `out[row, i]` = the least x with P(the column's cell <= x | the row's other observed cells) >= `levels[i]`,
// whatever that cell holds, for any family. Levels 0 and 1 give the ends of the possible values, which may be infinite.
bspn_error *bspn_quantiles(bspn_evaluator *evaluator,
                           const bspn_matrix *data,
                           uint32_t column,
                           const double *levels,
                           size_t count,
                           const bspn_matrix_mut *out);

// The rows with every missing cell filled by its best single guess, given the row's observed cells: a category's
// likeliest value, or a number's median, which is a value that the column can hold.
bspn_error *bspn_impute(bspn_evaluator *evaluator,
                        const bspn_matrix *data,
                        const bspn_matrix_mut *out);

// How odd each row is, and each cell given the rest of its row (NaN where it is missing). Higher is odder. Scores do
// not depend on the columns' units, and compare across columns and across rows with different gaps. One of `rows`
// and `cells` may be NULL. An evaluator's first call also scores about a thousand of the model's samples.
bspn_error *bspn_anomaly_scores(bspn_evaluator *evaluator,
                                const bspn_matrix *data,
                                double *rows,
                                size_t len,
                                const bspn_matrix_mut *cells);

// The mean and variance of every cell, given its row's observed cells. An
// observed cell is its own mean, with variance 0. `variance` may be NULL.
bspn_error *bspn_moments(bspn_evaluator *evaluator,
                         const bspn_matrix *data,
                         const bspn_matrix_mut *mean,
                         const bspn_matrix_mut *variance);

// `out[row, c]` = log p(that cell | the row's other observed cells), or NaN where it is missing. To find a
// wrong cell, use `bspn_anomaly_scores`, because these depend on the columns' units.
bspn_error *bspn_cell_log_conditionals(bspn_evaluator *evaluator,
                                       const bspn_matrix *data,
                                       const bspn_matrix_mut *out);

// The rows completed by max-product: their missing cells are those of the most probable joint state of
// cells and sums. Observed cells come back unchanged.
bspn_error *bspn_mpe(bspn_evaluator *evaluator, const bspn_matrix *data, const bspn_matrix_mut *out);

// Exact samples. `evidence` is NULL, or has one row, or as many as `out`; its observed cells come back
// unchanged. On one device, row i depends only on `seed`, on `first_row + i` and on its evidence.
bspn_error *bspn_sample(bspn_evaluator *evaluator,
                        const bspn_matrix *evidence,
                        uint64_t seed,
                        uint64_t first_row,
                        const bspn_matrix_mut *out);

// `out[i] = log(exp(a[i]) exp(b[i]))` for i < batch, on the CPU. Matrices are row-major; after transposing,
// `a[i]` is m x k, `b[i]` is k x n and `out[i]` is m x n. Entries may be -inf and lie any distance apart,
// but NaN and +inf are refused. `threads` is as in `bspn_device_options`.
bspn_error *bspn_log_matmul(const float *a,
                            const float *b,
                            float *out,
                            size_t batch,
                            size_t m,
                            size_t k,
                            size_t n,
                            uint32_t transpose,
                            size_t threads);

// Sets the defaults. `size` is `sizeof *options`.
void bspn_fit_options_init(bspn_fit_options *options, size_t size);

// Trains, and returns a new model. On the CPU, the same seed, data and thread count give the same bits.
bspn_error *bspn_fit(const bspn_model *model,
                     const bspn_matrix *data,
                     const bspn_fit_options *options,
                     const bspn_device_options *device,
                     bspn_model **out);

// A variable for each column: categorical where it holds only whole numbers from 0 to 31 (to 255, given 50
// cells per value), and otherwise a histogram. `count` is at least the number of columns.
bspn_error *bspn_infer_variables(const bspn_matrix *data, bspn_variable *out, size_t count);

// Structure, size and parameters in one call, with nothing to tune: an equal mixture of members that are
// trained one by one. `hints` is NULL, or fixes what the caller knows, where `repetitions` is the number of
// members. Of the options, `num_iter` counts each member's updates, and `allreduce` must be NULL. The
// validation figure in progress reports is that of the best member tried.
bspn_error *bspn_learn(const bspn_variable *variables,
                       size_t count,
                       const bspn_matrix *data,
                       const bspn_structure_options *hints,
                       const bspn_fit_options *options,
                       const bspn_device_options *device,
                       bspn_model **out);

// `bspn_learn`, with the variables taken from the table's schema. The model's own schema pools rare labels and leaves
// out ids and free text, so conform a table to it before a query. `class_column`, `target_column` and `validation` are
// in this table's columns and codes, and whole numbers in either column become labels.
bspn_error *bspn_learn_table(const bspn_table *table,
                             const bspn_structure_options *hints,
                             const bspn_fit_options *options,
                             const bspn_device_options *device,
                             bspn_model **out);

// Starts training. `sample` is typical rows to initialise from, and may be NULL where nothing needs them.
// Options that steer `bspn_fit`'s loop (iterations, batch, step, time, row weights, validation, progress)
// are not used. With `allreduce`, which the trainer keeps with `user`, workers wait for each other here and in
// `bspn_trainer_update`, and either call fails for all or for none.
bspn_error *bspn_trainer_new(const bspn_model *model,
                             const bspn_matrix *sample,
                             const bspn_fit_options *options,
                             const bspn_device_options *device,
                             bspn_trainer **out);

// The E step. A refused batch leaves the statistics as they were. `row_weights` is NULL or has one element
// per row. `mean_log_likelihood`, unless NULL, receives the rows' weighted mean, or 0 if none has weight.
bspn_error *bspn_trainer_accumulate(bspn_trainer *trainer,
                                    const bspn_matrix *data,
                                    const double *row_weights,
                                    double *mean_log_likelihood);

// The M step, by the method's rule, with a step size in (0, 1]. It clears the statistics; without any, it
// does nothing.
bspn_error *bspn_trainer_update(bspn_trainer *trainer, double step_size);

// The model as the last update left it. Later updates do not change it.
bspn_error *bspn_trainer_model(const bspn_trainer *trainer, bspn_model **out);

// Frees a trainer. The models that it returned are unaffected.
void bspn_trainer_free(bspn_trainer *trainer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BLOCKSPN_H */
