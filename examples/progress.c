#define _POSIX_C_SOURCE 200809L

#include "progress.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WIDTH = 20, MARKER = 4, FRAMES_PER_SECOND = 20 };

// Where training picks its own stopping point there is no fraction to show, so a marker sweeps to and fro.
static void draw_bar(const bspn_progress *progress) {
    int from = 0, to = WIDTH;
    if (progress->state == BSPN_RUNNING && progress->num_iter > 0) {
        to = (int)(WIDTH * progress->iteration / progress->num_iter);
    } else if (progress->state == BSPN_RUNNING) {
        int range = WIDTH - MARKER, frame = (int)(progress->seconds * FRAMES_PER_SECOND);
        from = range - abs(frame % (2 * range) - range);
        to = from + MARKER;
    }
    printf("\r\033[K[");
    for (int i = 0; i < WIDTH; i++) putchar(i >= from && i < to ? '#' : '.');
    printf("] ");
}

int show_progress(const bspn_progress *progress, void *user) {
    bspn_progress *shown = user;
    bool is_terminal = isatty(STDOUT_FILENO), is_last = progress->state != BSPN_RUNNING;
    double pause = is_terminal ? 1.0 / FRAMES_PER_SECOND : 1.0;
    if (!is_last && progress->seconds < shown->seconds + pause) return 0;
    *shown = *progress;

    if (is_terminal) draw_bar(progress);
    printf("update %zu, batch %.3f", progress->iteration, progress->batch_log_likelihood);
    if (!isnan(progress->validation_log_likelihood))
        printf(", validation %.3f", progress->validation_log_likelihood);
    if (is_last || !is_terminal) putchar('\n');
    fflush(stdout);
    return 0;
}
