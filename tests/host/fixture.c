#include "fixture.h"
#include "process.h"
#include "table_tasks.h"

const Shape USUAL = {8, 600, BSPN_STRUCTURE_RANDOM_TREES, BSPN_PRODUCT_PERMUTE, 12, 2};

static double cell_at(size_t row, size_t column) {
    size_t random = digest_of(row, &column, sizeof column) >> 40;
    if (random % 7 == 0) return NAN;
    if (column % 2 == 0) return (double)((row + (random % 5 == 0)) % 3);
    return row % 64 == 1 && column == 1 ? 1e5 : (double)(row % 3) + (double)(random % 1000) / 999;
}

static bspn_error *make_model(Fixture *fixture) {
    bspn_structure_options options;
    bspn_structure_options_init(&options, sizeof options);
    options.structure = fixture->shape.structure;
    options.product = fixture->shape.product;
    options.width = fixture->shape.width;
    options.repetitions = fixture->shape.repetitions;
    return bspn_model_new(fixture->variables, fixture->shape.columns, &fixture->data, &options,
                          &fixture->made);
}

Fixture fixture_of(Shape shape) {
    const bspn_variable cycle[] = {
        {BSPN_CATEGORICAL, 3}, {BSPN_GAUSSIAN, 0}, {BSPN_BINOMIAL, 3}, {BSPN_GAUSSIAN, 0}};
    Fixture fixture = {.shape = shape, .variables = malloc(shape.columns * sizeof *cycle)};
    double *cells = malloc(shape.rows * shape.columns * sizeof *cells);
    CHECK(fixture.variables && cells);
    for (size_t column = 0; column < shape.columns; column++) {
        fixture.variables[column] = cycle[column % LEN(cycle)];
        for (size_t row = 0; row < shape.rows; row++)
            cells[row * shape.columns + column] = cell_at(row, column);
    }
    fixture.data = bspn_row_major(cells, BSPN_F64, shape.rows, shape.columns);
    OK(make_model(&fixture));
    fixture.model = fixture.made;
    fixture.made = NULL;
    fixture.evaluator = evaluator_of(fixture.model);
    OK(bspn_trainer_new(fixture.model, &fixture.data, NULL, &device, &fixture.trainer));
    fixture.room =
        3 * shape.rows * shape.columns * shape.width + 8 * bspn_model_num_parameters(fixture.model) + 4096;
    CHECK((fixture.out = malloc(fixture.room * sizeof *fixture.out)));
    return fixture;
}

void fixture_free(Fixture *fixture) {
    bspn_model_free(fixture->model);
    bspn_model_free(fixture->named);
    bspn_table_free(fixture->table);
    bspn_evaluator_free(fixture->evaluator);
    bspn_trainer_free(fixture->trainer);
    free(fixture->variables);
    free((void *)fixture->data.data);
    free(fixture->out);
}

static bspn_error *build(Fixture *fixture) {
    size_t columns = fixture->shape.columns, len = 0;
    for (size_t column = 0; column < columns; column++)
        len += fixture->shape.width * (column % 4 == 0 ? 3 : 1 + column % 2);
    for (size_t i = 0; i < len; i++) fixture->out[i] = 0.25;
    bspn_builder *builder;
    bspn_layer layer;
    bspn_error *error = bspn_builder_new(fixture->variables, columns, 0, &builder);
    if (!error) error = bspn_add_leaves(builder, NULL, columns, fixture->shape.width, &layer);
    if (!error) error = bspn_set_parameters(builder, layer, fixture->out, len);
    if (!error) error = bspn_add_decompositions(builder, layer, fixture->shape.repetitions, NULL, 0, &layer);
    if (!error) error = bspn_add_reduce_product(builder, layer, columns, &layer);
    if (!error) error = bspn_add_root_sum(builder, layer, &layer);
    if (!error) error = bspn_builder_build(builder, layer, &fixture->made);
    bspn_builder_free(builder);
    return error;
}

static bspn_error *replace_parameters(Fixture *fixture) {
    size_t len;
    bspn_error *error = bspn_model_parameters(fixture->model, 0, fixture->out, fixture->room, &len);
    return error ? error : bspn_model_with_parameters(fixture->model, 0, fixture->out, len, &fixture->made);
}

static bspn_error *summarise(Fixture *fixture) {
    return bspn_model_summary(fixture->model, (char *)fixture->out, 8 * fixture->room, &fixture->written);
}

static bspn_error *draw(Fixture *fixture) {
    return bspn_model_export_dot(fixture->model, fixture->path = "model.dot");
}

static bspn_error *copy_by_bytes(Fixture *fixture) {
    size_t len;
    bspn_error *error = bspn_model_to_bytes(fixture->model, (uint8_t *)fixture->out, 8 * fixture->room, &len);
    return error ? error : bspn_model_from_bytes((uint8_t *)fixture->out, len, &fixture->made);
}

static bspn_error *save(Fixture *fixture) {
    return bspn_model_save(fixture->model, fixture->path = "model.bspn");
}

static bspn_error *load(Fixture *fixture) {
    return bspn_model_load("model.bspn", &fixture->made);
}

static bspn_error *export_json(Fixture *fixture) {
    return bspn_model_export_deeprob(fixture->model, fixture->path = "model.json");
}

static bspn_error *import_json(Fixture *fixture) {
    return bspn_model_import_deeprob("model.json", &fixture->made);
}

// The next part of `out`, with a row for each of the data's.
static bspn_matrix_mut results(Fixture *fixture, size_t columns) {
    void *start = (char *)fixture->out + fixture->written;
    fixture->written += fixture->shape.rows * columns * sizeof(double);
    return bspn_row_major_mut(start, BSPN_F64, fixture->shape.rows, columns);
}

// The data's first row, for every row.
static bspn_matrix first_row(const Fixture *fixture) {
    bspn_matrix repeated = fixture->data;
    repeated.row_stride = 0;
    return repeated;
}

static bspn_error *set_model(Fixture *fixture) {
    return bspn_evaluator_set_model(fixture->evaluator, fixture->model);
}

static bspn_error *score(Fixture *fixture) {
    return bspn_log_likelihood(fixture->evaluator, &fixture->data, results(fixture, 1).data, fixture->room);
}

static bspn_error *condition(Fixture *fixture) {
    bspn_matrix given = first_row(fixture);
    return bspn_log_conditional(fixture->evaluator, &fixture->data, &given, results(fixture, 1).data,
                                fixture->room);
}

static bspn_error *measure_ranges(Fixture *fixture) {
    bspn_matrix lower = first_row(fixture);
    return bspn_log_interval(fixture->evaluator, &lower, &fixture->data, NULL, results(fixture, 1).data,
                             fixture->room);
}

static bspn_error *measure_given(Fixture *fixture) {
    bspn_matrix lower = first_row(fixture);
    return bspn_log_interval_given(fixture->evaluator, &lower, &fixture->data, NULL, &fixture->data,
                                   results(fixture, 1).data, fixture->room);
}

static bspn_error *classify(Fixture *fixture) {
    bspn_matrix_mut out = results(fixture, 3);
    return bspn_posterior(fixture->evaluator, &fixture->data, 0, &out);
}

static bspn_error *take_moments(Fixture *fixture) {
    bspn_matrix_mut mean = results(fixture, fixture->shape.columns),
                    variance = results(fixture, fixture->shape.columns);
    return bspn_moments(fixture->evaluator, &fixture->data, &mean, &variance);
}

static bspn_error *take_quantiles(Fixture *fixture) {
    static const double levels[] = {0.05, 0.95};
    bspn_matrix_mut out = results(fixture, LEN(levels));
    return bspn_quantiles(fixture->evaluator, &fixture->data, 1, levels, LEN(levels), &out);
}

static bspn_error *impute(Fixture *fixture) {
    bspn_matrix_mut out = results(fixture, fixture->shape.columns);
    return bspn_impute(fixture->evaluator, &fixture->data, &out);
}

static bspn_error *score_anomalies(Fixture *fixture) {
    bspn_matrix_mut cells = results(fixture, fixture->shape.columns);
    return bspn_anomaly_scores(fixture->evaluator, &fixture->data, results(fixture, 1).data,
                               fixture->shape.rows, &cells);
}

static bspn_error *score_cells(Fixture *fixture) {
    bspn_matrix_mut out = results(fixture, fixture->shape.columns);
    return bspn_cell_log_conditionals(fixture->evaluator, &fixture->data, &out);
}

static bspn_error *complete(Fixture *fixture) {
    bspn_matrix_mut out = results(fixture, fixture->shape.columns);
    return bspn_mpe(fixture->evaluator, &fixture->data, &out);
}

static bspn_error *sample(Fixture *fixture) {
    bspn_matrix_mut out = results(fixture, fixture->shape.columns);
    return bspn_sample(fixture->evaluator, &fixture->data, 1, 0, &out);
}

static bspn_error *differentiate(Fixture *fixture) {
    size_t len = 0;
    bspn_error *error =
        bspn_layer_log_gradients(fixture->evaluator, &fixture->data, 0, fixture->out, fixture->room, &len);
    fixture->written = len * sizeof(double);
    return error;
}

static int check_float_mode(const bspn_progress *progress, void *mode) {
    (void)progress;
    CHECK(float_mode() == *(uint64_t *)mode);
    return 0;
}

static bspn_error *fit_by(Fixture *fixture, uint32_t method, bool chooses_structure) {
    uint64_t mode = float_mode();
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.method = method;
    options.target_column = 0;
    options.num_iter = 2;
    options.batch_fraction = 0.5;
    options.validation = &fixture->data;
    options.progress = check_float_mode;
    options.user = &mode;
    if (!chooses_structure)
        return bspn_fit(fixture->model, &fixture->data, &options, &device, &fixture->made);
    bspn_structure_options hints;
    bspn_structure_options_init(&hints, sizeof hints);
    hints.width = fixture->shape.width;
    hints.repetitions = 2;
    return bspn_learn(fixture->variables, fixture->shape.columns, &fixture->data, &hints, &options, &device,
                      &fixture->made);
}

static bspn_error *fit(Fixture *fixture) {
    return fit_by(fixture, BSPN_METHOD_EM, false);
}

static bspn_error *fit_hard(Fixture *fixture) {
    return fit_by(fixture, BSPN_METHOD_HARD_EM, false);
}

static bspn_error *fit_to_classify(Fixture *fixture) {
    return fit_by(fixture, BSPN_METHOD_DISCRIMINATIVE, false);
}

static bspn_error *learn(Fixture *fixture) {
    return fit_by(fixture, BSPN_METHOD_EM, true);
}

static bspn_error *accumulate(Fixture *fixture) {
    fixture->written = sizeof(double);
    return bspn_trainer_accumulate(fixture->trainer, &fixture->data, NULL, fixture->out);
}

static bspn_error *update(Fixture *fixture) {
    bspn_error *error = bspn_trainer_update(fixture->trainer, 0.5);
    return error ? error : bspn_trainer_model(fixture->trainer, &fixture->made);
}

static bspn_error *infer_variables(Fixture *fixture) {
    fixture->written = fixture->shape.columns * sizeof(bspn_variable);
    return bspn_infer_variables(&fixture->data, (bspn_variable *)fixture->out, fixture->shape.columns);
}

static bspn_error *multiply_logs(Fixture *fixture) {
    enum { SIDE = 300 };
    static float logs[SIDE * SIDE], product[SIDE * SIDE];
    for (size_t i = 0; i < LEN(logs); i++) logs[i] = i % 7 ? -0.5f : -95.0f;
    bspn_error *error = bspn_log_matmul(logs, logs, product, 1, SIDE, SIDE, SIDE, 0, device.threads);
    fixture->written = SIDE * sizeof *product;
    memcpy(fixture->out, product, fixture->written);
    return error;
}

#define TASK(run, kind) {#run, run, kind}
const Task TASKS[] = {
    TASK(make_model, MAKING),
    TASK(build, MAKING),
    TASK(replace_parameters, MAKING),
    TASK(summarise, FILES),
    TASK(draw, FILES),
    TASK(copy_by_bytes, FILES),
    TASK(save, FILES),
    TASK(load, FILES),
    TASK(export_json, EXCHANGE),
    TASK(import_json, EXCHANGE),
    TASK(set_model, QUERIES),
    TASK(score, QUERIES),
    TASK(condition, QUERIES),
    TASK(measure_ranges, QUERIES),
    TASK(measure_given, QUERIES),
    TASK(classify, QUERIES),
    TASK(take_moments, QUERIES),
    TASK(take_quantiles, QUERIES),
    TASK(impute, QUERIES),
    TASK(score_anomalies, QUERIES),
    TASK(score_cells, QUERIES),
    TASK(complete, QUERIES),
    TASK(sample, QUERIES),
    TASK(differentiate, QUERIES),
    TASK(fit, TRAINING),
    TASK(fit_hard, TRAINING),
    TASK(fit_to_classify, TRAINING),
    TASK(accumulate, TRAINING),
    TASK(update, TRAINING),
    TASK(infer_variables, LEARNING),
    TASK(learn, LEARNING),
    TASK(multiply_logs, LEARNING),
    TASK(read_csv, TABLES),
    TASK(read_csv_for_model, TABLES),
    TASK(write_csv, TABLES),
    TASK(copy_by_cells, TABLES),
    TASK(copy_by_arrow, TABLES),
    TASK(conform, TABLES),
    TASK(select_as_labels, TABLES),
    TASK(flag_gaps, TABLES),
    TASK(fill, TABLES),
    TASK(learn_table, TABLE_LEARNING),
    TASK(attach_schema, TABLES),
    TASK(summarise_named, TABLES),
    TASK(draw_named, TABLES),
    TASK(save_and_load_named, TABLES),
    {NULL, NULL, 0},
};

uint64_t take_result(Fixture *fixture) {
    uint64_t digest = digest_of(0, fixture->out, fixture->written);
    if (fixture->made) {
        size_t len;
        OK(bspn_model_to_bytes(fixture->made, NULL, 0, &len));
        uint8_t *bytes = malloc(len);
        OK(bspn_model_to_bytes(fixture->made, bytes, len, NULL));
        digest = digest_of(digest, bytes, len);
        free(bytes);
        bspn_model_free(fixture->made);
    }
    if (fixture->made_table) digest = digest_of_table(digest, fixture->made_table);
    bspn_table_free(fixture->made_table);
    if (fixture->path) {
        FILE *file = fopen(fixture->path, "rb");
        CHECK(file);
        char bytes[4096];
        for (size_t len; (len = fread(bytes, 1, sizeof bytes, file));) digest = digest_of(digest, bytes, len);
        fclose(file);
    }
    fixture->written = 0, fixture->made = NULL, fixture->made_table = NULL, fixture->path = NULL;
    return digest;
}

uint64_t run_tasks(Fixture *fixture, unsigned kinds) {
    uint64_t digest = 0;
    for (const Task *task = TASKS; task->name; task++) {
        if (!(task->kind & kinds)) continue;
        check_ok(task->run(fixture), task->name, 0);
        digest = digest_of(take_result(fixture), &digest, sizeof digest);
    }
    return digest;
}
