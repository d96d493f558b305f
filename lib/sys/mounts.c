#include "sys/mounts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

/* The kernel writes spaces and the like as \ooo. */
static char *unescape(const char *field)
{
    struct buf text = {0};
    for (; *field; field++) {
        bool escaped = *field == '\\' && strspn(field + 1, "01234567") >= 3;
        buf_char(&text,
                 (char)(escaped ? (field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0') : *field));
        field += escaped ? 3 : 0;
    }
    return buf_take(&text);
}

int mounts_read(mounts *table)
{
    AUTO(buf) struct buf text = {0};
    if (file_read("/proc/self/mountinfo", 64 * MIB, &text) < 0)
        return -1;
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        char *type = strstr(line, " - "), *fields[5], *minor;
        for (size_t i = 0; i < LENGTH(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!type || !line)
            continue;
        type += strlen(" - ");
        uint64_t major = strtoul(fields[2], &minor, 10);
        vec_push(table, (struct mount_entry){.id = strtoul(fields[0], NULL, 10),
                                             .parent = strtoul(fields[1], NULL, 10),
                                             .device = major << 20 | strtoul(minor + 1, NULL, 10),
                                             .root = unescape(fields[3]),
                                             .point = unescape(fields[4]),
                                             .type = xmemdup(type, strcspn(type, " "))});
    }
    return 0;
}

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

/* As the kernel does it: of the mounts on the current one, the first that the path passes hides the rest. */
const struct mount_entry *mounts_find(const mounts *table, const char *path,
                                      const struct mount_entry *ignored)
{
    const struct mount_entry *current = NULL;
    for (size_t depth = 0; depth < table->count; depth++) {
        const struct mount_entry *next = NULL;
        vec_each(mount, table)
            if (mount != ignored && path_below(path, mount->point) && is_mounted_on(table, mount, current) &&
                (!next || strlen(mount->point) <= strlen(next->point)))
                next = mount;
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
