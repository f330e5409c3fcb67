// A model with data and handles, and every kind of work on them, for the tests to repeat in unusual hosts.
#ifndef FIXTURE_H
#define FIXTURE_H

#include "check.h"

typedef struct {
    size_t columns, rows;
    uint32_t structure, product, width, repetitions;
} Shape;

// Quick, but enough for several threads.
extern const Shape USUAL;

typedef struct {
    Shape shape;
    bspn_variable *variables;
    // It has missing cells, and rows that are far enough out to need the f64 path.
    bspn_matrix data;
    bspn_model *model;
    bspn_evaluator *evaluator;
    bspn_trainer *trainer;
    // NULL, or a table with names and a model of it.
    bspn_table *table;
    bspn_model *named;
    // What the latest task produced: so many bytes of `out`, a model, a table, a file.
    double *out;
    size_t room, written;
    bspn_model *made;
    bspn_table *made_table;
    const char *path;
} Fixture;

// Its handles are on `device`.
Fixture fixture_of(Shape shape);
// Tasks on tables need this. The table has the shape's rows, and its columns, which are at least six.
void fixture_add_table(Fixture *fixture);
void fixture_free(Fixture *fixture);

enum {
    MAKING = 1,
    FILES = 2,
    EXCHANGE = 4,
    QUERIES = 8,
    TRAINING = 16,
    LEARNING = 32,
    TABLES = 64,
    TABLE_LEARNING = 128,
    EVERYTHING = 255
};

// Tasks do no floating-point arithmetic of their own. One that reads a file follows the one that writes it.
typedef struct {
    const char *name;
    bspn_error *(*run)(Fixture *fixture);
    unsigned kind;
} Task;
// Ends with a NULL name.
extern const Task TASKS[];

// Digests and clears what the latest task produced.
uint64_t take_result(Fixture *fixture);
// The digest of all tasks of some kinds.
uint64_t run_tasks(Fixture *fixture, unsigned kinds);

#endif
