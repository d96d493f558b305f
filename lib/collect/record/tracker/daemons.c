/*
 * Work that the recorded processes hand to others: over a unix socket, through a FIFO, or in /proc.
 *
 * A daemon outside the recording can change files and run commands for its client, unseen. So the first
 * contact with each is a blind spot. The event names the daemon's address and command line, which lets a
 * claims file say that it trusts that daemon.
 */
#include "collect/record/tracker/daemons.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/address.h"
#include "base/file.h"
#include "base/host.h"
#include "base/words.h"

#define DAEMON_ASPECTS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_PACKETS)
#define DAEMON_LIMIT 1000
#define SOCKET_TABLE_LIMIT (64 * MIB)

/* What the recorded processes did with one named pipe. */
struct fifo {
    uint32_t writer;
    bool made, opened_to_read, opened_both_ways;
    uint64_t bytes_written, bytes_read;
};

/* The names by which a claims file may refer to the daemon. */
static void list_addresses(const struct tracker *tracker, const char *address, struct buf *list)
{
    if (*address)
        buf_item(list, address);
    if (tracker->offline || !starts_with(address, UNIX_PREFIX "/"))
        return;

    /* A socket can have several paths, as in /var/run and /run. */
    AUTO_FREE char *resolved = file_resolve(address + strlen(UNIX_PREFIX));
    if (!streq(resolved, address + strlen(UNIX_PREFIX)))
        buf_printf(list, UNIX_PREFIX "%s%c", resolved, '\0');
}

/* The sockets that have this address, as /proc/PID/fd names them: the listening one and those it accepted. */
static void list_sockets(const char *address, strings *names)
{
    AUTO(buf) struct buf table = {0};
    AUTO_FREE char *ending = xprintf(" %s", address + strlen(UNIX_PREFIX));

    file_read("/proc/net/unix", SOCKET_TABLE_LIMIT, &table);
    for (char *rest = buf_text(&table), *line; (line = strsep(&rest, "\n"));) {
        if (!ends_with(line, ending))
            continue;
        line[strlen(line) - strlen(ending)] = '\0';
        vec_push(names, xprintf("socket:[%s]", (strrchr(line, ' ') ?: " ") + 1));
    }
}

static bool holds_any(pid_t pid, const strings *sockets)
{
    AUTO(pids) pids fds = {0};
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", pid);

    processes_list(directory, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *name = xprintf("fd/%d", *fd);
        AUTO_FREE char *target = process_link(pid, name);
        if (target && strings_contain(sockets, target))
            return true;
    }
    return false;
}

static bool is_live_daemon(pid_t pid)
{
    AUTO(buf) struct buf name = {0};
    AUTO_FREE char *program = pid ? process_link(pid, "exe") : NULL;
    return program && process_read(pid, "comm", &name) == 0 && !streq(buf_text(&name), "systemd\n");
}

/* `listener` is the process that called listen, or 0 if the backend cannot tell. It is often systemd, or has
 * forked the daemon and exited. In those cases the daemon is whichever process holds the socket. */
static pid_t find_server(const char *address, pid_t listener)
{
    AUTO(strings) strings sockets = {0};
    AUTO(pids) pids all = {0};

    if (is_live_daemon(listener) || !starts_with(address, UNIX_PREFIX))
        return listener;

    list_sockets(address, &sockets);
    if (sockets.count)
        processes_list("/proc", &all);
    vec_each(pid, &all)
        if (is_live_daemon(*pid) && holds_any(*pid, &sockets))
            return *pid;
    return listener;
}

static void read_command_line(pid_t pid, struct buf *argv)
{
    process_read(pid, "cmdline", argv);

    /* A daemon that sets its title leaves NULs as padding. */
    while (argv->size && !argv->data[argv->size - 1])
        argv->size--;
    if (argv->size)
        buf_char(argv, '\0');
}

static void report_daemon(struct tracker *tracker, const struct call *call, const char *address, pid_t pid)
{
    AUTO(buf) struct buf affects = {0};
    AUTO(buf) struct buf addresses = {0};
    AUTO(buf) struct buf argv = {0};
    AUTO(buf) struct buf remedy = {0};

    if (tracker->daemons.entries.count >= DAEMON_LIMIT) {
        tracker_blind(tracker, call, DAEMON_ASPECTS, NULL, "work may have been handed to over %d daemons",
                      DAEMON_LIMIT);
        return;
    }
    AUTO_FREE char *key = xprintf("%d %s", pid, address);
    if (map_get(&tracker->daemons, bytes_of(key)))
        return;
    map_make(&tracker->daemons, bytes_of(key), 1);

    if (!tracker->offline)
        read_command_line(find_server(address, pid), &argv);

    buf_puts(&remedy, "start that daemon inside the recorded command, or do the work without it");
    if (*address) {
        buf_puts(&remedy, "; if its own doings are out of scope, add the line: trusts ");
        words_quote(&remedy, address);
    }

    AUTO_FREE char *reason =
        xprintf("work may have been handed to the daemon at %s", *address ? address : "an inherited socket");
    struct event event = {.type = EVENT_BLIND, .pid = call->pid, .time = call->time};
    aspects_to_list(DAEMON_ASPECTS, &affects);
    list_addresses(tracker, address, &addresses);
    event.blind = (struct blind_fields){
        .affects = buf_bytes(&affects),
        .reason = reason,
        .remedy = buf_text(&remedy),
        .addresses = buf_bytes(&addresses),
        .argv = buf_bytes(&argv),
    };
    tracker_emit(tracker, &event);
}

bool is_recorded_unix_peer(struct tracker *tracker, const char *address, pid_t peer_pid)
{
    return was_recorded(tracker, (uint32_t)peer_pid) || map_get(&tracker->unix_listeners, bytes_of(address));
}

bool check_unix_peer(struct tracker *tracker, const struct call *call, const char *address, pid_t peer_pid)
{
    bool inside = is_recorded_unix_peer(tracker, address, peer_pid);
    if (!inside && !address_is_name_service(address) && !address_is_system_log(address))
        report_daemon(tracker, call, address, peer_pid);
    return inside;
}

static struct fifo *fifo_at(struct tracker *tracker, const char *path, const char *kind)
{
    if (!path || *path != '/' || !kind || file_kind_of(kind) != FILE_KIND_PIPE)
        return NULL;
    return map_make(&tracker->fifos, bytes_of(path), sizeof(struct fifo));
}

void note_fifo_made(struct tracker *tracker, const char *path, const char *kind)
{
    struct fifo *fifo = fifo_at(tracker, path, kind);
    if (fifo)
        fifo->made = true;
}

void note_fifo_opened(struct tracker *tracker, const struct file_object *file)
{
    struct fifo *fifo = fifo_at(tracker, file->path, file->kind);
    if (fifo && file->readable && file->writable)
        fifo->opened_both_ways = true;
    else if (fifo && file->readable)
        fifo->opened_to_read = true;
}

void note_fifo_transfer(struct tracker *tracker, const struct event *transfer, uint64_t bytes)
{
    if (transfer->type != EVENT_READ && transfer->type != EVENT_WRITE)
        return;

    struct fifo *fifo = fifo_at(tracker, transfer->read.path, transfer->read.kind);
    if (fifo && transfer->type == EVENT_READ) {
        fifo->bytes_read += bytes;
    } else if (fifo) {
        fifo->bytes_written += bytes;
        fifo->writer = transfer->pid;
    }
}

/* A writer can open a FIFO with O_RDWR only to keep from blocking. So such an open counts as a reader only if
 * a recorded process also made the FIFO, as make does for its job server. */
static bool has_recorded_reader(const struct fifo *fifo)
{
    return fifo->bytes_read >= fifo->bytes_written || fifo->opened_to_read ||
           (fifo->made && fifo->opened_both_ways);
}

void report_unread_fifos(struct tracker *tracker, int64_t time)
{
    map_each(entry, &tracker->fifos) {
        const struct fifo *fifo = entry->value;
        AUTO_FREE char *address = xprintf(UNIX_PREFIX "%s", entry->key);
        if (!has_recorded_reader(fifo))
            report_daemon(tracker, &(struct call){.time = time, .pid = fifo->writer}, address, 0);
    }
}

bool is_outside_process_file(struct tracker *tracker, const struct call *call, const char *path,
                             uint64_t device)
{
    if (!path || !starts_with(path, "/proc/") || !isdigit((uint8_t)path[strlen("/proc/")]))
        return false;

    /* Another mount of procfs is most likely of a pid namespace that the command made, with other pids. */
    const struct mount_entry *proc = mount_views_own_mount(tracker->views, "/proc");
    if (!tracker->offline && device && proc && proc->device != device)
        return false;

    uint32_t pid = (uint32_t)strtoul(path + strlen("/proc/"), NULL, 10);
    if (pid == call->tid || was_recorded(tracker, pid))
        return false;

    /* Each thread has a directory in /proc too. */
    return tracker->offline || !was_recorded(tracker, (uint32_t)process_of_thread((pid_t)pid));
}
