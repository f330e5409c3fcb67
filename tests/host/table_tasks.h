// The tasks on tables, which fixture.c lists.
#ifndef TABLE_TASKS_H
#define TABLE_TASKS_H

#include "fixture.h"

bspn_error *read_csv(Fixture *fixture);
bspn_error *read_csv_for_model(Fixture *fixture);
bspn_error *write_csv(Fixture *fixture);
bspn_error *copy_by_cells(Fixture *fixture);
bspn_error *copy_by_arrow(Fixture *fixture);
bspn_error *conform(Fixture *fixture);
bspn_error *select_as_labels(Fixture *fixture);
bspn_error *flag_gaps(Fixture *fixture);
bspn_error *fill(Fixture *fixture);
bspn_error *learn_table(Fixture *fixture);
bspn_error *attach_schema(Fixture *fixture);
bspn_error *summarise_named(Fixture *fixture);
bspn_error *draw_named(Fixture *fixture);
bspn_error *save_and_load_named(Fixture *fixture);

uint64_t digest_of_table(uint64_t digest, const bspn_table *table);

#endif
