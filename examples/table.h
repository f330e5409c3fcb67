// Files of comma-separated numbers. The library itself takes arrays and reads no tables.
#ifndef TABLE_H
#define TABLE_H

#include <stddef.h>

typedef struct {
    double *cells; // row after row, with NaN where missing
    size_t rows, cols;
    char *header; // the columns' names, each followed by a comma, or NULL
} table;

// An empty cell, NaN or NA is missing, and a first row without numbers is a header. Rows without any value
// are skipped. Exits with a message that names the line if the file cannot be read.
table table_read(const char *path);

void table_free(table *t);

#endif
