// What a host can see of its own process. None of this needs the library.
#ifndef PROCESS_H
#define PROCESS_H

#include <stddef.h>
#include <stdint.h>

// The locale, signal handlers and mask, environment, floating-point mode, umask, folder and open files.
typedef struct {
    char text[2048];
} Settings;
Settings settings(void);
// Ends the program if the settings have changed.
void require_settings(const Settings *before);

// The floating-point control register, without the record of past exceptions.
uint64_t float_mode(void);
void flush_subnormals(void);

// A number from /proc/self/status, such as "Threads:".
size_t status_of(const char *field);
// Waits until the process has so many threads: one that was joined stays listed for a moment.
void await_threads(size_t count);

uint64_t digest_of(uint64_t digest, const void *bytes, size_t len);

#endif
