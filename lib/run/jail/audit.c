/*
 * The stage of the recorder that knows about ks-jail. It gives each process a sandbox role, and by that role
 * it does two things.
 *
 * It marks the jail's own work. The jail makes cgroups and a private root, and connects sockets for its
 * command, and none of that should count against the command's claims. Each such event is stored as a sandbox
 * event, which keeps what was done but which no claim reads.
 *
 * It reports denials. The jail shows only what is granted, so to the command a denial looks like any missing
 * file or closed port. The stage tells the two apart by what the host has, and adds a denied event.
 */
#include "run/jail/audit.h"

#include <errno.h>

#include "base/address.h"
#include "base/file.h"
#include "base/map.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/text.h"
#include "evidence/stream/change.h"
#include "sys/cgroup.h"

#define DENIAL_LIMIT 10000

enum sandbox_role {
    ROLE_NONE,
    /* ks-jail, started by another recorded program. That program could have set LD_PRELOAD, so only the work
     * that is surely the jail's is marked. */
    ROLE_JAIL,
    /* ks-jail as the first program of the recording. */
    ROLE_TRUSTED_JAIL,
    /* The jail's command, and its descendants. */
    ROLE_CONFINED,
};

/* What a call meant to do with a path. */
enum path_access {
    ACCESS_STAT,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_WRITE_OR_CREATE,
    ACCESS_REMOVE_ENTRY,
    ACCESS_MAKE_ENTRY,
};

struct jail_audit {
    struct record_stage stage;
    struct sink *sink;
    bool translates_mounts;
    bool seen_exec;
    struct map roles;     /* an enum sandbox_role by pid, for each process that has one */
    struct map denials;   /* the set of those that have been reported */
    struct map reachable; /* the set of addresses that exist in the jail's network namespace */
    struct event marked;  /* the last sandbox event */
};

static struct jail_audit *audit_of(struct record_stage *stage)
{
    return CONTAINER_OF(stage, struct jail_audit, stage);
}

static enum sandbox_role role_of(const struct jail_audit *audit, uint32_t pid)
{
    const enum sandbox_role *role = audit->roles.entries.count ? map_get(&audit->roles, KEY(pid)) : NULL;
    return role ? *role : ROLE_NONE;
}

static void set_role(struct jail_audit *audit, uint32_t pid, enum sandbox_role role)
{
    if (role == ROLE_NONE)
        free(map_remove(&audit->roles, KEY(pid)));
    else
        *(enum sandbox_role *)map_make(&audit->roles, KEY(pid), sizeof(role)) = role;
}

/* Whether the program is the ks-jail that is installed beside the running tool. */
static bool is_our_jail(const struct exec_fields *exec)
{
    if (!ends_with(exec->path, "/ks-jail"))
        return false;

    AUTO_FREE char *path = file_sibling_program("ks-jail");
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_ino == exec->inode && streq(path, exec->path);
}

static enum sandbox_role role_after_exec(const struct jail_audit *audit, const struct event *exec)
{
    if (role_of(audit, exec->pid) != ROLE_NONE)
        return ROLE_CONFINED;
    if (!is_our_jail(&exec->exec))
        return ROLE_NONE;
    return audit->seen_exec ? ROLE_JAIL : ROLE_TRUSTED_JAIL;
}

/* `option` and `value` are what ks-jail would need to allow it. */
static void report_denial(struct jail_audit *audit, const struct event *cause, struct denied_fields denial,
                          const char *option, const char *value)
{
    AUTO(buf) struct buf grant = {0};
    AUTO_FREE char *key = xprintf("%s %s", denial.action, denial.path ?: denial.address);

    /* Past the limit, reads are still reported, since a claim can rest on them. */
    bool over_limit =
        audit->denials.entries.count > DENIAL_LIMIT && denied_action_of(denial.action) != DENIED_ACTION_READ;
    if (over_limit || map_get(&audit->denials, bytes_of(key)))
        return;
    map_make(&audit->denials, bytes_of(key), 1);

    buf_printf(&grant, "%s ", option);
    text_shell_word(&grant, value);
    denial.grant = buf_text(&grant);

    struct event event = {.type = EVENT_DENIED, .pid = cause->pid, .tid = cause->tid, .time = cause->time};
    event.denied = denial;
    sink_emit(audit->sink, &event);
}

/* For a path on the jail's private root, the same path on the host. Otherwise NULL. */
static const char *without_private_mark(const char *path)
{
    return path && starts_with(path, PRIVATE_MARK "/") ? path + strlen(PRIVATE_MARK) : NULL;
}

static void check_path(struct jail_audit *audit, const struct event *cause, const char *given, uint64_t error,
                       enum path_access access)
{
    /* A backend that does not translate mounts cannot tell which paths are on the private root. */
    const char *on_private_root = audit->translates_mounts ? without_private_mark(given) : given;
    const char *path = on_private_root ?: given;
    bool hidden = on_private_root && (error == ENOENT || error == ENOTDIR);
    if (!path || *path != '/' || (!hidden && error != EROFS))
        return;

    /* It is no denial if the call would have failed on the host as well. */
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_FREE char *real = file_resolve(path);
    AUTO_FREE char *parent = path_dirname(real);
    bool exists = file_exists(real);
    bool creates = access == ACCESS_WRITE_OR_CREATE || access == ACCESS_MAKE_ENTRY;
    if (!exists && !(creates && file_exists(parent)))
        return;

    bool needs_directory = !exists || access == ACCESS_REMOVE_ENTRY || access == ACCESS_MAKE_ENTRY;
    const char *to_grant = needs_directory ? parent : real;

    enum denied_action action = DENIED_ACTION_WRITE;
    if (access == ACCESS_STAT)
        action = DENIED_ACTION_LOOK;
    else if (access == ACCESS_READ)
        action = DENIED_ACTION_READ;

    struct denied_fields denial = {.action = denied_action_name(action), .path = real};
    report_denial(audit, cause, denial, action == DENIED_ACTION_WRITE ? "--write" : "--read", to_grant);
}

static void report_denied_peer(struct jail_audit *audit, const struct event *cause, const char *address)
{
    struct denied_fields denial = {.action = denied_action_name(DENIED_ACTION_CONNECT), .address = address};
    report_denial(audit, cause, denial, "--connect", address);
}

static void check_unix_socket(struct jail_audit *audit, const struct event *cause, const char *address,
                              uint64_t error)
{
    const char *name = address + strlen(UNIX_PREFIX);
    const char *path = *name == '/' ? name : without_private_mark(name);
    if (!path || (error != EACCES && error != ENOENT) || address_is_name_service(address))
        return;

    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_FREE char *on_host = xprintf(UNIX_PREFIX "%s", path);
    if (file_exists(path))
        report_denied_peer(audit, cause, on_host);
}

static void check_peer(struct jail_audit *audit, const struct event *cause, const char *address,
                       uint64_t error)
{
    struct address peer;

    if (starts_with(address, UNIX_PREFIX))
        check_unix_socket(audit, cause, address, error);
    if (!address_parse(address, &peer))
        return;

    /* A socket that is bound to the wildcard address answers on loopback. */
    struct address wildcard = {.port = peer.port};
    bool reachable = map_get(&audit->reachable, KEY(peer)) ||
                     (address_is_loopback(&peer) && map_get(&audit->reachable, KEY(wildcard)));
    if (!reachable)
        report_denied_peer(audit, cause, address);
}

static void check_open(struct jail_audit *audit, const struct event *event)
{
    const struct open_fields *open = &event->open;
    bool writing = !starts_with(open->flags, "O_RDONLY");
    bool creating = strstr(open->flags, "O_CREAT");

    /* EROFS denies only the writing. */
    if ((open->reading || !writing) && open->error != EROFS)
        check_path(audit, event, open->path, open->error, open->reading ? ACCESS_READ : ACCESS_STAT);
    if (writing || creating)
        check_path(audit, event, open->path, open->error, creating ? ACCESS_WRITE_OR_CREATE : ACCESS_WRITE);
}

/* Reports the denial that an event of a confined process may stand for. */
static void check_confined(struct jail_audit *audit, const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        check_open(audit, event);
        break;
    case EVENT_TRUNCATE:
    case EVENT_CHMOD:
    case EVENT_ATTRIBUTE:
        check_path(audit, event, event->truncate.path, event->truncate.error, ACCESS_WRITE);
        break;
    case EVENT_UNLINK:
        check_path(audit, event, event->unlink.path, event->unlink.error, ACCESS_REMOVE_ENTRY);
        break;
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MKNOD:
        check_path(audit, event, event->mkdir.path, event->mkdir.error, ACCESS_MAKE_ENTRY);
        break;
    case EVENT_RENAME:
    case EVENT_LINK:
        check_path(audit, event, event->rename.path, event->rename.error, ACCESS_REMOVE_ENTRY);
        if (event->rename.error == EROFS)
            check_path(audit, event, event->rename.to, EROFS, ACCESS_MAKE_ENTRY);
        break;
    case EVENT_CONNECT:
        /* Connecting a UDP socket sends nothing. */
        if (protocol_of(event->connect.protocol) != PROTOCOL_UDP || event->connect.error)
            check_peer(audit, event, event->connect.address, event->connect.error);
        break;
    case EVENT_SEND:
        if (protocol_of(event->send.protocol) == PROTOCOL_UDP)
            check_peer(audit, event, event->send.address, event->send.error);
        break;
    default:
        break;
    }
}

/* That is its cgroups, its private root, and the socket calls that it makes for the command, which has events
 * of its own for them. */
static bool is_work_of_jail(const struct event *event, enum sandbox_role role)
{
    const char *changed = event_change(event).path;

    if (role == ROLE_TRUSTED_JAIL && (changed || event_has_class(event, EVENT_CLASS_SOCKET)))
        return true;
    if (changed)
        return starts_with(changed, "/sys/fs/cgroup/") &&
               (strstr(changed, "/" CGROUP_PREFIX) || ends_with(changed, "/cgroup.subtree_control"));
    return event->type == EVENT_WRITE && starts_with(event->write.path, PRIVATE_MARK "/etc/");
}

static struct event make_sandbox_event(const struct event *event)
{
    struct event marked = {.type = EVENT_SANDBOX, .pid = event->pid, .tid = event->tid, .time = event->time};
    struct sandbox_fields *work = &marked.sandbox;

    work->action = schema_of(event->type)->name;
    switch (event->type) {
    case EVENT_CONNECT:
    case EVENT_ACCEPT:
    case EVENT_BIND:
        work->address = event->connect.address;
        work->error = event->connect.error;
        break;
    case EVENT_SEND:
    case EVENT_RECEIVE:
        work->address = event->send.address;
        work->bytes = event->send.bytes;
        work->error = event->send.error;
        break;
    case EVENT_WRITE:
        work->path = event->write.path;
        work->bytes = event->write.bytes;
        work->error = event->write.error;
        break;
    default:
        work->path = event_change(event).path;
    }
    return marked;
}

static const struct event *take(struct record_stage *stage, const struct event *event)
{
    struct jail_audit *audit = audit_of(stage);

    if (event->type == EVENT_FORK)
        set_role(audit, event->pid, role_of(audit, (uint32_t)event->fork.ppid));
    if (event->type == EVENT_EXEC) {
        set_role(audit, event->pid, role_after_exec(audit, event));
        audit->seen_exec = true;
    }

    enum sandbox_role role = role_of(audit, event->pid);
    if (role == ROLE_CONFINED)
        check_confined(audit, event);
    if ((role == ROLE_JAIL || role == ROLE_TRUSTED_JAIL) && is_work_of_jail(event, role)) {
        audit->marked = make_sandbox_event(event);
        return &audit->marked;
    }
    return event;
}

static void process_ended(struct record_stage *stage, uint32_t pid)
{
    set_role(audit_of(stage), pid, ROLE_NONE);
}

static bool wants_missing_paths(struct record_stage *stage, uint32_t pid)
{
    return role_of(audit_of(stage), pid) == ROLE_CONFINED;
}

static void path_missing(struct record_stage *stage, const struct event *cause, const char *path,
                         uint64_t error)
{
    check_path(audit_of(stage), cause, path, error, cause->type == EVENT_EXEC ? ACCESS_READ : ACCESS_STAT);
}

/* The jail binds the address of each granted peer, to relay its datagrams. The command can also reach the
 * sockets that it has bound itself. */
static void local_address(struct record_stage *stage, uint32_t pid, const char *text)
{
    struct jail_audit *audit = audit_of(stage);
    struct address address;
    if (role_of(audit, pid) == ROLE_NONE || !address_parse(text, &address))
        return;

    /* The wildcards of IPv4 and IPv6 get one key. */
    if (address_is_unspecified(&address))
        memset(address.ip, 0, sizeof(address.ip));
    map_make(&audit->reachable, KEY(address), 1);
}

/* The jail shows each file under the path that it has on the host. */
static bool mounts_keep_paths(struct record_stage *stage, uint32_t pid)
{
    return role_of(audit_of(stage), pid) == ROLE_TRUSTED_JAIL;
}

static void release(struct record_stage *stage)
{
    struct jail_audit *audit = audit_of(stage);

    map_cleanup(&audit->roles);
    map_cleanup(&audit->denials);
    map_cleanup(&audit->reachable);
    free(audit);
}

struct record_stage *jail_audit_new(struct sink *sink, bool translates_mounts)
{
    struct jail_audit *audit = NEW(struct jail_audit);

    audit->sink = sink;
    audit->translates_mounts = translates_mounts;
    audit->stage = (struct record_stage){
        .take = take,
        .process_ended = process_ended,
        .wants_missing_paths = wants_missing_paths,
        .path_missing = path_missing,
        .local_address = local_address,
        .mounts_keep_paths = mounts_keep_paths,
        .release = release,
    };
    return &audit->stage;
}
