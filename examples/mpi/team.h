// All that blockspn needs of MPI. Every rank of MPI_COMM_WORLD makes each of these calls.
#ifndef TEAM_H
#define TEAM_H

#include <blockspn.h>

// Ends all ranks if this one has an error.
void team_check(bspn_error *error);

// The default options, linked to the other ranks.
bspn_fit_options team_fit_options(void);

// The default options, with a GPU of its own for each rank on a machine. A rank without one uses the CPU.
bspn_device_options team_device_options(void);

// Gives the other ranks a copy of rank 0's model.
void team_broadcast(bspn_model **model);

#endif
