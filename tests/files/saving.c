// Saves and exports that go wrong part of the way. This program's own write, fsync and fdatasync take the
// place of the C library's, in blockspn too.
#include "support.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char PATH[] = "saves/model";

typedef bspn_error *(*writer)(const bspn_model *, const char *);
static const writer WRITERS[] = {bspn_model_save, bspn_model_export_deeprob, bspn_model_export_dot};

static writer save;
static bspn_model *model;
static enum { NO_FAULT, FULL_DISK, KILL } fault;
// Bytes that can be written before the fault. If that is enough, the flush meets it.
static size_t room;

static int meet_fault(void) {
    if (fault == KILL) raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t len) {
    if (fault != NO_FAULT && file > STDERR_FILENO && len > 0) {
        if (room == 0) return meet_fault();
        if (len > room) len = room;
        room -= len;
    }
    return syscall(SYS_write, file, bytes, len);
}

int fsync(int file) {
    return fault == NO_FAULT ? (int)syscall(SYS_fsync, file) : meet_fault();
}

int fdatasync(int file) {
    return fsync(file);
}

// Removes the files in the folder, hidden ones included, and counts them.
static size_t empty_folder(void) {
    glob_t found;
    size_t count = 0;
    glob("saves/*", GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) count += unlink(found.gl_pathv[i]) == 0;
    globfree(&found);
    return count;
}

static void check_holds(const char *path, const contents *expected) {
    contents found = read_file(path);
    CHECK(found.len == expected->len && memcmp(found.bytes, expected->bytes, found.len) == 0);
}

// Has every writer, with room for none, some or all of its bytes, make an attempt over an earlier file and
// where there is none.
static void after_each_attempt(void (*attempt)(void), bool may_litter) {
    contents earlier = read_file(FROZEN_MODEL);
    for (size_t i = 0; i < LEN(WRITERS); i++) {
        save = WRITERS[i];
        OK(save(model, "whole"));
        contents whole = read_file("whole");
        size_t rooms[] = {0, 1, whole.len / 2, whole.len - 1, whole.len};
        for (size_t j = 0; j < LEN(rooms); j++) {
            room = rooms[j];
            attempt();
            CHECK(access(PATH, F_OK) != 0);

            write_file(PATH, earlier.bytes, earlier.len);
            room = rooms[j];
            attempt();
            check_holds(PATH, &earlier);

            OK(save(model, PATH));
            check_holds(PATH, &whole);
            CHECK(empty_folder() == 1 || may_litter);
        }
    }
}

static void save_on_a_full_disk(void) {
    fault = FULL_DISK;
    bspn_error *error = save(model, PATH);
    fault = NO_FAULT;
    CHECK(error != NULL && strstr(bspn_error_message(error), strerror(ENOSPC)) != NULL);
    REFUSED(error, IO, PATH);
}

static void save_until_killed(void) {
    fault = KILL;
    OK(save(model, PATH));
}

static void save_in_a_killed_child(void) {
    CHECK(in_child(save_until_killed) == -SIGKILL);
}

static void a_full_disk_leaves_the_earlier_file_and_nothing_else(void) {
    after_each_attempt(save_on_a_full_disk, false);
}

static void a_killed_save_leaves_the_earlier_file(void) {
    after_each_attempt(save_in_a_killed_child, true);
}

static void a_missing_folder_is_named_and_changes_nothing(void) {
    contents earlier = read_file(FROZEN_MODEL);
    write_file(PATH, earlier.bytes, earlier.len);
    const char *paths[] = {"saves/absent/model", "saves/absent/../model", "saves/model/model",
                           "saves/model/"};
    for (size_t i = 0; i < LEN(WRITERS); i++)
        for (size_t j = 0; j < LEN(paths); j++) REFUSED(WRITERS[i](model, paths[j]), IO, paths[j]);
    check_holds(PATH, &earlier);
    CHECK(empty_folder() == 1);
}

void test_saving(void) {
    CHECK(mkdir("saves", S_IRWXU) == 0);
    model = pair_model();
    RUN(a_full_disk_leaves_the_earlier_file_and_nothing_else);
    RUN(a_killed_save_leaves_the_earlier_file);
    RUN(a_missing_folder_is_named_and_changes_nothing);
    bspn_model_free(model);
}
