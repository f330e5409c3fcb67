// Making and training models. Whatever is accepted must give a distribution.
#include "sweep.h"

static bspn_model *model, *made;
static Table data, validation;
static uint32_t structure, method;

static const double CELLS[] = {2, NAN, 0, 1};

// Training may have been asked to go on for ever.
static int stop_soon(const bspn_progress *progress, void *user) {
    (void)user;
    return progress->iteration >= 3;
}

static int sum_alone(double *values, size_t len, void *user) {
    (void)user;
    return len > 0 && !values;
}

static const bspn_structure_options *structure_options(void) {
    static bspn_structure_options options;
    bspn_structure_options_init(&options, sizeof options);
    options.size = SIZE(options.size);
    options.seed = U64(options.seed);
    options.structure = U32(structure);
    options.product = U32(options.product);
    options.width = U32(2);
    options.repetitions = U32(2);
    options.depth = U32(options.depth);
    bool is_image = structure >= BSPN_STRUCTURE_QUAD_TREE;
    options.image_height = U32(is_image ? 1 : 0);
    options.image_width = U32(is_image ? 2 : 0);
    options.image_channels = U32(options.image_channels);
    options.class_column = (int64_t)integer("class_column", (uint64_t)options.class_column, INT64_MAX);
    return POINTER(&options);
}

static const bspn_fit_options *fit_options(bool has_team, bool has_loop) {
    static bspn_fit_options options;
    static double weights[ROWS] = {1, 2};
    bspn_fit_options_init(&options, sizeof options);
    options.size = SIZE(options.size);
    options.seed = U64(options.seed);
    options.method = U32(method);
    options.init = U32(BSPN_INIT_RANDOM);
    options.pseudocount = REAL(options.pseudocount);
    options.target_column = (int64_t)integer("target_column", 0, INT64_MAX);
    options.dropout = REAL(options.dropout);
    options.allreduce = has_team ? POINTER(&sum_alone) : NULL;
    options.rank = U32(options.rank);
    options.num_workers = U32(options.num_workers);
    if (!has_loop) return POINTER(&options);
    options.num_iter = SIZE(2);
    options.batch_size = SIZE(options.batch_size);
    options.batch_fraction = REAL(options.batch_fraction);
    options.step_size = REAL(options.step_size);
    options.max_seconds = REAL(options.max_seconds);
    weights[0] = REAL(1);
    options.row_weights = POINTER(&weights[0]);
    options.validation = input(&validation, "validation", 2, CELLS);
    options.progress = POINTER(&stop_soon);
    return POINTER(&options);
}

static void model_new(void) {
    const bspn_variable variables[] = {{U32(BSPN_CATEGORICAL), U32(3)}, PAIR_VARIABLES[1]};
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    if (accepted(
            bspn_model_new(POINTER(&variables[0]), SIZE(2), rows, structure_options(), POINTER(&made)))) {
        check_and_free_model(made);
    }
}

static void fit(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    // The new handle may also take the old one's place.
    bspn_model *start = model, **out = turn_of("out", 1) < 0 ? POINTER(&made) : &start;
    if (accepted(bspn_fit(POINTER(start), rows, fit_options(true, true), device_options(), out)))
        check_and_free_model(*out);
}

static void learn(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    if (accepted(bspn_learn(POINTER(&PAIR_VARIABLES[0]), SIZE(2), rows, structure_options(),
                            fit_options(false, true), device_options(), POINTER(&made)))) {
        check_and_free_model(made);
    }
}

// Two labels and any other make the three values of PAIR_VARIABLES. Each is frequent enough to be kept.
static void learn_table(void) {
    const char *const labels[] = {"cat", "dog"};
    const bspn_column columns[] = {{"kind", BSPN_COLUMN_LABEL, 2, labels, NULL},
                                   {"rival", BSPN_COLUMN_LABEL, 2, labels, NULL}};
    const uint8_t cells[][2] = {{0, 0}, {0, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 1}};
    bspn_matrix rows = bspn_row_major(cells, BSPN_U8, LEN(cells), 2);
    bspn_schema *schema;
    bspn_table *table;
    OK(bspn_schema_new(columns, LEN(columns), &schema));
    OK(bspn_table_new(schema, &rows, &table));
    const bspn_fit_options *given = fit_options(false, true);
    // The usual weights are for two rows.
    bspn_fit_options options = given ? *given : (bspn_fit_options){0};
    const double weights[LEN(cells)] = {REAL(1), 3, 3, 3, 3, 3};
    if (options.row_weights) options.row_weights = weights;
    if (accepted(bspn_learn_table(POINTER(table), structure_options(), given ? &options : NULL,
                                  device_options(), POINTER(&made)))) {
        CHECK(bspn_schema_num_columns(bspn_model_schema(made)) == 2);
        check_and_free_model(made);
    }
    bspn_table_free(table);
    bspn_schema_free(schema);
}

static void trainer_new(void) {
    const bspn_matrix *rows = input(&data, "sample", 2, CELLS);
    bspn_matrix batch = bspn_row_major(CELLS, BSPN_F64, ROWS, 2);
    bspn_trainer *trainer;
    if (!accepted(bspn_trainer_new(POINTER(model), rows, fit_options(true, false), device_options(),
                                   POINTER(&trainer))))
        return;
    if (accepted(bspn_trainer_accumulate(trainer, &batch, NULL, NULL))) OK(bspn_trainer_update(trainer, 1));
    OK(bspn_trainer_model(trainer, &made));
    check_and_free_model(made);
    bspn_trainer_free(trainer);
}

static void trainer_steps(void) {
    bspn_trainer *trainer;
    OK(bspn_trainer_new(model, NULL, NULL, &device, &trainer));
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    double all_weights[ROWS] = {REAL(1), 2}, *weights = POINTER(&all_weights[0]);
    double own = NAN, *mean = array(&own, &data);
    if (accepted(bspn_trainer_accumulate(POINTER(trainer), rows, weights, mean)) && mean) {
        double sum = 0, total = 0;
        for (size_t row = 0; row < data.matrix.rows; row++) {
            sum += (weights ? weights[row] : 1) * score_row(model, data.cells[row]);
            total += weights ? weights[row] : 1;
        }
        EXACT(*mean, total > 0 ? sum / total : 0);
    }
    accepted(bspn_trainer_update(POINTER(trainer), REAL(0.5)));
    if (accepted(bspn_trainer_model(POINTER(trainer), POINTER(&made)))) check_and_free_model(made);
    bspn_trainer_free(trainer);
}

static void infer_variables(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    double own[2] = {0};
    bspn_variable *variables = (bspn_variable *)array(own, &data);
    if (!accepted(bspn_infer_variables(rows, variables, SIZE(2)))) return;
    for (size_t column = 0; column < data.matrix.cols; column++) {
        double values = 2, observed = 0;
        for (size_t row = 0; row < data.matrix.rows; row++) {
            double cell = data.cells[row][column];
            if (!isnan(cell))
                observed++, values = fmax(values, cell >= 0 && cell == floor(cell) ? cell + 1 : INFINITY);
        }
        bool is_few = observed > 0 && values <= 32;
        CHECK(variables[column].family == (is_few ? BSPN_CATEGORICAL : BSPN_HISTOGRAM));
        CHECK(variables[column].num_values == (is_few ? values : 0));
    }
}

// With a size that cannot be right, nothing but that size is written, for the next call to refuse.
#define CHECK_INIT(type)                                                                                     \
    do {                                                                                                     \
        type options[2];                                                                                     \
        memset(options, 0xAB, sizeof options);                                                               \
        size_t size = SIZE(sizeof *options), written = size == sizeof *options ? size                        \
                                                       : size > 1              ? sizeof size                 \
                                                                               : 0;                          \
        type *out = POINTER(&options[0]);                                                                    \
        type##_init(out, size);                                                                              \
        CHECK(!out || !written || options[0].size == size);                                                  \
        for (size_t i = out ? written : 0; i < sizeof options; i++) CHECK(((uint8_t *)options)[i] == 0xAB);  \
    } while (0)

static void options_init(void) {
    CHECK_INIT(bspn_structure_options);
    CHECK_INIT(bspn_fit_options);
    CHECK_INIT(bspn_device_options);
    CHECK_INIT(bspn_csv_options);
}

void awkward_arguments_to_training(void) {
    model = pair_model();
    for (structure = BSPN_STRUCTURE_RANDOM_TREES; structure <= BSPN_STRUCTURE_QUAD_GRAPH; structure++)
        SWEEP(model_new);
    for (method = BSPN_METHOD_EM; method <= BSPN_METHOD_DISCRIMINATIVE; method++) SWEEP(fit);
    structure = BSPN_STRUCTURE_AUTO, method = BSPN_METHOD_EM;
    SWEEP(learn);
    SWEEP(learn_table);
    SWEEP(trainer_new);
    SWEEP(trainer_steps);
    SWEEP(infer_variables);
    SWEEP(options_init);
    bspn_model_free(model);
}
