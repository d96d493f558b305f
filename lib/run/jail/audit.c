/*
 * What ks-jail keeps from its command. The jail shows only what is granted, so a denial looks like any
 * missing file or closed port; it is told apart by what the host has.
 */
#include "collect/record/tracker/tracker.h"

#include <errno.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/text.h"
#include "evidence/stream/change.h"
#include "sys/cgroup.h"

#define DENIAL_LIMIT 10000

static bool is_our_jail(const struct event *exec)
{
    AUTO_FREE char *path = ends_with(exec->exec.path, "/ks-jail") ? file_sibling_program("ks-jail") : NULL;
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_ino == exec->exec.inode &&
           streq(path, exec->exec.path);
}

/* Only as the recorded command itself is it beyond doubt: an earlier program could have set LD_PRELOAD. */
enum custody custody_after_exec(struct tracker *tracker, enum custody before, const struct event *exec)
{
    bool first = !tracker->any_exec;
    tracker->any_exec = true;
    if (before != CUSTODY_NONE)
        return CUSTODY_JAILED;
    if (!is_our_jail(exec))
        return CUSTODY_NONE;
    tracker->any_jail = true;
    return first ? CUSTODY_TRUSTED_JAILER : CUSTODY_JAILER;
}

static void deny(struct tracker *tracker, const struct event *cause, struct denied_fields denial,
                 const char *option, const char *value)
{
    AUTO(buf) struct buf grant = {0};
    AUTO_FREE char *key = xprintf("%s %s", denial.action, denial.path ?: denial.address);
    /* Past the limit only reads are still said, since a claim can rest on them. */
    if (map_get(&tracker->denials, bytes_of(key)) ||
        (tracker->denials.entries.count > DENIAL_LIMIT && !streq(denial.action, "read")))
        return;
    map_make(&tracker->denials, bytes_of(key), 1);
    buf_printf(&grant, "%s ", option);
    text_shell_word(&grant, value);
    denial.grant = buf_text(&grant);
    timeline_add(tracker->timeline, &(struct event){.type = EVENT_DENIED,
                                                    .pid = cause->pid,
                                                    .tid = cause->tid,
                                                    .time = cause->time,
                                                    .denied = denial});
}

static const char *hidden_path(const char *path)
{
    return path && starts_with(path, PRIVATE_MARK "/") ? path + strlen(PRIVATE_MARK) : NULL;
}

enum intent {
    TO_LOOK,
    TO_READ,
    TO_CHANGE,
    TO_CHANGE_NAME, /* which takes the directory */
    TO_CREATE,
    TO_MAKE_NAME,
};

static void check_path(struct tracker *tracker, const struct event *event, const char *given, uint64_t error,
                       enum intent intent)
{
    const char *hidden = tracker->sees_mounts ? hidden_path(given) : given, *path = hidden ?: given;
    if (!path || *path != '/' || (error != EROFS && !(hidden && (error == ENOENT || error == ENOTDIR))))
        return;
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_FREE char *real = file_resolve(path);
    AUTO_FREE char *parent = path_dirname(real);
    bool exists = file_exists(real),
         whole_directory = !exists || intent == TO_CHANGE_NAME || intent == TO_MAKE_NAME;
    if (!exists && (intent < TO_CREATE || !file_exists(parent)))
        return;
    deny(tracker, event,
         (struct denied_fields){.action = intent == TO_LOOK   ? "look"
                                          : intent == TO_READ ? "read"
                                                              : "write",
                                .path = real},
         intent <= TO_READ ? "--read" : "--write", whole_directory ? parent : real);
}

static void check_peer(struct tracker *tracker, const struct event *event, const char *text, uint64_t error)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct address peer, any = {0};
    const char *socket = starts_with(text, "unix:/")  ? text + strlen("unix:")
                         : starts_with(text, "unix:") ? hidden_path(text + strlen("unix:"))
                                                      : NULL;
    if (socket && (error == EACCES || error == ENOENT) && file_exists(socket) &&
        !address_is_name_service(text)) {
        AUTO_FREE char *address = xprintf("unix:%s", socket);
        deny(tracker, event, (struct denied_fields){.action = "connect", .address = address}, "--connect",
             address);
    }
    if (!address_parse(text, &peer))
        return;
    any.port = peer.port;
    if (!map_get(&tracker->reachable, KEY(peer)) &&
        !(address_is_loopback(&peer) && map_get(&tracker->reachable, KEY(any))))
        deny(tracker, event, (struct denied_fields){.action = "connect", .address = text}, "--connect", text);
}

static void check_open(struct tracker *tracker, const struct event *event)
{
    const struct open_fields *open = &event->open;
    bool writing = !starts_with(open->flags, "O_RDONLY"), creating = strstr(open->flags, "O_CREAT");
    if (open->reading || !writing)
        check_path(tracker, event, open->path, open->error == EROFS ? 0 : open->error,
                   open->reading ? TO_READ : TO_LOOK);
    if (writing || creating)
        check_path(tracker, event, open->path, open->error, creating ? TO_CREATE : TO_CHANGE);
}

static void check_jailed(struct tracker *tracker, const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        check_open(tracker, event);
        break;
    case EVENT_TRUNCATE:
    case EVENT_CHMOD:
    case EVENT_ATTRIBUTE:
    case EVENT_UNLINK:
        check_path(tracker, event, event->unlink.path, event->unlink.error,
                   event->type == EVENT_UNLINK ? TO_CHANGE_NAME : TO_CHANGE);
        break;
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MKNOD:
        check_path(tracker, event, event->mkdir.path, event->mkdir.error, TO_MAKE_NAME);
        break;
    case EVENT_RENAME:
    case EVENT_LINK:
        check_path(tracker, event, event->rename.path, event->rename.error, TO_CHANGE_NAME);
        if (event->rename.error == EROFS)
            check_path(tracker, event, event->rename.to, EROFS, TO_MAKE_NAME);
        break;
    case EVENT_CONNECT:
        if (protocol_of(event->connect.protocol) != PROTOCOL_UDP || event->connect.error)
            check_peer(tracker, event, event->connect.address, event->connect.error);
        break;
    case EVENT_SEND:
        if (protocol_of(event->send.protocol) == PROTOCOL_UDP)
            check_peer(tracker, event, event->send.address, event->send.error);
        break;
    default:
        break;
    }
}

enum custody custody_of(const struct tracker *tracker, uint32_t pid)
{
    const struct process *process = tracker->any_jail ? map_get(&tracker->processes, KEY(pid)) : NULL;
    return process ? process->custody : CUSTODY_NONE;
}

/* Its cgroups and its private root, and the calls that it makes for the command, which has events of its own
 * for them. */
static bool is_jails_own_work(const struct event *event, enum custody custody)
{
    const char *changed = event_change(event).path;
    if (custody == CUSTODY_TRUSTED_JAILER && (changed || event_has_class(event, EVENT_CLASS_SOCKET)))
        return true;
    if (changed)
        return starts_with(changed, "/sys/fs/cgroup/") &&
               (strstr(changed, "/" CGROUP_PREFIX) || ends_with(changed, "/cgroup.subtree_control"));
    return event->type == EVENT_WRITE && starts_with(event->write.path, PRIVATE_MARK "/etc/");
}

bool screen_for_jail(struct tracker *tracker, const struct event *event)
{
    enum custody custody = custody_of(tracker, event->pid);
    if (custody == CUSTODY_JAILED)
        check_jailed(tracker, event);
    return custody == CUSTODY_NONE || custody == CUSTODY_JAILED || !is_jails_own_work(event, custody);
}

/* The jail binds the address of each granted peer, for its datagrams, and the command's own sockets have
 * theirs. */
void note_local_address(struct tracker *tracker, const struct call *call, const struct endpoint *endpoint)
{
    struct address address;
    if (custody_of(tracker, call->pid) == CUSTODY_NONE || !address_parse(endpoint->local, &address))
        return;
    if (address_is_unspecified(&address))
        memset(address.ip, 0, sizeof(address.ip));
    map_make(&tracker->reachable, KEY(address), 1);
}

void report_absent(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, call->syscall->type);
    if (custody_of(tracker, call->pid) == CUSTODY_JAILED)
        check_path(tracker, &event, locate(tracker, call, 0, LOCATE_FOLLOW).path, call_errno(call),
                   event.type == EVENT_EXEC ? TO_READ : TO_LOOK);
}
