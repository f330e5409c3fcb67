#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

static FILE *open_file(const char *path, const char *mode) {
    FILE *stream = fopen(path, mode);
    if (stream) return stream;
    perror(path);
    exit(EXIT_FAILURE);
}

contents read_file(const char *path) {
    contents file = {{0}, 0};
    FILE *stream = open_file(path, "rb");
    file.len = fread(file.bytes, 1, sizeof file.bytes - 1, stream);
    CHECK(feof(stream));
    fclose(stream);
    return file;
}

void write_file(const char *path, const void *bytes, size_t len) {
    // File systems flush a file that is written over, which is slow.
    remove(path);
    FILE *stream = open_file(path, "wb");
    CHECK(fwrite(bytes, 1, len, stream) == len && fflush(stream) == 0);
    fclose(stream);
}

static uint32_t crc32(const uint8_t *bytes, size_t len) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < len; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320u);
    }
    return ~crc;
}

contents edited(contents file, const char *from, char until, const char *replacement) {
    uint8_t *start = memmem(file.bytes, file.len, from, strlen(from));
    CHECK(start != NULL);
    size_t len = strlen(from);
    while (start[len - 1] != until) len++;
    CHECK(strlen(replacement) <= len);
    memcpy(memset(start, ' ', len), replacement, strlen(replacement));
    uint32_t checksum = crc32(file.bytes, file.len - sizeof checksum);
    memcpy(file.bytes + file.len - sizeof checksum, &checksum, sizeof checksum);
    return file;
}

int in_child(void (*work)(void)) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        work();
        _exit(EXIT_SUCCESS);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
