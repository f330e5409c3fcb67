// What every example shares. A failure ends the program with its message.
#ifndef SUPPORT_H
#define SUPPORT_H

#include <blockspn.h>

void fail(const char *message);
void check(bspn_error *error);
// Zeroed memory.
void *allocate(size_t count, size_t size);

bspn_column column_of(const bspn_schema *schema, size_t place);

// The place of the highest score that is not NaN, or `count` if there is none.
size_t highest_of(const double *scores, size_t count);

#endif
