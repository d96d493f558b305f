#include "evidence/bundle/tamper_check.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"
#include "base/units.h"

struct seal {
    int fd;                 /* the same file, open for reading too */
    struct held_path *path; /* NULL if it has no name that the invoker can reach */
    off_t start, end;
    struct hasher *hasher;
};

struct seal *seal_new(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;

    /* A file that the invoker cannot open is out of the command's reach too. */
    WITH_RIGHTS(RIGHTS_INVOKER);
    int readable = fd_reopen(fd, O_RDWR);
    if (readable < 0)
        return NULL;

    struct seal *seal = NEW(struct seal);
    seal->fd = readable;
    seal->start = fcntl(fd, F_GETFL) & O_APPEND ? status.st_size : lseek(fd, 0, SEEK_CUR);
    seal->end = seal->start;
    seal->hasher = hasher_new();

    AUTO_FREE char *path = fd_path(fd);
    AUTO(held_path) struct held_path *held = path ? held_path_open(path) : NULL;
    if (held && held_path_is(held, fd)) {
        file_mark_own(held->directory, held->name, OWN_FILE_OUTPUT);
        seal->path = TAKE(held);
    }
    return seal;
}

void seal_add(struct seal *seal, struct bytes written)
{
    hasher_add(seal->hasher, written.data, written.size);
    seal->end += (off_t)written.size;
}

static bool is_intact(struct seal *seal)
{
    struct digest written = hasher_finish(seal->hasher);
    char block[64 * KIB];
    ssize_t size;
    for (off_t at = seal->start;
         at <= seal->end && (size = fd_read_at(seal->fd, block, sizeof(block), at)) > 0; at += size)
        hasher_add(seal->hasher, block, (size_t)size);

    struct digest found = hasher_finish(seal->hasher);
    return bytes_equal(digest_bytes(&written), digest_bytes(&found));
}

static int put_back(const struct seal *seal, const char *path)
{
    AUTO(atomic_file) struct atomic_file *file = atomic_file_open(path);
    if (!file)
        return -1;

    ssize_t count;
    for (off_t done = 0; (count = sendfile(file->fd, seal->fd, &done, MIB)) != 0;)
        if (count < 0)
            return fail_errno("cannot write %s", path);
    return atomic_file_commit(file);
}

int seal_check(struct seal *seal)
{
    bool intact = is_intact(seal);
    if (!intact && ftruncate(seal->fd, seal->start) < 0)
        return fail_errno("another process changed it during the run, and it cannot be emptied");

    if (seal->path && !held_path_is(seal->path, seal->fd)) {
        AUTO_FREE char *path = held_path_revive(seal->path) < 0 ? NULL : held_path_locate(seal->path);
        if (!path)
            return fail("its directory was removed during the run");
        if (put_back(seal, path) < 0)
            return fail_in("it was replaced or removed during the run");
        if (intact)
            return fail("it was replaced or removed during the run; the true recording is now in %s", path);
    }
    return intact ? 0 : fail("another process changed it during the run, so it has been emptied");
}

void seal_free(struct seal *seal)
{
    if (!seal)
        return;
    fd_cleanup(&seal->fd);
    held_path_free(seal->path);
    hasher_free(seal->hasher);
    free(seal);
}
