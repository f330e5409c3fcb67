// The fields of bspn_csv_options as flags on the command line, such as --header=no.
#ifndef FLAGS_H
#define FLAGS_H

#include <blockspn.h>

// Removes the flags from the arguments. The caller frees the result's `labels`.
bspn_csv_options take_flags(int *argc, char **argv);

// As check(), but it also says how to set the options that the reader's message names.
void check_reading(bspn_error *error);

#endif
