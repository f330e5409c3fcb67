#include "sweep.h"

#include <float.h>

static struct {
    const char *name, *changed;
    int argument, change;
    // Counted during a call: the arguments met, and the changes that the chosen one has.
    int arguments, changes;
    bool must_be_refused;
} turn;

static void name_the_turn(void) {
    if (turn.name)
        fprintf(stderr, "in %s, with change %d of %s\n", turn.name, turn.change,
                turn.changed ? turn.changed : "nothing");
}

static void call(void (*body)(void), int argument, int change) {
    turn = (__typeof__(turn)){.name = turn.name, .argument = argument, .change = change};
    body();
}

void sweep(const char *name, void (*body)(void)) {
    static bool is_registered;
    if (!is_registered) is_registered = atexit(name_the_turn) == 0;
    turn.name = name;
    call(body, -1, 0);
    for (int argument = 0, arguments = turn.arguments; argument < arguments; argument++) {
        for (int change = 0; change == 0 || change < turn.changes; change++) call(body, argument, change);
    }
    turn.name = NULL;
}

int turn_of(const char *argument, int count) {
    if (turn.arguments++ != turn.argument) return -1;
    turn.changed = argument, turn.changes = count;
    return turn.change;
}

bool accepted(bspn_error *error) {
    if (!error) {
        CHECK(!turn.must_be_refused);
        return true;
    }
    uint32_t code = bspn_error_code(error);
    const char *message = bspn_error_message(error);
    bool is_clear = code >= BSPN_ERROR_ARGUMENT && code <= BSPN_ERROR_MEMORY && strchr(message, ' ');
    check_true(turn.changed && is_clear, message, __FILE__, __LINE__);
    bspn_error_free(error);
    turn.must_be_refused = false;
    return false;
}

uint64_t integer(const char *name, uint64_t value, uint64_t maximum) {
    const uint64_t values[] = {value, 0, 1, maximum};
    return values[1 + turn_of(name, LEN(values) - 1)];
}

double real(const char *name, double value) {
    const double values[] = {value, 0, 1, -1, DBL_MAX, INFINITY, NAN};
    return values[1 + turn_of(name, LEN(values) - 1)];
}

const char *path(const char *usual) {
    const char *const paths[] = {usual, NULL, "", ".", "absent/file", "\xff"};
    return paths[1 + turn_of("path", LEN(paths) - 1)];
}

static ptrdiff_t stride(const char *name, ptrdiff_t value) {
    // The last two overflow only once they are counted in bytes.
    const ptrdiff_t values[] = {value,          0, 1, -1, -value, PTRDIFF_MAX, PTRDIFF_MIN, PTRDIFF_MAX / 4,
                                PTRDIFF_MIN / 8};
    return values[1 + turn_of(name, LEN(values) - 1)];
}

static double *middle_of(Table *table) {
    return table->memory + LEN(table->memory) / 2;
}

static bool is_small(ptrdiff_t step) {
    return step >= -MOST_COLUMNS && step <= MOST_COLUMNS;
}

// Returns whether the matrix can be read.
static bool describe(Table *table, const char *name, size_t columns, double *first) {
    const void *starts[] = {first, NULL, (char *)first + 1};
    const uint32_t types[] = {BSPN_F64, BSPN_F32, BSPN_U8, BSPN_I32, BSPN_I64, UINT32_MAX};
    bspn_matrix *matrix = &table->matrix;
    table->pointer = turn_of(name, 1) < 0 ? matrix : NULL;
    matrix->data = starts[1 + turn_of(name, LEN(starts) - 1)];
    matrix->type = types[1 + turn_of(name, LEN(types) - 1)];
    matrix->memory = (uint32_t)integer(name, 0, UINT32_MAX);
    matrix->rows = integer(name, ROWS, SIZE_MAX);
    matrix->cols = integer(name, columns, SIZE_MAX);
    matrix->row_stride = stride(name, (ptrdiff_t)columns);
    matrix->col_stride = stride(name, 1);
    bool is_sound = matrix->data == first && matrix->type <= BSPN_I64 && matrix->memory == 0 &&
                    matrix->rows <= ROWS && matrix->cols <= columns && is_small(matrix->row_stride) &&
                    is_small(matrix->col_stride);
    turn.must_be_refused |= !is_sound;
    return is_sound;
}

const bspn_matrix *input(Table *table, const char *name, size_t columns, const double *cells) {
    memset(table, 0, sizeof *table);
    double *first = memcpy(middle_of(table), cells, ROWS * columns * sizeof *cells);
    *first = real(name, *first);
    if (!describe(table, name, columns, first)) return table->pointer;
    for (size_t row = 0; row < table->matrix.rows; row++) {
        for (size_t column = 0; column < table->matrix.cols; column++)
            table->cells[row][column] = cell_of(table, row, column);
    }
    return table->pointer;
}

const bspn_matrix_mut *output(Table *table, const char *name, size_t columns, Table *other) {
    memset(table, 0x55, sizeof *table);
    int shift = turn_of(name, 2);
    describe(table, name, columns, shift < 0 ? middle_of(table) : middle_of(other) + shift);
    return (const bspn_matrix_mut *)table->pointer;
}

double cell_of(const Table *table, size_t row, size_t column) {
    const bspn_matrix *matrix = &table->matrix;
    ptrdiff_t at = (ptrdiff_t)row * matrix->row_stride + (ptrdiff_t)column * matrix->col_stride;
    switch (matrix->type) {
    case BSPN_F32: return ((const float *)matrix->data)[at];
    case BSPN_F64: return ((const double *)matrix->data)[at];
    case BSPN_U8: return ((const uint8_t *)matrix->data)[at];
    case BSPN_I32: return ((const int32_t *)matrix->data)[at];
    default: return (double)((const int64_t *)matrix->data)[at];
    }
}

double *array(double *own, Table *other) {
    double *const places[] = {own, NULL, middle_of(other), middle_of(other) + 2};
    return places[1 + turn_of("out", LEN(places) - 1)];
}

const bspn_device_options *device_options(void) {
    static bspn_device_options options;
    options.size = SIZE(device.size);
    options.device = U32(device.device);
    options.cuda_index = U32(device.cuda_index);
    options.threads = SIZE(device.threads);
    options.memory_limit = SIZE(device.memory_limit);
    options.precision = U32(device.precision);
    options.reserved = U32(device.reserved);
    return POINTER(&options);
}

void check_and_free_model(bspn_model *model) {
    size_t columns = bspn_model_num_variables(model);
    bspn_variable variables[2];
    OK(bspn_model_variables(model, variables, 2));
    double total = 0;
    for (uint32_t first = 0; first < variables[0].num_values; first++) {
        for (int second = 0; second < (columns == 2 ? 3 : 1); second++)
            total += exp(score_row(model, (double[]){first, second}));
    }
    NEAR(variables[0].num_values ? total : exp(score_row(model, (double[]){NAN, NAN})), 1, 1e-4);
    bspn_model_free(model);
}
