#include "process.h"

#include <assert.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
uint64_t float_mode(void) {
    return __builtin_ia32_stmxcsr() & ~0x3fu;
}

void flush_subnormals(void) {
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
}
#else
uint64_t float_mode(void) {
    return __builtin_aarch64_get_fpcr();
}

void flush_subnormals(void) {
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
}
#endif

uint64_t digest_of(uint64_t digest, const void *bytes, size_t len) {
    for (size_t i = 0; i < len; i += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, len - i < 8 ? len - i : 8);
        digest = (digest ^ digest >> 29 ^ word) * 0x9e3779b97f4a7c15u + 1;
    }
    return digest;
}

Settings settings(void) {
    uint64_t signals = 0, environment = 0;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        // The stand-in driver catches its kernels' faults.
        if (number == SIGSEGV && getenv("USES_STAND_IN")) continue;
        const intptr_t fields[] = {(intptr_t)action.sa_handler, action.sa_flags & SA_RESTART,
                                   sigismember(&blocked, number)};
        signals = digest_of(signals, fields, sizeof fields);
    }
    for (char **entry = environ; *entry; entry++)
        environment = digest_of(environment, *entry, strlen(*entry));
    int files = 0;
    for (int file = 0; file < 256; file++) files += fcntl(file, F_GETFD) != -1;
    mode_t mask = umask(0);
    umask(mask);
    char folder[1024];
    Settings now;
    snprintf(now.text, sizeof now.text,
             "locale %s, signals %jx, environment %jx, mode %jx, umask %o, %d files, in %s",
             setlocale(LC_ALL, NULL), (uintmax_t)signals, (uintmax_t)environment, (uintmax_t)float_mode(),
             mask, files, getcwd(folder, sizeof folder));
    return now;
}

void require_settings(const Settings *before) {
    Settings now = settings();
    if (strcmp(before->text, now.text) == 0) return;
    fprintf(stderr, "before: %s\nafter:  %s\n", before->text, now.text);
    exit(EXIT_FAILURE);
}

size_t status_of(const char *field) {
    char text[8192] = "";
    int file = open("/proc/self/status", O_RDONLY);
    ssize_t len = read(file, text, sizeof text - 1);
    close(file);
    const char *line = strstr(text, field);
    assert(len > 0 && line);
    return strtoul(line + strlen(field), NULL, 10);
}

void await_threads(size_t count) {
    for (int tries = 0; status_of("Threads:") != count; tries++) {
        assert(tries < 30000);
        usleep(1000);
    }
}
