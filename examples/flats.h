// What the query examples share: a generated table of flats to let, and a model of it.
#ifndef FLATS_H
#define FLATS_H

#include "support.h"

enum { DISTRICT, BEDROOMS, AREA, RENT, COLUMNS };
extern const char *const COLUMN_NAMES[COLUMNS];

// Districts count from 0 to 2 and bedrooms from 0 to 4. Area, in whole square metres, follows the
// bedrooms, and rent follows the area and the district.
void generate_flats(double (*flats)[COLUMNS], size_t rows);

// Trains a ready-made structure with the defaults. The caller frees the evaluator.
bspn_evaluator *learn_flats(const bspn_matrix *flats);

#endif
