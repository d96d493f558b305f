/* Writes the id maps of a new user namespace. */
#include "sys/users.h"

#include <sys/prctl.h>

#include "base/error.h"
#include "base/file.h"

int users_map_self(uid_t uid, gid_t gid)
{
    AUTO_FREE char *users = xprintf("%u %u 1", uid, uid);
    AUTO_FREE char *groups = xprintf("%u %u 1", gid, gid);

    /* The files in /proc/self of a process that is not dumpable belong to root. */
    prctl(PR_SET_DUMPABLE, 1);
    bool mapped = file_put("/proc/self/setgroups", "deny") == 0 &&
                  file_put("/proc/self/uid_map", users) == 0 && file_put("/proc/self/gid_map", groups) == 0;
    prctl(PR_SET_DUMPABLE, 0);
    return mapped ? 0 : fail_in("this kernel restricts user namespaces");
}
