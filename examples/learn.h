#ifndef LEARN_H
#define LEARN_H

#include <blockspn.h>

// Structure, size and parameters, with nothing to tune. It shows its progress.
bspn_model *learn_with_progress(const bspn_table *table);

#endif
