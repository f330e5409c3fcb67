#ifndef PROGRESS_H
#define PROGRESS_H

#include <blockspn.h>

// A bspn_progress_fn that draws a bar on a terminal, and elsewhere prints a line every second and at the end.
// `user` points to a zeroed bspn_progress, which keeps the latest report that was shown.
int show_progress(const bspn_progress *progress, void *user);

#endif
