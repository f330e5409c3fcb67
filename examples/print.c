#include "print.h"
#include "support.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_TEXT = 48, LONGEST_NAME = 28 };

// In UTF-8.
static bool starts_character(char byte) {
    return (byte & 0xC0) != 0x80;
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++) count += starts_character(*text);
    return count;
}

void print_text(const char *text, int width) {
    int length = count_characters(text), room = width > 0 ? width : LONGEST_TEXT;
    for (int left = length > room ? room - 3 : length; *text; text++) {
        if (starts_character(*text) && left-- == 0) break;
        // A file's line ends and escape codes would move the cursor.
        putchar((unsigned char)*text < ' ' ? ' ' : *text);
    }
    if (length > room) printf("...");
    if (length < width) printf("%*s", width - length, "");
}

void print_cell(const bspn_schema *schema, size_t place, double cell, int width) {
    uint32_t kind = column_of(schema, place).kind;
    if (kind == BSPN_COLUMN_TIMESTAMP) cell = round(cell);
    if (kind == BSPN_COLUMN_NUMBER && cell != round(cell)) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.7g", cell);
        cell = strtod(digits, NULL);
    }
    size_t len;
    check(bspn_schema_decode(schema, (uint32_t)place, cell, NULL, 0, &len));
    char *text = allocate(len, 1);
    check(bspn_schema_decode(schema, (uint32_t)place, cell, text, len, NULL));
    print_text(isnan(cell) ? "-" : text, width);
    free(text);
}

int width_of_names(const bspn_schema *schema) {
    int width = count_characters("column");
    for (size_t place = 0; place < bspn_schema_num_columns(schema); place++) {
        bspn_column column = column_of(schema, place);
        int length = column.kind == BSPN_COLUMN_GAP_FLAG ? 0 : count_characters(column.name);
        if (length > width) width = length;
    }
    return width < LONGEST_NAME ? width : LONGEST_NAME;
}
