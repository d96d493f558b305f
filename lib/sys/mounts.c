/* Parses /proc/self/mountinfo, and follows a path through a table of mounts. */
#include "sys/mounts.h"

#include <linux/magic.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

/* The first fields of a line of mountinfo. The file system's type follows later, after " - ". */
enum {
    MOUNTINFO_ID,
    MOUNTINFO_PARENT,
    MOUNTINFO_DEVICE,
    MOUNTINFO_ROOT,
    MOUNTINFO_POINT,
    MOUNTINFO_FIELD_COUNT
};

/* The kernel writes spaces and the like as a backslash and three octal digits. */
static char *unescape(const char *field)
{
    struct buf text = {0};
    while (*field) {
        if (*field == '\\' && strspn(field + 1, "01234567") >= 3) {
            buf_char(&text, (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0')));
            field += strlen("\\ooo");
        } else {
            buf_char(&text, *field++);
        }
    }
    return buf_take(&text);
}

uint32_t mount_type_magic(const char *type)
{
    static const struct {
        const char *type;
        uint32_t magic;
    } known[] = {
        {"tmpfs", TMPFS_MAGIC},
        {"ramfs", RAMFS_MAGIC},
        {"proc", PROC_SUPER_MAGIC},
        {"sysfs", SYSFS_MAGIC},
        {"devpts", DEVPTS_SUPER_MAGIC},
        {"mqueue", MQUEUE_MAGIC},
        {"overlay", OVERLAYFS_SUPER_MAGIC},
    };

    for (size_t i = 0; i < LENGTH(known); i++)
        if (streq(known[i].type, type))
            return known[i].magic;
    return 0;
}

static void add_line(mounts *table, char *line)
{
    const char *separator = strstr(line, " - ");
    char *fields[MOUNTINFO_FIELD_COUNT];
    for (size_t i = 0; i < LENGTH(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!separator || !line)
        return;

    char *colon;
    uint64_t major = strtoul(fields[MOUNTINFO_DEVICE], &colon, 10);
    uint64_t minor = strtoul(colon + 1, NULL, 10);
    const char *rest = separator + strlen(" - ");
    char *type = xmemdup(rest, strcspn(rest, " "));
    const char *peer_group = strstr(line, " shared:");
    vec_push(table, (struct mount_entry){
                        .id = strtoul(fields[MOUNTINFO_ID], NULL, 10),
                        .parent = strtoul(fields[MOUNTINFO_PARENT], NULL, 10),
                        .device = major << DEVICE_MINOR_BITS | minor,
                        .root = unescape(fields[MOUNTINFO_ROOT]),
                        .point = unescape(fields[MOUNTINFO_POINT]),
                        .type = type,
                        .magic = mount_type_magic(type),
                        .shared = peer_group && peer_group < separator,
                    });
}

void mounts_parse(char *mountinfo, mounts *table)
{
    for (char *line; (line = strsep(&mountinfo, "\n"));)
        add_line(table, line);
}

int mounts_read(mounts *table)
{
    AUTO(buf) struct buf text = {0};
    if (file_read("/proc/self/mountinfo", 64 * MIB, &text) < 0)
        return -1;

    mounts_parse(buf_text(&text), table);
    return 0;
}

/* For a NULL `parent`, this asks whether `mount` is a root of the table: one whose parent is not listed. */
static bool is_mounted_on(const mounts *table, const struct mount_entry *mount,
                          const struct mount_entry *parent)
{
    if (parent)
        return mount->parent == parent->id && mount != parent;

    vec_each(other, table)
        if (other->id == mount->parent && other != mount)
            return false;
    return true;
}

/* This descends as the kernel's path walk does. Of the mounts on the current one, the path enters the one
 * with the shortest mount point, which hides the others. */
const struct mount_entry *mounts_find(const mounts *table, const char *path,
                                      const struct mount_entry *ignored)
{
    const struct mount_entry *current = NULL;
    for (size_t depth = 0; depth < table->count; depth++) {
        const struct mount_entry *next = NULL;
        vec_each(mount, table) {
            if (mount == ignored || !path_below(path, mount->point) || !is_mounted_on(table, mount, current))
                continue;
            if (!next || strlen(mount->point) <= strlen(next->point))
                next = mount;
        }
        if (!next)
            break;
        current = next;
    }
    return current;
}

void mounts_cleanup(mounts *table)
{
    vec_each(mount, table) {
        free(mount->root);
        free(mount->point);
        free(mount->type);
    }
    free(table->at);
    *table = (mounts){0};
}
