/* The calls that make, copy and close descriptors, and what a descriptor in a log leads to. */
#include "strace/follower.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define OWN_DESCRIPTORS "/proc/self/fd/"

struct endpoint endpoint_of_type(uint64_t family, uint64_t type)
{
    bool internet = family == AF_INET || family == AF_INET6;
    type &= 0xf;
    struct endpoint endpoint = {family == AF_UNIX               ? "unix"
                                : !internet || type == SOCK_RAW ? "other"
                                : type == SOCK_STREAM           ? "tcp"
                                                                : "udp",
                                .stream = type == SOCK_STREAM || type == SOCK_SEQPACKET};
    strcpy(endpoint.peer, family == AF_NETLINK ? "netlink" : "");
    return endpoint;
}

/* -yy spells a socket as TCP:[LOCAL->PEER]. */
static struct endpoint endpoint_from_note(const char *note)
{
    bool tcp = starts_with(note, "TCP"), udp = starts_with(note, "UDP");
    struct endpoint endpoint = endpoint_of_type(tcp || udp                     ? AF_INET
                                                : starts_with(note, "UNIX")    ? AF_UNIX
                                                : starts_with(note, "NETLINK") ? AF_NETLINK
                                                                               : 0,
                                                udp ? SOCK_DGRAM : SOCK_STREAM);
    const char *local = strchr(note, '['), *arrow = local ? strstr(local, "->") : NULL;
    if ((tcp || udp) && arrow && arrow[2]) {
        snprintf(endpoint.local, sizeof(endpoint.local), "%.*s", (int)(arrow - local - 1), local + 1);
        snprintf(endpoint.peer, sizeof(endpoint.peer), "%.*s", (int)strlen(arrow + 2) - 1, arrow + 2);
    }
    return endpoint;
}

struct object object_from_note(const struct tracker *tracker, char *note, struct endpoint *endpoint)
{
    struct object object = {note, "anonymous", .readable = true, .writable = true};
    if (starts_with(note, "/memfd:")) {
        object.path++;
    } else if (*note == '/') {
        struct location location = {note, .kind = "file", .entry = note};
        locate_identify(tracker, &location);
        object.kind = location.kind;
        object.device = location.device;
        object.inode = location.inode;
    } else if (starts_with(note, "pipe:")) {
        object.kind = "pipe";
    } else if (starts_with(note, "socket:") || isupper((uint8_t)*note)) {
        *endpoint = endpoint_from_note(note);
        object.kind = "socket";
        object.endpoint = endpoint;
    } else if (starts_with(note, "anon_inode:")) {
        static const char kind[] = "anonymous";
        object.path = memcpy(note + 1, kind, sizeof(kind) - 1);
    }
    return object;
}

/* `fallback` is the note to go by in a log without -y; NULL leaves the descriptor unknown. */
static struct description *describe(struct step *step, const char *spelled, const char *fallback)
{
    struct follower *follower = step->follower;
    struct endpoint endpoint;
    bool deleted = false, noted = syntax_note(spelled, &follower->note, &deleted);
    if (!noted)
        buf_puts(&follower->note, fallback ?: "unknown");
    struct object object = object_from_note(follower->tracker, buf_text(&follower->note), &endpoint);
    object.removed = deleted;
    object.lost = !noted && !fallback;
    return tasks_describe(&follower->tasks, &object);
}

static void install(struct step *step, uint64_t fd, struct description *description, bool cloexec)
{
    table_set(&step->follower->tasks, step->task->files, (uint32_t)fd,
              (struct descriptor){description, cloexec});
}

struct description *step_description(struct step *step, const char *spelled)
{
    uint32_t fd = (uint32_t)syntax_number(spelled);
    bool working = fd == (uint32_t)AT_FDCWD, deleted;
    struct table *table = working ? step->task->directories : step->task->files;
    struct buf *note = &step->follower->note;
    fd = working ? DIRECTORY_WORKING : fd;
    if (!table_get(table, fd))
        table_set(&step->follower->tasks, table, fd, (struct descriptor){describe(step, spelled, NULL)});
    struct description *description = table_get(table, fd)->description;
    struct object *object = &description->object;
    /* The kernel's word is better than ours. */
    if (syntax_note(spelled, note, &deleted) && *note->data == '/' && *object->path == '/') {
        if (!streq(object->path, note->data))
            replace_string((char **)&object->path, xstrdup(note->data));
        object->removed = deleted;
    }
    return description;
}

static void load_text(struct step *step, size_t index, const char *spelled)
{
    struct operand *operand = &step->call.operands[index];
    struct buf *text = &step->follower->texts[index];
    text->size = 0;
    bool whole = syntax_string(spelled, text) == STRING_WHOLE;
    operand->text = whole ? buf_text(text) : NULL;
    operand->unreadable = !whole && !streq(spelled, "NULL");
}

void step_load_operands(struct step *step)
{
    const struct rule *rule = &step->call.syscall->rule;
    const struct descriptor *root = table_get(step->task->directories, DIRECTORY_ROOT);
    for (size_t i = 0; i < LENGTH(rule->operands); i++) {
        struct operand *operand = &step->call.operands[i];
        uint8_t fd = rule->operands[i].fd;
        if (rule->operands[i].path)
            load_text(step, i, step->spelled->arguments[rule->operands[i].path]);
        const char *text = operand->text ?: "",
                   *spelled = fd < FROM_CWD ? step->spelled->arguments[fd] : "AT_FDCWD";
        bool direct = starts_with(text, OWN_DESCRIPTORS) && isdigit((uint8_t)text[strlen(OWN_DESCRIPTORS)]);
        if (!fd || fd == FROM_RESULT || call_errno(&step->call) == EBADF || (*text == '/' && !direct))
            continue;
        operand->object = step_description(step, direct ? text + strlen(OWN_DESCRIPTORS) : spelled)->object;
        operand->object.direct = direct;
    }
    if (rule->text)
        load_text(step, OPERAND_OTHER, step->spelled->arguments[rule->text]);
    if (root)
        step->call.operands[OPERAND_ROOT].object = root->description->object;
}

static struct description *reopened_stream(struct step *step)
{
    const char *text = step->call.operands[0].text ?: "";
    const struct descriptor *known = table_get(step->task->files, streq(text, "/dev/stdout")   ? 1
                                                                  : streq(text, "/dev/stderr") ? 2
                                                                                               : UINT32_MAX);
    return known && known->description->stream ? known->description : NULL;
}

static struct description *describe_opened(struct step *step, unsigned flags)
{
    struct follower *follower = step->follower;
    bool deleted = false, noted = syntax_note(step->spelled->result, &follower->note, &deleted);
    struct stat status;
    if (noted && (*follower->note.data != '/' || starts_with(follower->note.data, "/memfd:")))
        return describe(step, step->spelled->result, NULL);
    struct object file =
        suppose_opened(follower->tracker, &step->call, flags, noted ? follower->note.data : NULL);
    file.removed = deleted || (flags & O_TMPFILE) == O_TMPFILE;
    file.lost = !*file.path;
    struct description *description = tasks_describe(&follower->tasks, &file);
    /* Only an inode ties a file without a name to the one that it gets later, and the kernel names it by
     * that. */
    if ((flags & O_TMPFILE) == O_TMPFILE)
        description->object.inode =
            noted ? strtoull((strrchr(file.path, '#') ?: "#") + 1, NULL, 10) : description->object.key;
    if (flags & O_APPEND && !file.created && file.inode && stat(file.path, &status) == 0)
        description->position = (uint64_t)status.st_size;
    return description;
}

void follow_open(struct step *step)
{
    struct call *call = &step->call;
    uint64_t how = syntax_number(syntax_after(step->spelled->arguments[call->syscall->rule.blob], "flags="));
    call->blob = (struct bytes){(const char *)&how, call->syscall->rule.blob ? sizeof(how) : 0};
    unsigned flags = open_flags(call);
    step_load_operands(step);
    if (call->result >= 0) {
        struct description *description = reopened_stream(step) ?: describe_opened(step, flags);
        install(step, (uint64_t)call->result, description, flags & O_CLOEXEC);
        call->operands[1].object = description->object;
    }
    report_open(step->follower->tracker, call);
    call->blob = (struct bytes){0};
}

static void close_descriptor(struct step *step, uint32_t fd)
{
    const struct descriptor *descriptor = table_get(step->task->files, fd);
    if (!descriptor)
        return;
    step->call.operands[0].object = descriptor->description->object;
    report_close(step->follower->tracker, &step->call);
    table_close(&step->follower->tasks, step->task->files, fd, fd, CLOSE_NOW);
}

void follow_close(struct step *step)
{
    close_descriptor(step, (uint32_t)step->call.values[1]);
}

void follow_close_range(struct step *step)
{
    const uint64_t *values = step->call.values;
    if (step->call.result < 0)
        return;
    if (values[3] & CLOSE_RANGE_UNSHARE)
        tasks_unshare(&step->follower->tasks, step->task, CLONE_FILES);
    table_close(&step->follower->tasks, step->task->files, (uint32_t)values[1], (uint32_t)values[2],
                values[3] & CLOSE_RANGE_CLOEXEC ? CLOSE_LATER : CLOSE_NOW);
    report_close_range(step->follower->tracker, &step->call);
}

void follow_dup(struct step *step)
{
    struct call *call = &step->call;
    const char *command =
        call->syscall->rule.action == ACTION_FCNTL ? step->spelled->arguments[2] : "F_DUPFD";
    bool copies = starts_with(command, "F_DUPFD");
    if (call->result < 0 || (!copies && !streq(command, "F_SETFD")))
        return;
    struct description *description = step_description(step, step->spelled->arguments[1]);
    if (copies && (uint32_t)call->result != (uint32_t)call->values[1] &&
        call->syscall->rule.action == ACTION_REPLACE)
        close_descriptor(step, (uint32_t)call->result);
    install(step, copies ? (uint64_t)call->result : call->values[1], description,
            copies ? ends_with(command, "CLOEXEC") || call_flags(call) & O_CLOEXEC
                   : call->values[3] & FD_CLOEXEC);
    call->operands[0].object = description->object;
    report_descriptor(step->follower->tracker, call);
}

void follow_chdir(struct step *step)
{
    if (step->call.result < 0)
        return;
    /* They take a path or a descriptor just as these do. */
    step->call.syscall = syscall_find(*step->spelled->name == 'f' ? "fchmod" : "chmod");
    step_load_operands(step);
    struct location location =
        locate(step->follower->tracker, &step->call, 0, LOCATE_FOLLOW | LOCATE_RELIED_ON);
    table_set(&step->follower->tasks, step->task->directories,
              streq(step->spelled->name, "chroot") ? DIRECTORY_ROOT : DIRECTORY_WORKING,
              (struct descriptor){
                  tasks_describe(&step->follower->tasks, &(struct object){location.path, "directory"})});
}

void follow_seek(struct step *step)
{
    if (step->call.result >= 0)
        step_description(step, step->spelled->arguments[1])->position =
            *step->spelled->name == '_' ? step->call.values[3] : (uint64_t)step->call.result;
}

static void add_new(struct step *step, const char *spelled, const char *fallback)
{
    const uint64_t *values = step->call.values;
    struct description *description = describe(step, spelled, fallback);
    bool cloexec = false;
    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++)
        cloexec |= syntax_after(step->spelled->arguments[i], "_CLOEXEC") != NULL;
    if (starts_with(step->spelled->name, "socket") && description->object.endpoint) {
        description->endpoint = endpoint_of_type(values[1], values[2]);
        description->endpoint.peer_pid =
            streq(step->spelled->name, "socketpair") ? (pid_t)step->task->pid : 0;
    }
    install(step, syntax_number(spelled), description, cloexec);
}

/* With -y any call shows that it returned a descriptor. Without, these are the ones that get written to. */
void follow_new_descriptors(struct step *step)
{
    const char *name = step->spelled->name, *result = step->spelled->result;
    bool pipe = starts_with(name, "pipe"), socket = starts_with(name, "socket");
    bool anonymous = ends_with(name, "fd") || ends_with(name, "fd2") || ends_with(name, "fd4") ||
                     ends_with(name, "fd_create") || starts_with(name, "inotify_init");
    if (step->call.result < 0)
        return;
    if (pipe || streq(name, "socketpair")) {
        for (const char *item = step->spelled->arguments[pipe ? 1 : 4]; syntax_next_item(&item);)
            add_new(step, item, pipe ? "pipe:" : "socket:");
    } else if (streq(name, "pidfd_getfd")) {
        add_new(step, result, NULL);
    } else if (socket || anonymous ||
               (result[strspn(result, "0123456789")] == '<' && !strstr(name, "id") &&
                !starts_with(name, "wait"))) {
        add_new(step, result, socket ? "socket:" : "anonymous:");
    }
}

void follow_socket_call(struct step *step)
{
    struct call *call = &step->call;
    struct buf *address = &step->follower->blob;
    if (call->result < 0 &&
        (!call->syscall || call->syscall->type != EVENT_CONNECT || call_errno(call) == EBADF))
        return;
    struct description *socket = step_description(step, step->spelled->arguments[1]);
    struct endpoint *endpoint = &socket->endpoint;
    syntax_sockaddr(step->spelled->arguments[2], address);
    if (!socket->object.endpoint)
        *endpoint = endpoint_of_type(syntax_number(syntax_after(step->spelled->arguments[2], "sa_family=")),
                                     SOCK_STREAM);
    socket->object.endpoint = endpoint;
    if (!call->syscall || call->syscall->type == EVENT_BIND)
        format_address(buf_bytes(address), endpoint->local, sizeof(endpoint->local));
    if (!call->syscall) /* getsockname */
        return;
    step_load_operands(step);
    if (call->syscall->type == EVENT_ACCEPT) {
        struct endpoint listener = *endpoint;
        socket = describe(step, step->spelled->result, "socket:");
        install(step, (uint64_t)call->result, socket, call->values[4] & SOCK_CLOEXEC);
        endpoint = &socket->endpoint;
        if (!*endpoint->peer) {
            *endpoint = listener;
            format_address(buf_bytes(address), endpoint->peer, sizeof(endpoint->peer));
        }
        /* strace cannot say who is at the other end, but the tree is the one being asked for work. */
        endpoint->peer_pid = (pid_t)step->task->pid;
        address->size = 0;
    } else if (call->syscall->type == EVENT_CONNECT &&
               (call->result == 0 || call_errno(call) == EINPROGRESS)) {
        format_address(buf_bytes(address), endpoint->peer, sizeof(endpoint->peer));
    }
    call->operands[0].object = socket->object;
    call->blob = buf_bytes(address);
    report_socket(step->follower->tracker, call);
}
