#include "sys/processes.h"

#include <dirent.h>

#include "base/file.h"
#include "base/map.h"
#include "base/rights.h"
#include "base/units.h"

bool pids_contain(const pids *list, pid_t pid)
{
    vec_each(item, list)
        if (*item == pid)
            return true;
    return false;
}

void processes_list(const char *directory, pids *found)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    DIR *listing = opendir(directory);
    int64_t pid;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] <= '9' && parse_number(entry->d_name, &pid) == 0)
            vec_push(found, (pid_t)pid);
    if (listing)
        closedir(listing);
}

void process_threads(pid_t pid, pids *found)
{
    AUTO_FREE char *tasks = xprintf("/proc/%d/task", pid);
    processes_list(tasks, found);
}

int process_read(pid_t pid, const char *name, struct buf *out)
{
    AUTO_FREE char *path = xprintf("/proc/%d/%s", pid, name);
    WITH_RIGHTS(RIGHTS_ROOT);
    return file_read(path, 64 * MIB, out);
}

char *process_link(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xprintf("/proc/%d/%s", pid, name);
    WITH_RIGHTS(RIGHTS_ROOT);
    return file_link_target(path);
}

uint64_t process_figure(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void release_children(void *children)
{
    pids_cleanup(children);
    free(children);
}

void processes_below(pid_t ancestor, const pids *ignored, pids *found)
{
    AUTO(pids) pids all = {0};
    struct map children = {0};
    processes_list("/proc", &all);
    vec_each(pid, &all) {
        AUTO(buf) struct buf status = {0};
        if ((ignored && pids_contain(ignored, *pid)) || process_read(*pid, "status", &status) < 0)
            continue;
        /* A process whose first thread has ended looks like a zombie while its others run on. */
        if (strstr(buf_text(&status), "\nState:\tZ") && process_figure(status.data, "\nThreads:") <= 1)
            continue;
        pid_t parent = (pid_t)process_figure(status.data, "\nPPid:");
        pids *siblings = map_make(&children, KEY(parent), sizeof(pids));
        vec_push(siblings, *pid);
    }
    for (size_t next = found->count;; ancestor = found->at[next++]) {
        pids *below = map_remove(&children, KEY(ancestor));
        if (below) {
            vec_each(pid, below)
                vec_push(found, *pid);
            release_children(below);
        }
        if (next == found->count)
            break;
    }
    map_clear(&children, release_children);
}

pid_t process_of_thread(pid_t tid)
{
    AUTO(buf) struct buf status = {0};
    process_read(tid, "status", &status);
    return (pid_t)process_figure(buf_text(&status), "\nTgid:");
}

/* A line reads: START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
void process_mappings(pid_t pid, mappings *found)
{
    AUTO(buf) struct buf text = {0};
    process_read(pid, "maps", &text);
    for (char *rest = buf_text(&text), *at; (at = strsep(&rest, "\n")) && *at;) {
        struct mapping mapping = {.start = strtoull(at, &at, 16)};
        mapping.end = strtoull(at + 1, &at, 16);
        mapping.readable = at[1] == 'r';
        mapping.writable = at[2] == 'w';
        mapping.executable = at[3] == 'x';
        mapping.shared = at[4] == 's';
        mapping.offset = strtoull(at + 5, &at, 16);
        mapping.device = strtoull(at, &at, 16) << 20;
        mapping.device |= strtoull(at + 1, &at, 16);
        mapping.inode = strtoull(at, &at, 10);
        at += strspn(at, " ");
        mapping.removed = ends_with(at, " (deleted)");
        mapping.path = xmemdup(at, strlen(at) - (mapping.removed ? strlen(" (deleted)") : 0));
        vec_push(found, mapping);
    }
}

void mappings_cleanup(mappings *list)
{
    vec_each(mapping, list)
        free(mapping->path);
    free(list->at);
    *list = (mappings){0};
}
