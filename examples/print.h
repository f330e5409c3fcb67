// Names and cells, for people to read on a terminal.
#ifndef PRINT_H
#define PRINT_H

#include <blockspn.h>

// Pads or cuts the text to so many characters. With a width of 0, it cuts only what is very long.
void print_text(const char *text, int width);

// The same for a cell. Fractions are rounded, and a gap is a dash.
void print_cell(const bspn_schema *schema, size_t place, double cell, int width);

// The width that suits a list of the schema's names.
int width_of_names(const bspn_schema *schema);

#endif
