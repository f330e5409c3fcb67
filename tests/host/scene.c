#include "scene.h"
#include "process.h"

const Shape USUAL = {8, 600, BSPN_STRUCTURE_RANDOM_TREES, BSPN_PRODUCT_PERMUTE, 12, 2};

static double cell_at(size_t row, size_t column) {
    size_t random = digest_of(row, &column, sizeof column) >> 40;
    if (random % 7 == 0) return NAN;
    if (column % 2 == 0) return (double)((row + (random % 5 == 0)) % 3);
    return row % 64 == 1 && column == 1 ? 1e5 : (double)(row % 3) + (double)(random % 1000) / 999;
}

static bspn_error *make_model(Scene *scene) {
    bspn_structure_options options;
    bspn_structure_options_init(&options, sizeof options);
    options.structure = scene->shape.structure;
    options.product = scene->shape.product;
    options.width = scene->shape.width;
    options.repetitions = scene->shape.repetitions;
    return bspn_model_new(scene->variables, scene->shape.columns, &scene->data, &options, &scene->made);
}

Scene scene_of(Shape shape) {
    const bspn_variable cycle[] = {
        {BSPN_CATEGORICAL, 3}, {BSPN_GAUSSIAN, 0}, {BSPN_BINOMIAL, 3}, {BSPN_GAUSSIAN, 0}};
    Scene scene = {.shape = shape, .variables = malloc(shape.columns * sizeof *cycle)};
    double *cells = malloc(shape.rows * shape.columns * sizeof *cells);
    CHECK(scene.variables && cells);
    for (size_t column = 0; column < shape.columns; column++) {
        scene.variables[column] = cycle[column % LEN(cycle)];
        for (size_t row = 0; row < shape.rows; row++)
            cells[row * shape.columns + column] = cell_at(row, column);
    }
    scene.data = bspn_row_major(cells, BSPN_F64, shape.rows, shape.columns);
    OK(make_model(&scene));
    scene.model = scene.made;
    scene.made = NULL;
    scene.evaluator = evaluator_of(scene.model);
    OK(bspn_trainer_new(scene.model, &scene.data, NULL, &device, &scene.trainer));
    scene.room =
        3 * shape.rows * shape.columns * shape.width + 8 * bspn_model_num_parameters(scene.model) + 4096;
    CHECK((scene.out = malloc(scene.room * sizeof *scene.out)));
    return scene;
}

void scene_free(Scene *scene) {
    bspn_model_free(scene->model);
    bspn_evaluator_free(scene->evaluator);
    bspn_trainer_free(scene->trainer);
    free(scene->variables);
    free((void *)scene->data.data);
    free(scene->out);
}

static bspn_error *build(Scene *scene) {
    size_t columns = scene->shape.columns, len = 0;
    for (size_t column = 0; column < columns; column++)
        len += scene->shape.width * (column % 4 == 0 ? 3 : 1 + column % 2);
    for (size_t i = 0; i < len; i++) scene->out[i] = 0.25;
    bspn_builder *builder;
    bspn_layer layer;
    bspn_error *error = bspn_builder_new(scene->variables, columns, 0, &builder);
    if (!error) error = bspn_add_leaves(builder, NULL, columns, scene->shape.width, &layer);
    if (!error) error = bspn_set_parameters(builder, layer, scene->out, len);
    if (!error) error = bspn_add_decompositions(builder, layer, scene->shape.repetitions, NULL, 0, &layer);
    if (!error) error = bspn_add_reduce_product(builder, layer, columns, &layer);
    if (!error) error = bspn_add_root_sum(builder, layer, &layer);
    if (!error) error = bspn_builder_build(builder, layer, &scene->made);
    bspn_builder_free(builder);
    return error;
}

static bspn_error *replace_parameters(Scene *scene) {
    size_t len;
    bspn_error *error = bspn_model_parameters(scene->model, 0, scene->out, scene->room, &len);
    return error ? error : bspn_model_with_parameters(scene->model, 0, scene->out, len, &scene->made);
}

static bspn_error *summarise(Scene *scene) {
    return bspn_model_summary(scene->model, (char *)scene->out, 8 * scene->room, &scene->written);
}

static bspn_error *draw(Scene *scene) {
    return bspn_model_export_dot(scene->model, scene->path = "model.dot");
}

static bspn_error *copy_by_bytes(Scene *scene) {
    size_t len;
    bspn_error *error = bspn_model_to_bytes(scene->model, (uint8_t *)scene->out, 8 * scene->room, &len);
    return error ? error : bspn_model_from_bytes((uint8_t *)scene->out, len, &scene->made);
}

static bspn_error *save(Scene *scene) {
    return bspn_model_save(scene->model, scene->path = "model.bspn");
}

static bspn_error *load(Scene *scene) {
    return bspn_model_load("model.bspn", &scene->made);
}

static bspn_error *export_json(Scene *scene) {
    return bspn_model_export_deeprob(scene->model, scene->path = "model.json");
}

static bspn_error *import_json(Scene *scene) {
    return bspn_model_import_deeprob("model.json", &scene->made);
}

// The next part of `out`, with a row for each of the data's.
static bspn_matrix_mut results(Scene *scene, size_t columns) {
    void *start = (char *)scene->out + scene->written;
    scene->written += scene->shape.rows * columns * sizeof(double);
    return bspn_row_major_mut(start, BSPN_F64, scene->shape.rows, columns);
}

// The data's first row, for every row.
static bspn_matrix first_row(const Scene *scene) {
    bspn_matrix repeated = scene->data;
    repeated.row_stride = 0;
    return repeated;
}

static bspn_error *set_model(Scene *scene) {
    return bspn_evaluator_set_model(scene->evaluator, scene->model);
}

static bspn_error *score(Scene *scene) {
    return bspn_log_likelihood(scene->evaluator, &scene->data, results(scene, 1).data, scene->room);
}

static bspn_error *condition(Scene *scene) {
    bspn_matrix given = first_row(scene);
    return bspn_log_conditional(scene->evaluator, &scene->data, &given, results(scene, 1).data, scene->room);
}

static bspn_error *measure_ranges(Scene *scene) {
    bspn_matrix lower = first_row(scene);
    return bspn_log_interval(scene->evaluator, &lower, &scene->data, NULL, results(scene, 1).data,
                             scene->room);
}

static bspn_error *classify(Scene *scene) {
    bspn_matrix_mut out = results(scene, 3);
    return bspn_posterior(scene->evaluator, &scene->data, 0, &out);
}

static bspn_error *impute(Scene *scene) {
    bspn_matrix_mut mean = results(scene, scene->shape.columns),
                    variance = results(scene, scene->shape.columns);
    return bspn_moments(scene->evaluator, &scene->data, &mean, &variance);
}

static bspn_error *judge_cells(Scene *scene) {
    bspn_matrix_mut out = results(scene, scene->shape.columns);
    return bspn_cell_log_conditionals(scene->evaluator, &scene->data, &out);
}

static bspn_error *complete(Scene *scene) {
    bspn_matrix_mut out = results(scene, scene->shape.columns);
    return bspn_mpe(scene->evaluator, &scene->data, &out);
}

static bspn_error *sample(Scene *scene) {
    bspn_matrix_mut out = results(scene, scene->shape.columns);
    return bspn_sample(scene->evaluator, &scene->data, 1, 0, &out);
}

static bspn_error *differentiate(Scene *scene) {
    size_t len = 0;
    bspn_error *error =
        bspn_layer_log_gradients(scene->evaluator, &scene->data, 0, scene->out, scene->room, &len);
    scene->written = len * sizeof(double);
    return error;
}

static int check_float_mode(const bspn_progress *progress, void *mode) {
    (void)progress;
    CHECK(float_mode() == *(uint64_t *)mode);
    return 0;
}

static bspn_error *fit_by(Scene *scene, uint32_t method, bool chooses_structure) {
    uint64_t mode = float_mode();
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.method = method;
    options.target_column = 0;
    options.num_iter = 2;
    options.batch_fraction = 0.5;
    options.validation = &scene->data;
    options.progress = check_float_mode;
    options.user = &mode;
    if (!chooses_structure) return bspn_fit(scene->model, &scene->data, &options, &device, &scene->made);
    bspn_structure_options hints;
    bspn_structure_options_init(&hints, sizeof hints);
    hints.width = scene->shape.width;
    hints.repetitions = 2;
    return bspn_learn(scene->variables, scene->shape.columns, &scene->data, &hints, &options, &device,
                      &scene->made);
}

static bspn_error *fit(Scene *scene) {
    return fit_by(scene, BSPN_METHOD_EM, false);
}

static bspn_error *fit_hard(Scene *scene) {
    return fit_by(scene, BSPN_METHOD_HARD_EM, false);
}

static bspn_error *fit_to_classify(Scene *scene) {
    return fit_by(scene, BSPN_METHOD_DISCRIMINATIVE, false);
}

static bspn_error *learn(Scene *scene) {
    return fit_by(scene, BSPN_METHOD_EM, true);
}

static bspn_error *accumulate(Scene *scene) {
    scene->written = sizeof(double);
    return bspn_trainer_accumulate(scene->trainer, &scene->data, NULL, scene->out);
}

static bspn_error *update(Scene *scene) {
    bspn_error *error = bspn_trainer_update(scene->trainer, 0.5);
    return error ? error : bspn_trainer_model(scene->trainer, &scene->made);
}

static bspn_error *infer_variables(Scene *scene) {
    scene->written = scene->shape.columns * sizeof(bspn_variable);
    return bspn_infer_variables(&scene->data, (bspn_variable *)scene->out, scene->shape.columns);
}

static bspn_error *multiply_logs(Scene *scene) {
    enum { SIDE = 300 };
    static float logs[SIDE * SIDE], product[SIDE * SIDE];
    for (size_t i = 0; i < LEN(logs); i++) logs[i] = i % 7 ? -0.5f : -95.0f;
    bspn_error *error = bspn_log_matmul(logs, logs, product, 1, SIDE, SIDE, SIDE, 0, device.threads);
    scene->written = SIDE * sizeof *product;
    memcpy(scene->out, product, scene->written);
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
    TASK(classify, QUERIES),
    TASK(impute, QUERIES),
    TASK(judge_cells, QUERIES),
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
    {NULL, NULL, 0},
};

uint64_t take_result(Scene *scene) {
    uint64_t digest = digest_of(0, scene->out, scene->written);
    if (scene->made) {
        size_t len;
        OK(bspn_model_to_bytes(scene->made, NULL, 0, &len));
        uint8_t *bytes = malloc(len);
        OK(bspn_model_to_bytes(scene->made, bytes, len, NULL));
        digest = digest_of(digest, bytes, len);
        free(bytes);
        bspn_model_free(scene->made);
    }
    if (scene->path) {
        FILE *file = fopen(scene->path, "rb");
        CHECK(file);
        char bytes[4096];
        for (size_t len; (len = fread(bytes, 1, sizeof bytes, file));) digest = digest_of(digest, bytes, len);
        fclose(file);
    }
    scene->written = 0, scene->made = NULL, scene->path = NULL;
    return digest;
}

uint64_t tour(Scene *scene, unsigned kinds) {
    uint64_t digest = 0;
    for (const Task *task = TASKS; task->name; task++) {
        if (!(task->kind & kinds)) continue;
        check_ok(task->run(scene), task->name, 0);
        digest = digest_of(take_result(scene), &digest, sizeof digest);
    }
    return digest;
}
