/*
 * Finds in /proc the process that keeps others waiting: by holding a file lock, or by not calling accept().
 */
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "sys/proc_stats.h"
#include "sys/processes.h"

/* A listening socket is among the first things that a server opens. */
#define SEARCHED_FD_LIMIT 64

/* The columns of /proc/net/tcp. */
enum {
    COLUMN_STATE = 3,
    COLUMN_QUEUES = 4, /* TX:RX, where a listener's RX is the length of its accept queue */
    COLUMN_INODE = 9,
    COLUMN_COUNT
};

struct accept_queue {
    uint64_t length;
    uint64_t inode; /* of the listening socket */
};

/* A line of /proc/locks reads "1: FLOCK ADVISORY WRITE PID ...". The lines of those who wait for that lock
 * follow it, and have "->" after the number. */
uint32_t proc_lock_holder(uint32_t pid)
{
    AUTO(buf) struct buf text = {0};
    file_read("/proc/locks", MIB, &text);

    uint64_t holder = 0;
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        uint64_t owner = process_figure(line, " WRITE ") ?: process_figure(line, " READ ");
        if (!strstr(line, "->"))
            holder = owner;
        else if (owner == pid)
            return holder <= INT32_MAX ? (uint32_t)holder : 0; /* an OFD lock has the pid -1 */
    }
    return 0;
}

static uint32_t owner_of_socket(uint64_t inode)
{
    AUTO_FREE char *wanted = xprintf("socket:[%" PRIu64 "]", inode);
    AUTO(pids) pids all = {0};
    processes_list("/proc", &all);

    vec_each(pid, &all) {
        AUTO_FREE char *directory = xprintf("/proc/%d/fd", *pid);
        AUTO(pids) pids fds = {0};
        processes_list(directory, &fds);

        for (size_t i = 0; i < MIN(fds.count, SEARCHED_FD_LIMIT); i++) {
            AUTO_FREE char *link = xprintf("%s/%d", directory, fds.at[i]);
            AUTO_FREE char *target = file_link_target(link);
            if (target && streq(target, wanted))
                return (uint32_t)*pid;
        }
    }
    return 0;
}

/* Parses a line of /proc/net/tcp. Returns false unless it is a listening socket. */
static bool parse_listener(char *line, struct accept_queue *queue)
{
    char *columns[COLUMN_COUNT], *rest = NULL;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = strtok_r(i == 0 ? line : NULL, " ", &rest) ?: "";

    const char *colon = strchr(columns[COLUMN_QUEUES], ':');
    queue->length = colon ? strtoull(colon + 1, NULL, 16) : 0;
    queue->inode = strtoull(columns[COLUMN_INODE], NULL, 10);
    return strtoul(columns[COLUMN_STATE], NULL, 16) == TCP_LISTEN;
}

static void find_longer_queue(const char *path, struct accept_queue *longest)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;

    /* Listeners come first, after the heading. The rest of the file can be huge, and is not read. */
    char line[512];
    struct accept_queue queue;
    if (fgets(line, sizeof(line), file))
        while (fgets(line, sizeof(line), file) && parse_listener(line, &queue))
            if (queue.length > longest->length)
                *longest = queue;
    fclose(file);
}

uint32_t proc_slowest_listener(uint64_t *queued)
{
    struct accept_queue longest = {0};
    find_longer_queue("/proc/net/tcp", &longest);
    find_longer_queue("/proc/net/tcp6", &longest);

    *queued = longest.length;
    return longest.inode ? owner_of_socket(longest.inode) : 0;
}
