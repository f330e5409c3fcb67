// Trains one model on files of comma-separated numbers: mpirun -n N train MODEL_FILE SHARD...
// Rank r reads only the rth shard. Ranks beyond the last shard have no rows.
#include "../progress.h"
#include "../table.h"
#include "team.h"

#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>

// Every rank's rows must fit the variables, so each column gets the widest family and domain of any shard.
static bspn_model *make_structure(const bspn_matrix *shard, uint32_t rank) {
    bspn_model *model = NULL;
    bspn_variable *variables = calloc(shard->cols, sizeof *variables);
    if (!variables) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    if (shard->rows > 0) team_check(bspn_infer_variables(shard, variables, shard->cols));
    MPI_Allreduce(MPI_IN_PLACE, variables, 2 * (int)shard->cols, MPI_UINT32_T, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) team_check(bspn_model_new(variables, shard->cols, shard, NULL, &model));
    team_broadcast(&model);
    free(variables);
    return model;
}

static table read_shard(int count, char **paths, uint32_t rank) {
    table shard = (int)rank < count ? table_read(paths[rank]) : (table){NULL, 0, 0, NULL};
    size_t cols = shard.cols;
    MPI_Bcast(&cols, sizeof cols, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (shard.rows > 0 && shard.cols != cols) {
        fprintf(stderr, "error: %s has %zu columns, but %s has %zu\n", paths[rank], shard.cols, paths[0],
                cols);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    shard.cols = cols;
    return shard;
}

int main(int argc, char **argv) {
    // The library starts threads, but calls back only on this one.
    int thread_support;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
    bspn_fit_options options = team_fit_options();
    bspn_device_options device = team_device_options();
    if (argc < 3 || argc - 2 > (int)options.num_workers) {
        if (options.rank == 0) fprintf(stderr, "usage: mpirun -n N train MODEL_FILE SHARD... (at most N)\n");
        MPI_Finalize();
        return 2;
    }

    table shard = read_shard(argc - 2, argv + 2, options.rank);
    bspn_matrix data = bspn_row_major(shard.cells, BSPN_F64, shard.rows, shard.cols);
    bspn_model *untrained = make_structure(&data, options.rank), *trained;
    bspn_progress shown = {0};
    options.progress = options.rank == 0 ? show_progress : NULL;
    options.user = &shown;
    team_check(bspn_fit(untrained, &data, &options, &device, &trained));
    if (options.rank == 0) {
        team_check(bspn_model_save(trained, argv[1]));
        printf("held-out log-likelihood per row: %.4f\n", shown.validation_log_likelihood);
    }

    bspn_model_free(trained);
    bspn_model_free(untrained);
    table_free(&shard);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
