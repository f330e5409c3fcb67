// Files and child processes, for the tests in this folder. Files are written to the working directory.
#ifndef SUPPORT_H
#define SUPPORT_H

#include "check.h"

#define FROZEN_MODEL "format-1/model.bspn"

// A small file's bytes, and a NUL after them.
typedef struct {
    uint8_t bytes[1 << 13];
    size_t len;
} contents;

contents read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t len);

// A model file with a stretch replaced, and a checksum to match. The stretch starts with `from` and ends with
// the next `until`, which may be the end of `from`. Spaces make up the length.
contents edited(contents file, const char *from, char until, const char *replacement);

// Runs the work in a process of its own, and returns that one's exit status, or minus its fatal signal.
int in_child(void (*work)(void));

void test_frozen_file(void);
void test_limits(void);
void test_saving(void);
void test_text(void);

#endif
