// Training and test rows, from two files or generated.
#ifndef SPLIT_H
#define SPLIT_H

#include <blockspn.h>

typedef struct {
    bspn_table *train, *test;
} split;

// Columns are matched by name, or by place if either file has no header. Where the reader cannot tell a
// file's form, it is taken for comma-separated numbers, if it is that.
split read_split(const char *train_path, const char *test_path, const bspn_csv_options *options);

// Rows from four hidden groups, which shift the real columns and bias the binary ones. One cell in twenty
// is missing.
split generate_split(void);

#endif
