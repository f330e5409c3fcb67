#include "flags.h"
#include "support.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *option, *usage;
} FLAGS[] = {
    {"separator", "--separator=CHARACTER or --separator=tab"},
    {"header", "--header=yes or --header=no"},
    {"date_order", "--date_order=day or --date_order=month, whichever comes first"},
    {"decimal", "--decimal=. or --decimal=,"},
    {"missing", "--missing=TEXT"},
    {"labels", "--labels=NAME, once for each column"},
};
enum { SEPARATOR, HEADER, DATE_ORDER, DECIMAL, MISSING, LABELS, NUM_FLAGS };

static void refuse(const char *argument) {
    fprintf(stderr, "error: %s is none of these flags:\n", argument);
    for (int flag = 0; flag < NUM_FLAGS; flag++) fprintf(stderr, "  %s\n", FLAGS[flag].usage);
    exit(2);
}

static int flag_of(const char *argument) {
    for (int flag = 0; flag < NUM_FLAGS; flag++) {
        size_t len = strlen(FLAGS[flag].option);
        if (strncmp(argument + 2, FLAGS[flag].option, len) == 0 && argument[2 + len] == '=') return flag;
    }
    return NUM_FLAGS;
}

// These two give 0 for any other value.
static uint32_t one_or_two(const char *value, const char *one, const char *two) {
    return strcmp(value, one) == 0 ? 1 : strcmp(value, two) == 0 ? 2 : 0;
}

static uint32_t character(const char *value) {
    return strcmp(value, "tab") == 0 ? '\t' : strlen(value) == 1 ? (unsigned char)*value : 0;
}

static bool set_option(bspn_csv_options *options, const char **labels, int flag, const char *value) {
    switch (flag) {
    case SEPARATOR: return (options->separator = character(value)) != 0;
    case HEADER: return (options->header = one_or_two(value, "yes", "no")) != 0;
    case DATE_ORDER: return (options->date_order = one_or_two(value, "day", "month")) != 0;
    case DECIMAL: options->decimal = character(value); return one_or_two(value, ".", ",") != 0;
    case MISSING: options->missing = value; return true;
    default: labels[options->num_labels++] = value; return true;
    }
}

bspn_csv_options take_flags(int *argc, char **argv) {
    bspn_csv_options options;
    bspn_csv_options_init(&options, sizeof options);
    const char **labels = allocate((size_t)*argc, sizeof *labels);
    options.labels = labels;
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        if (strncmp(argv[i], "--", 2) != 0) {
            argv[kept++] = argv[i];
            continue;
        }
        int flag = flag_of(argv[i]);
        if (flag == NUM_FLAGS || !set_option(&options, labels, flag, strchr(argv[i], '=') + 1))
            refuse(argv[i]);
    }
    *argc = kept;
    return options;
}

void check_reading(bspn_error *error) {
    if (!error) return;
    fprintf(stderr, "error: %s\n", bspn_error_message(error));
    const char *advice = strstr(bspn_error_message(error), "the option ");
    for (int flag = 0; advice && flag < NUM_FLAGS; flag++)
        if (strstr(advice, FLAGS[flag].option))
            fprintf(stderr, "  to set %s, add %s\n", FLAGS[flag].option, FLAGS[flag].usage);
    exit(EXIT_FAILURE);
}
