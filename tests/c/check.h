// Assertions and fixtures that the C tests share. The first failure ends the program.
#ifndef CHECK_H
#define CHECK_H

#include <blockspn.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEN(array) (sizeof(array) / sizeof *(array))

#define RUN(test) (printf("%s\n", #test), fflush(stdout), test())
#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
#define OK(call) check_ok(call, __FILE__, __LINE__)
// The call fails with BSPN_ERROR_<code>, and its message holds the words.
#define REFUSED(call, code, words) REFUSED_AT(call, code, words, -1, -1)
#define REFUSED_AT(call, code, words, row, column)                                                           \
    check_refused(call, BSPN_ERROR_##code, words, row, column, __FILE__, __LINE__)
#define NEAR(actual, expected, tolerance) check_near(actual, expected, tolerance, __FILE__, __LINE__)
// A logarithm within the exactness contract.
#define EXACT(actual, expected) NEAR(actual, expected, 1e-4 + 1e-5 * fabs(expected))

void check_true(bool holds, const char *text, const char *file, int line);
void check_ok(bspn_error *error, const char *file, int line);
void check_refused(bspn_error *error, uint32_t code, const char *words, int64_t row, int64_t column,
                   const char *file, int line);
void check_near(double actual, double expected, double tolerance, const char *file, int line);

// The device under test.
extern bspn_device_options device;

// Two independent categorical columns with three values each, and these probabilities.
extern const bspn_variable PAIR_VARIABLES[2];
extern const double PAIR_PROBABILITIES[2][3];
enum { PAIR_LEAVES = 0 };
bspn_model *pair_model(void);
double pair_log_probability(int first, int second);

bspn_evaluator *evaluator_of(const bspn_model *model);
double score_row(const bspn_model *model, const double *row);

// Whether a cell of the named column reads as this text.
bool cell_is(const bspn_table *table, size_t row, const char *name, const char *text);
void write_text(const char *path, const char *text);

void test_arrow(void);
void test_bad_input(void);
void test_exchange(void);
void test_files(void);
void test_histograms(void);
void test_layers(void);
void test_log_matmul(void);
void test_matrices(void);
void test_options(void);
void test_queries(void);
void test_schemas(void);
void test_tables(void);
void test_training(void);

#endif
