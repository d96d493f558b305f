#include "run/jail/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

/* Newer than some builds' headers. Version 2 brought the first, 3 the second, and 6 the scopes. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define SCOPE_SOCKETS_AND_SIGNALS 3

#define READING (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING_A_FILE (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

struct ruleset {
    uint64_t files, network, scopes;
};

static int allow_fd(int rules, int fd, uint64_t access)
{
    return (int)syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH,
                        &(struct landlock_path_beneath_attr){access, fd}, 0);
}

static int allow(int rules, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 || allow_fd(rules, fd, access) < 0 ? fail_errno("cannot give Landlock %s", path) : 0;
}

/* So that /dev/stdout can be opened, for no more than it is open for. A pipe needs no rule, and takes none.
 */
static void allow_standard_streams(int rules, uint64_t handled)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        allow_fd(rules, fd,
                 (mode != O_WRONLY ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
                     (mode != O_RDONLY ? WRITING_A_FILE & handled : 0));
    }
}

int confine_files(const struct grants *grants)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return fail(
            "this kernel has no Landlock; it needs CONFIG_SECURITY_LANDLOCK, and landlock in its lsm= list");
    uint64_t all =
        (ACCESS_REFER - 1) | (version >= 2 ? ACCESS_REFER : 0) | (version >= 3 ? ACCESS_TRUNCATE : 0);
    AUTO_CLOSE int rules = (int)syscall(
        SYS_landlock_create_ruleset,
        &(struct ruleset){.files = all, .network = 0, .scopes = version >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0},
        sizeof(struct ruleset), 0);
    if (allow(rules, "/", READING) < 0 || allow(rules, "/tmp", all) < 0 ||
        allow(rules, "/dev/shm", all) < 0 || allow(rules, "/dev/pts", WRITING_A_FILE & all) < 0)
        return -1;
    vec_each(grant, &grants->paths)
        if (grant->writable && allow(rules, grant->path, grant->directory ? all : WRITING_A_FILE & all) < 0)
            return -1;
    allow_standard_streams(rules, all);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, rules, 0) < 0)
        return fail_errno("cannot start Landlock");
    return 0;
}
