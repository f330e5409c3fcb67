// Element types, strides and overlap.
#include "check.h"

enum { ROWS = 70, CELLS = 600 };

// No short period, so that a wrong stride reads other values.
static int cell(ptrdiff_t offset) {
    return (int)(offset * offset % 251 % 3);
}

static void every_type_and_stride_is_read_in_place(void) {
    float f32[CELLS];
    double f64[CELLS];
    uint8_t u8[CELLS];
    int32_t i32[CELLS];
    int64_t i64[CELLS];
    for (int i = 0; i < CELLS; i++) f64[i] = f32[i] = i64[i] = i32[i] = u8[i] = (uint8_t)cell(i);
    const ptrdiff_t first = CELLS / 2;
    const void *const starts[] = {[BSPN_F32] = f32 + first,
                                  [BSPN_F64] = f64 + first,
                                  [BSPN_U8] = u8 + first,
                                  [BSPN_I32] = i32 + first,
                                  [BSPN_I64] = i64 + first};
    const ptrdiff_t strides[] = {0, 1, -1, 2, -2, 3, -3, ROWS, -ROWS};

    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    for (uint32_t type = 0; type < LEN(starts); type++) {
        for (size_t pattern = 0; pattern < LEN(strides) * LEN(strides); pattern++) {
            ptrdiff_t down = strides[pattern / LEN(strides)], across = strides[pattern % LEN(strides)];
            size_t rows = labs(down) == ROWS ? 3 : ROWS;
            bspn_matrix data = {starts[type], type, 0, rows, 2, down, across};
            double scores[ROWS];
            OK(bspn_log_likelihood(evaluator, &data, scores, rows));
            for (size_t row = 0; row < rows; row++) {
                ptrdiff_t offset = first + (ptrdiff_t)row * down;
                EXACT(scores[row], pair_log_probability(cell(offset), cell(offset + across)));
            }
        }
    }
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void the_stride_of_a_single_row_does_not_matter(void) {
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix data = {(float[]){NAN, 2}, BSPN_F32, 0, 1, 2, PTRDIFF_MIN, 1};
    double scores[2] = {0, 42};
    OK(bspn_log_likelihood(evaluator, &data, scores, 2));
    EXACT(scores[0], log(PAIR_PROBABILITIES[1][2]));
    CHECK(scores[1] == 42);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void zero_rows_need_no_buffers(void) {
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix data = bspn_row_major(NULL, BSPN_F64, 0, 2);
    size_t needed = 1;
    OK(bspn_log_likelihood(evaluator, &data, NULL, 0));
    OK(bspn_layer_log_gradients(evaluator, &data, PAIR_LEAVES, (double[1]){0}, 0, &needed));
    CHECK(needed == 0);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void an_output_may_overwrite_its_input(void) {
    // Enough rows that early results would land on cells that are not yet read.
    enum { MANY = 20000 };
    static double cells[2 * MANY];
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix data = bspn_row_major(cells, BSPN_F64, MANY, 2);

    for (int i = 0; i < 2 * MANY; i++) cells[i] = cell(i);
    OK(bspn_log_likelihood(evaluator, &data, cells + MANY, MANY));
    for (int i = 0; i < MANY; i++) EXACT(cells[MANY + i], pair_log_probability(cell(2 * i), cell(2 * i + 1)));

    for (int i = 0; i < 2 * MANY; i++) cells[i] = cell(i);
    OK(bspn_layer_log_values(evaluator, &data, PAIR_LEAVES, cells, LEN(cells), NULL));
    for (int i = 0; i < 2 * MANY; i++) {
        int column = i / MANY, row = i % MANY;
        EXACT(cells[i], log(PAIR_PROBABILITIES[column][cell(2 * row + column)]));
    }
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void impossible_matrices_are_refused(void) {
    static const double cells[8] = {0};
    const struct {
        bspn_matrix data;
        const char *words;
    } cases[] = {
        {{NULL, BSPN_F64, 0, 2, 2, 2, 1}, "NULL"},
        {{(const char *)cells + 1, BSPN_F64, 0, 2, 2, 2, 1}, "aligned"},
        {{cells, 5, 0, 2, 2, 2, 1}, "type is 5"},
        {{cells, BSPN_F64, 1, 2, 2, 2, 1}, "memory is 1"},
        {{cells, BSPN_F64, 0, SIZE_MAX, 2, 0, 0}, "overflow"},
        {{cells, BSPN_F64, 0, SIZE_MAX, 0, 0, 0}, "overflow"},
        {{cells, BSPN_U8, 0, 2, 2, PTRDIFF_MAX, 1}, "overflow"},
        {{cells, BSPN_U8, 0, 2, 2, PTRDIFF_MIN, PTRDIFF_MIN}, "overflow"},
        {{cells, BSPN_F64, 0, 2, 2, PTRDIFF_MAX / 4, 1}, "overflow"},
    };
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    double scores[2];
    for (size_t i = 0; i < LEN(cases); i++) {
        REFUSED(bspn_log_likelihood(evaluator, &cases[i].data, scores, 2), ARGUMENT, cases[i].words);
    }
    bspn_matrix below_address_zero = {cells, BSPN_F64, 0, 2, 2, -(ptrdiff_t)((uintptr_t)cells / 8 + 1), 1};
    REFUSED(bspn_log_likelihood(evaluator, &below_address_zero, scores, 2), ARGUMENT, "overflow");
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

void test_matrices(void) {
    RUN(every_type_and_stride_is_read_in_place);
    RUN(the_stride_of_a_single_row_does_not_matter);
    RUN(zero_rows_need_no_buffers);
    RUN(an_output_may_overwrite_its_input);
    RUN(impossible_matrices_are_refused);
}
