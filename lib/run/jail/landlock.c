/*
 * The jail's Landlock rules: read what is mounted, and write only to the grants and the private directories.
 */
#include "run/jail/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

/* These are newer than the headers of some build hosts. Each ABI_ is the version that introduced one. */
#define ABI_REFER 2
#define ACCESS_REFER (1ULL << 13)
#define ABI_TRUNCATE 3
#define ACCESS_TRUNCATE (1ULL << 14)
#define ABI_SCOPES 6
#define SCOPE_ABSTRACT_UNIX_SOCKET (1ULL << 0)
#define SCOPE_SIGNAL (1ULL << 1)

#define FIRST_ABI_ACCESS (ACCESS_REFER - 1)

#define ACCESS_READING \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_FILE_WRITING (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

/* struct landlock_ruleset_attr, as of ABI_SCOPES. */
struct ruleset {
    uint64_t files, network, scopes;
};

static int allow_fd(int rules, int fd, uint64_t access)
{
    return (int)syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH,
                        &(struct landlock_path_beneath_attr){.allowed_access = access, .parent_fd = fd}, 0);
}

static int allow(int rules, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || allow_fd(rules, fd, access) < 0)
        return fail_errno("cannot give Landlock %s", path);
    return 0;
}

/*
 * Lets the command reopen /dev/stdout and the like, in the mode that they already have. Failures are ignored,
 * since Landlock refuses a rule for a pipe, which needs none.
 */
static void allow_standard_streams(int rules, uint64_t handled)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        uint64_t access = 0;

        if (mode != O_WRONLY)
            access |= LANDLOCK_ACCESS_FS_READ_FILE;
        if (mode != O_RDONLY)
            access |= ACCESS_FILE_WRITING & handled;
        allow_fd(rules, fd, access);
    }
}

static int allow_grants(int rules, const struct grants *grants, uint64_t all)
{
    if (allow(rules, "/", ACCESS_READING) < 0 || allow(rules, "/tmp", all) < 0 ||
        allow(rules, "/dev/shm", all) < 0 || allow(rules, "/dev/pts", ACCESS_FILE_WRITING & all) < 0)
        return -1;
    vec_each(grant, &grants->paths)
        if (grant->writable &&
            allow(rules, grant->path, grant->directory ? all : ACCESS_FILE_WRITING & all) < 0)
            return -1;
    return 0;
}

/* Without `grants`, everything below the root is allowed. */
static int restrict_files(const struct grants *grants)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return fail(
            "this kernel has no Landlock; it needs CONFIG_SECURITY_LANDLOCK, and landlock in its lsm= list");

    struct ruleset handled = {.files = FIRST_ABI_ACCESS};
    if (version >= ABI_REFER)
        handled.files |= ACCESS_REFER;
    if (version >= ABI_TRUNCATE)
        handled.files |= ACCESS_TRUNCATE;
    if (version >= ABI_SCOPES)
        handled.scopes = SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL;

    uint64_t all = handled.files;
    AUTO_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if ((grants ? allow_grants(rules, grants, all) : allow(rules, "/", all)) < 0)
        return -1;
    allow_standard_streams(rules, all);

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, rules, 0) < 0)
        return fail_errno("cannot start Landlock");
    return 0;
}

int confine_files(const struct grants *grants)
{
    return restrict_files(grants);
}

int confine_files_to_root(void)
{
    return restrict_files(NULL);
}
