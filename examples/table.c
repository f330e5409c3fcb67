#include "table.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    char *next; // the text that is not yet read
    size_t line;
} reader;

static void fail(const reader *in, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, in->line ? "%s:%zu: " : "%s: ", in->path, in->line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static void *resize(const reader *in, void *buffer, size_t bytes) {
    void *resized = realloc(buffer, bytes);
    if (!resized) fail(in, "out of memory");
    return resized;
}

// Reads to the end rather than asking for the size, so that pipes work too.
static char *read_text(const reader *in) {
    FILE *file = fopen(in->path, "rb");
    if (!file) fail(in, "%s", strerror(errno));
    char *text = NULL;
    size_t len = 0;
    for (size_t capacity = 4096; !feof(file); capacity *= 2) {
        text = resize(in, text, capacity + 1);
        len += fread(text + len, 1, capacity - len, file);
        if (ferror(file)) fail(in, "%s", strerror(errno));
        text[len] = '\0';
    }
    fclose(file);
    if (!text || strlen(text) != len) fail(in, "not UTF-8 text; if it is compressed or UTF-16, convert it");
    return text;
}

// Takes the next cell, without its spaces and quotes, and tells whether it ends the row.
static char *take_cell(reader *in, bool *ends_row) {
    char *start = in->next + strspn(in->next, " \t"), *end = start, *at = start;
    bool is_quoted = false;
    size_t quoted_lines = 0;
    for (; *at && (is_quoted || !strchr(",\r\n", *at)); at++) {
        quoted_lines += at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
        if (*at == '"')
            is_quoted = !is_quoted;
        else
            *end++ = *at;
    }
    if (is_quoted) fail(in, "a quote is never closed");
    in->line += quoted_lines;
    *ends_row = *at != ',';
    in->next = at + (at[0] == '\r' && at[1] == '\n' ? 2 : *at != '\0');
    while (end > start && strchr(" \t", end[-1])) end--;
    *end = '\0';
    return start;
}

static bool parse_number(const char *cell, double *value) {
    char *end;
    *value = strtod(cell, &end);
    if (*cell != '\0' && strcmp(cell, "NA") != 0) return *end == '\0' && !isinf(*value);
    *value = NAN;
    return true;
}

// Appends a row's cells to the table's, or makes them its header.
static void read_row(reader *in, table *t, size_t *capacity) {
    size_t first = t->rows * t->cols, cols = 0, numbers = 0, names_len = 0;
    bool is_first = t->cols == 0;
    const char *word = NULL;
    for (bool ends_row = false; !ends_row; cols++) {
        if (first + cols == *capacity) {
            *capacity += *capacity + 1024;
            t->cells = resize(in, t->cells, *capacity * sizeof *t->cells);
        }
        const char *cell = take_cell(in, &ends_row);
        double *value = &t->cells[first + cols];
        if (parse_number(cell, value))
            numbers += !isnan(*value);
        else if (!word)
            word = cell;
        if (is_first) {
            t->header = resize(in, t->header, names_len + strlen(cell) + 2);
            names_len += (size_t)sprintf(t->header + names_len, "%s,", cell);
        }
    }
    if (is_first && !word) {
        free(t->header);
        t->header = NULL;
    }
    if (word && (!is_first || numbers > 0)) {
        fail(in,
             "\"%.40s\" is not a number such as -1.5; cells need commas between them, and only the first row "
             "may hold names",
             word);
    }
    if (!word && numbers == 0) return;
    if (is_first) t->cols = cols;
    if (cols != t->cols) fail(in, "this row has %zu cells, but the first has %zu", cols, t->cols);
    t->rows += numbers > 0;
}

table table_read(const char *path) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    reader in = {path, NULL, 0};
    char *text = read_text(&in);
    in.next = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? text + 3 : text;
    table t = {NULL, 0, 0, NULL};
    size_t capacity = 0;
    while (*in.next) {
        in.line++;
        read_row(&in, &t, &capacity);
    }
    free(text);
    in.line = 0; // what follows is about the whole file
    if (t.rows == 0) fail(&in, "the file has no rows of numbers");
    return t;
}

void table_free(table *t) {
    free(t->cells);
    free(t->header);
}
