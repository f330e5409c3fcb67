// Trains one model on files of comma-separated numbers: mpirun -n N train MODEL_FILE SHARD...
// Rank r reads only the rth shard. Ranks beyond the last shard have no rows.
#include "../progress.h"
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

// A file's labels are coded in its own order, so only numbers mean the same on every rank.
static bspn_table *read_numbers(const char *path) {
    bspn_csv_options options;
    bspn_csv_options_init(&options, sizeof options);
    options.separator = ',';
    bspn_table *table;
    team_check(bspn_table_read_csv(path, NULL, &options, &table));
    for (uint32_t place = 0; place < bspn_table_cells(table).cols; place++) {
        bspn_column column;
        team_check(bspn_schema_column(bspn_table_schema(table), place, &column));
        if (column.kind != BSPN_COLUMN_LABEL) continue;
        fprintf(stderr, "error: column %s of %s holds labels, not numbers\n", column.name, path);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return table;
}

// A rank without a shard gets no rows, of as many columns as rank 0 has.
static bspn_matrix cells_of(const bspn_table *shard, char **paths, uint32_t rank) {
    bspn_matrix cells = bspn_table_cells(shard);
    size_t cols = cells.cols;
    MPI_Bcast(&cols, sizeof cols, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (shard && cells.cols != cols) {
        fprintf(stderr, "error: %s has %zu columns, but %s has %zu\n", paths[rank], cells.cols, paths[0],
                cols);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return bspn_row_major(cells.data, BSPN_F64, cells.rows, cols);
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

    bspn_table *shard = (int)options.rank < argc - 2 ? read_numbers(argv[2 + options.rank]) : NULL;
    bspn_matrix data = cells_of(shard, argv + 2, options.rank);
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
    bspn_table_free(shard);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
