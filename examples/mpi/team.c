#include "team.h"

#include <mpi.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void abort_all(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void team_check(bspn_error *error) {
    if (error) abort_all(bspn_error_message(error));
}

static int sum_over_ranks(double *values, size_t len, void *user) {
    (void)user;
    return MPI_Allreduce(MPI_IN_PLACE, values, (int)len, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

bspn_fit_options team_fit_options(void) {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.allreduce = sum_over_ranks;
    options.rank = (uint32_t)rank;
    options.num_workers = (uint32_t)size;
    return options;
}

bspn_device_options team_device_options(void) {
    MPI_Comm machine;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    bspn_device_options device;
    bspn_device_options_init(&device, sizeof device);
    device.cuda_index = (uint32_t)local_rank;
    return device;
}

void team_broadcast(bspn_model **model) {
    int rank;
    size_t len = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) team_check(bspn_model_to_bytes(*model, NULL, 0, &len));
    MPI_Bcast(&len, sizeof len, MPI_BYTE, 0, MPI_COMM_WORLD);
    uint8_t *bytes = len <= INT_MAX ? malloc(len) : NULL;
    if (!bytes) abort_all("the model is too large to broadcast");
    if (rank == 0) team_check(bspn_model_to_bytes(*model, bytes, len, NULL));
    MPI_Bcast(bytes, (int)len, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank != 0) team_check(bspn_model_from_bytes(bytes, len, model));
    free(bytes);
}
