/* Checks at the end of a run that a stream on disk is still what we wrote; see tamper_check.h. */
#include "evidence/bundle/tamper_check.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"
#include "base/units.h"

struct tamper_check {
    int fd;                 /* the same file, open for reading too */
    struct held_path *path; /* NULL if it has no name that the invoker can reach */
    off_t start, end;       /* the range that we have written */
    struct hasher *hasher;
};

struct tamper_check *tamper_check_new(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;

    /* A file that the invoker cannot open is out of the command's reach too. */
    WITH_RIGHTS(RIGHTS_INVOKER);
    int readable = fd_reopen(fd, O_RDWR);
    if (readable < 0)
        return NULL;

    struct tamper_check *check = NEW(struct tamper_check);
    check->fd = readable;
    check->start = fcntl(fd, F_GETFL) & O_APPEND ? status.st_size : lseek(fd, 0, SEEK_CUR);
    check->end = check->start;
    check->hasher = hasher_new();

    AUTO_FREE char *path = fd_path(fd);
    AUTO(held_path) struct held_path *held = path ? held_path_open(path) : NULL;
    if (held && held_path_is(held, fd)) {
        file_mark_own(held->directory, held->name, OWN_FILE_OUTPUT);
        check->path = TAKE(held);
    }
    return check;
}

void tamper_check_add(struct tamper_check *check, struct bytes written)
{
    hasher_add(check->hasher, written.data, written.size);
    check->end += (off_t)written.size;
}

static bool is_intact(struct tamper_check *check)
{
    struct digest written = hasher_finish(check->hasher);

    /* Read past `end` too, so that appended bytes change the digest. */
    char block[64 * KIB];
    for (off_t offset = check->start; offset <= check->end;) {
        ssize_t size = fd_read_at(check->fd, block, sizeof(block), offset);
        if (size <= 0)
            break;
        hasher_add(check->hasher, block, (size_t)size);
        offset += size;
    }

    struct digest found = hasher_finish(check->hasher);
    return bytes_equal(digest_bytes(&written), digest_bytes(&found));
}

/* Copies our file, which has lost its name but is still open, to `path`. */
static int restore_file(const struct tamper_check *check, const char *path)
{
    AUTO(atomic_file) struct atomic_file *file = atomic_file_open(path);
    if (!file)
        return -1;

    ssize_t count;
    for (off_t done = 0; (count = sendfile(file->fd, check->fd, &done, MIB)) != 0;)
        if (count < 0)
            return fail_errno("cannot write %s", path);
    return atomic_file_commit(file);
}

int tamper_check_finish(struct tamper_check *check)
{
    bool intact = is_intact(check);
    if (!intact && ftruncate(check->fd, check->start) < 0)
        return fail_errno("another process changed it during the run, and it cannot be emptied");

    if (check->path && !held_path_is(check->path, check->fd)) {
        AUTO_FREE char *path = held_path_revive(check->path) < 0 ? NULL : held_path_locate(check->path);
        if (!path)
            return fail("its directory was removed during the run");
        if (restore_file(check, path) < 0)
            return fail_in("it was replaced or removed during the run");
        if (intact)
            return fail("it was replaced or removed during the run; the true recording is now in %s", path);
    }
    return intact ? 0 : fail("another process changed it during the run, so it has been emptied");
}

void tamper_check_free(struct tamper_check *check)
{
    if (!check)
        return;
    fd_cleanup(&check->fd);
    held_path_free(check->path);
    hasher_free(check->hasher);
    free(check);
}
