/* Switches a thread's effective ids between root and the user who called sudo. rights.h has the rules. */
#include "base/rights.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"

#define UNCHANGED (-1)

struct effective_ids {
    uid_t uid;
    gid_t gid;
    group_list groups;
};

static struct effective_ids invoker, root;
static bool under_sudo; /* `invoker` is a user other than root, and both structs are filled in */

void rights_find_groups(const char *name, gid_t gid, group_list *groups)
{
    int count = 0;
    getgrouplist(name, gid, NULL, &count);
    groups->at = xcalloc((size_t)count, sizeof(gid_t));
    if (getgrouplist(name, gid, groups->at, &count) >= 0)
        groups->count = (size_t)count;
}

/* It uses raw system calls, because glibc's wrappers would change the ids of every thread. */
static int set_thread_ids(const struct effective_ids *ids)
{
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);

    /* Only root may change the groups, so become root first and set the user id last. */
    if (syscall(SYS_setresuid, UNCHANGED, 0, UNCHANGED) < 0 ||
        syscall(SYS_setgroups, ids->groups.count, ids->groups.at) < 0 ||
        syscall(SYS_setresgid, UNCHANGED, ids->gid, UNCHANGED) < 0 ||
        syscall(SYS_setresuid, UNCHANGED, ids->uid, UNCHANGED) < 0)
        return fail_errno("cannot take the rights of user %u, whom SUDO_UID names", invoker.uid);

    /* The kernel resets both of these whenever an effective id changes. */
    prctl(PR_SET_PDEATHSIG, death_signal);
    prctl(PR_SET_DUMPABLE, 0);
    return 0;
}

/* LeakSanitizer traces the process at its exit, which needs root. */
static void regain_root(void)
{
    rights_switch(RIGHTS_ROOT);
}

int rights_init(void)
{
    if (!host_sudo_user(&invoker.uid, &invoker.gid) || invoker.uid == 0)
        return 0;

    const struct passwd *account = getpwuid(invoker.uid);
    if (account)
        rights_find_groups(account->pw_name, invoker.gid, &invoker.groups);

    int count = MAX(getgroups(0, NULL), 0);
    root.gid = getegid();
    root.groups.at = xcalloc((size_t)count + 1, sizeof(gid_t));
    root.groups.count = (size_t)MAX(getgroups(count, root.groups.at), 0);

    if (set_thread_ids(&invoker) < 0)
        return -1;
    under_sudo = true;
    atexit(regain_root);
    return 0;
}

bool rights_are_split(void)
{
    return under_sudo;
}

void rights_forget_invoker(void)
{
    under_sudo = false;
}

enum rights rights_switch(enum rights wanted)
{
    if (!under_sudo)
        return wanted;

    int saved_errno = errno;
    enum rights previous = geteuid() == 0 ? RIGHTS_ROOT : RIGHTS_INVOKER;
    /* Going on with the wrong rights would be worse than stopping here. */
    if (wanted != previous && set_thread_ids(wanted == RIGHTS_ROOT ? &root : &invoker) < 0) {
        fprintf(stderr, "%s\n", error_message());
        _exit(2);
    }
    errno = saved_errno;
    return previous;
}
