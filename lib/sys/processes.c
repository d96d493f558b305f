/* Lists processes and their descendants, and reads the files under /proc/PID. */
#include "sys/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

#include "base/file.h"
#include "base/map.h"
#include "base/units.h"

#define STAT_PPID 4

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
    if (!listing)
        return;

    for (struct dirent *entry; (entry = readdir(listing));) {
        int64_t number;
        if (entry->d_name[0] <= '9' && parse_number(entry->d_name, &number) == 0)
            vec_push(found, (pid_t)number);
    }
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

uint64_t process_stat_field(const char *text, int field)
{
    /* The second field is the process's name, which may hold anything. */
    const int name_field = 2;
    const char *at = strrchr(text, ')');

    for (int passed = name_field; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

char thread_state(pid_t tid)
{
    /* The file of the whole process adds up the figures of all its threads. */
    AUTO_FREE char *name = xprintf("task/%d/stat", tid);
    AUTO(buf) struct buf stat = {0};

    process_read(tid, name, &stat);
    const char *name_end = strrchr(buf_text(&stat), ')');
    if (!name_end || !name_end[1])
        return 0;
    return name_end[2];
}

pid_t thread_own_id(pid_t tid)
{
    AUTO(buf) struct buf status = {0};
    if (process_read(tid, "status", &status) < 0)
        return 0;

    /* The line has an id for each namespace, and ends with the innermost. */
    char *line = strstr(buf_text(&status), "\nNSpid:\t");
    if (!line)
        return tid;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

/* A process whose first thread has ended looks like a zombie while its other threads run on. */
static bool status_is_of_zombie(const char *status)
{
    return strstr(status, "\nState:\tZ") && process_figure(status, "\nThreads:") <= 1;
}

pid_t process_parent(pid_t pid)
{
    AUTO(buf) struct buf stat = {0};
    if (process_read(pid, "stat", &stat) < 0)
        return -1;
    return (pid_t)process_stat_field(buf_text(&stat), STAT_PPID);
}

bool process_is_live(pid_t pid)
{
    AUTO(buf) struct buf status = {0};
    return process_read(pid, "status", &status) == 0 && !status_is_of_zombie(buf_text(&status));
}

int64_t process_cpu_time(pid_t pid)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return -1;
    return file_time(used);
}

int thread_open_memory(pid_t tid, enum rights rights)
{
    WITH_RIGHTS(rights);
    AUTO_FREE char *path = xprintf("/proc/%d/mem", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Once the first thread has ended, the memory can be reached only through another. */
int process_open_memory(pid_t pid, enum rights rights)
{
    AUTO(pids) pids threads = {0};
    if (thread_state(pid) != 'Z')
        return thread_open_memory(pid, rights);

    process_threads(pid, &threads);
    return threads.count > 1 ? thread_open_memory(threads.at[1], rights) : -1;
}

bool thread_has_default_action(pid_t tid, int signal)
{
    AUTO(buf) struct buf status = {0};
    process_read(tid, "status", &status);
    const char *ignored = strstr(buf_text(&status), "\nSigIgn:");
    const char *caught = strstr(status.data, "\nSigCgt:");
    if (!ignored || !caught)
        return false;

    uint64_t handled =
        strtoull(ignored + strlen("\nSigIgn:"), NULL, 16) | strtoull(caught + strlen("\nSigCgt:"), NULL, 16);
    return !(handled & UINT64_C(1) << (signal - 1));
}

static void free_children(void *children)
{
    pids_cleanup(children);
    free(children);
}

/* Maps the pid of each parent to the list of its live children. */
static void index_children(const pids *ignored, struct map *children)
{
    AUTO(pids) pids all = {0};
    processes_list("/proc", &all);

    vec_each(pid, &all) {
        AUTO(buf) struct buf status = {0};
        if ((ignored && pids_contain(ignored, *pid)) || process_read(*pid, "status", &status) < 0)
            continue;

        if (status_is_of_zombie(buf_text(&status)))
            continue;

        pid_t parent = (pid_t)process_figure(status.data, "\nPPid:");
        pids *siblings = map_make(children, KEY(parent), sizeof(pids));
        vec_push(siblings, *pid);
    }
}

/* Each list is removed as it is used, so that pids reused during the scan cannot make a cycle. */
static void move_children(struct map *children, pid_t parent, pids *found)
{
    pids *list = map_remove(children, KEY(parent));
    if (!list)
        return;

    vec_each(pid, list)
        vec_push(found, *pid);
    free_children(list);
}

void processes_below(pid_t ancestor, const pids *ignored, pids *found)
{
    struct map children = {0};
    index_children(ignored, &children);

    /* A breadth-first search, with the new part of `found` as its queue. */
    size_t next = found->count;
    move_children(&children, ancestor, found);
    while (next < found->count)
        move_children(&children, found->at[next++], found);
    map_clear(&children, free_children);
}

pid_t process_of_thread(pid_t tid)
{
    AUTO(buf) struct buf status = {0};
    process_read(tid, "status", &status);
    return (pid_t)process_figure(buf_text(&status), "\nTgid:");
}

/* A line reads: START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static struct mapping parse_mapping(char *at)
{
    struct mapping mapping = {0};
    mapping.start = strtoull(at, &at, 16);
    mapping.end = strtoull(at + 1, &at, 16);

    const char *permissions = at + 1;
    mapping.readable = permissions[0] == 'r';
    mapping.writable = permissions[1] == 'w';
    mapping.executable = permissions[2] == 'x';
    mapping.shared = permissions[3] == 's';

    mapping.offset = strtoull(permissions + strlen("rwxp"), &at, 16);
    mapping.device = strtoull(at, &at, 16) << DEVICE_MINOR_BITS;
    mapping.device |= strtoull(at + 1, &at, 16);
    mapping.inode = strtoull(at, &at, 10);

    const char *path = at + strspn(at, " ");
    mapping.removed = ends_with(path, " (deleted)");
    mapping.path = xmemdup(path, strlen(path) - (mapping.removed ? strlen(" (deleted)") : 0));
    return mapping;
}

void process_mappings(pid_t pid, mappings *found)
{
    AUTO(buf) struct buf text = {0};
    process_read(pid, "maps", &text);
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n")) && *line;)
        vec_push(found, parse_mapping(line));
}

void mappings_cleanup(mappings *list)
{
    vec_each(mapping, list)
        free(mapping->path);
    free(list->at);
    *list = (mappings){0};
}
