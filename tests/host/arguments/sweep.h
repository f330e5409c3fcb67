// Calls a function again and again, with one argument at a time made awkward.
//
// A case passes each argument through one of the wrappers below, which changes it when its turn has come. The
// case then checks the result of whatever was accepted.
#ifndef SWEEP_H
#define SWEEP_H

#include "check.h"

#define SWEEP(body) sweep(#body, body)
void sweep(const char *name, void (*body)(void));

// Which of its `count` changes an argument gets in this call, or -1 for none.
int turn_of(const char *argument, int count);
// Whether the call succeeded. An error must be a clear one, for a changed argument.
bool accepted(bspn_error *error);

// NULL.
#define POINTER(pointer) (turn_of(#pointer, 1) < 0 ? (pointer) : NULL)
// 0, 1 and the maximum.
#define SIZE(value) ((size_t)integer(#value, value, SIZE_MAX))
#define U32(value) ((uint32_t)integer(#value, value, UINT32_MAX))
#define U64(value) integer(#value, value, UINT64_MAX)
// Those, and the first id that no layer has.
#define LAYER(value, layers) (turn_of(#value, 1) < 0 ? U32(value) : (uint32_t)(layers))
// 0, 1, -1, the maximum, infinity and NaN.
#define REAL(value) real(#value, value)
uint64_t integer(const char *name, uint64_t value, uint64_t maximum);
double real(const char *name, double value);
// NULL, and paths that no file can have.
const char *path(const char *usual);

enum { ROWS = 2, MOST_COLUMNS = 6 };

// A matrix, with memory around it for any small strides.
typedef struct {
    double memory[64];
    // NULL if that is the change.
    const bspn_matrix *pointer;
    bspn_matrix matrix;
    // Its cells before the call.
    double cells[ROWS][MOST_COLUMNS];
} Table;

// Each field is changed in turn, and so is the first cell.
const bspn_matrix *input(Table *table, const char *name, size_t columns, const double *cells);
// It also comes to lie on another table, exactly and shifted.
const bspn_matrix_mut *output(Table *table, const char *name, size_t columns, Table *other);
// A cell as it is now.
double cell_of(const Table *table, size_t row, size_t column);
// An array for results: its own, NULL, or one that lies on a table.
double *array(double *own, Table *other);

const bspn_device_options *device_options(void);
// Checks that a model over PAIR_VARIABLES, or over the first of them, is a distribution. Frees it.
void check_and_free_model(bspn_model *model);

#endif
