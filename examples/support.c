#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void fail(const char *message) {
    fflush(stdout);
    fprintf(stderr, "error: %s\n", message);
    exit(EXIT_FAILURE);
}

void check(bspn_error *error) {
    if (error) fail(bspn_error_message(error));
}

void *allocate(size_t count, size_t size) {
    void *buffer = calloc(count > 0 ? count : 1, size);
    if (!buffer) fail("out of memory");
    return buffer;
}

bspn_column column_of(const bspn_schema *schema, size_t place) {
    bspn_column column;
    check(bspn_schema_column(schema, (uint32_t)place, &column));
    return column;
}

size_t highest_of(const double *scores, size_t count) {
    size_t highest = count;
    for (size_t i = 0; i < count; i++)
        if (!isnan(scores[i]) && (highest == count || scores[i] > scores[highest])) highest = i;
    return highest;
}
