/* The calls that make, copy and close descriptors, and what a descriptor in a log leads to. */
#include "collect/record/strace/interpreter.h"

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
    struct endpoint endpoint = {.protocol = family == AF_UNIX               ? "unix"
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

struct file_object object_from_note(const struct tracker *tracker, char *note, struct endpoint *endpoint)
{
    struct file_object object = {.path = note, .kind = "anonymous", .readable = true, .writable = true};
    if (starts_with(note, "/memfd:")) {
        object.path++;
    } else if (*note == '/') {
        struct resolved_path location = {.path = note, .kind = "file", .lookup_path = note};
        tracker_stat(tracker, &location);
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
    struct file_object object = object_from_note(follower->tracker, buf_text(&follower->note), &endpoint);
    object.removed = deleted;
    object.path_unknown = !noted && !fallback;
    return tasks_describe(&follower->tasks, &object);
}

static void install(struct step *step, uint64_t fd, struct description *description, bool cloexec)
{
    table_set(&step->follower->tasks, step->task->files, (uint32_t)fd,
              (struct descriptor){description, cloexec});
}

struct description *step_add_descriptor(struct step *step, const char *spelled, const char *fallback,
                                        bool cloexec)
{
    struct description *description = describe(step, spelled, fallback);
    install(step, syntax_number(spelled), description, cloexec);
    return description;
}

/* Only -yy says what kind of socket a descriptor is that the log did not see being made. */
static struct description *describe_inherited(struct step *step, const char *spelled)
{
    struct description *description = describe(step, spelled, NULL);
    const struct endpoint *endpoint = description->object.endpoint;
    description->unknown_peer =
        endpoint && protocol_of(endpoint->protocol) == PROTOCOL_OTHER && !*endpoint->peer;
    return description;
}

struct description *step_description(struct step *step, const char *spelled)
{
    uint32_t fd = (uint32_t)syntax_number(spelled);
    bool working = fd == (uint32_t)AT_FDCWD, deleted;
    struct table *table = working ? step->task->directories : step->task->files;
    struct buf *note = &step->follower->note;
    fd = working ? DIRECTORY_WORKING : fd;
    if (!table_get(table, fd))
        table_set(&step->follower->tasks, table, fd, (struct descriptor){describe_inherited(step, spelled)});
    struct description *description = table_get(table, fd)->description;
    struct file_object *object = &description->object;
    /* The kernel's word is better than ours. */
    if (!syntax_note(spelled, note, &deleted))
        return description;
    if (object->endpoint && !*object->endpoint->peer &&
        (starts_with(note->data, "TCP") || starts_with(note->data, "UDP"))) {
        struct endpoint noted = endpoint_from_note(note->data);
        strcpy(description->endpoint.peer, noted.peer);
    } else if (*note->data == '/' && *object->path == '/') {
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
    operand->unreadable = !whole && !syntax_is_null(spelled);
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
        if (!fd || fd == FROM_RESULT || operand->unreadable || call_errno(&step->call) == EBADF ||
            (*text == '/' && !direct))
            continue;
        operand->object = step_description(step, direct ? text + strlen(OWN_DESCRIPTORS) : spelled)->object;
        operand->object.via_proc_fd = direct;
    }
    if (rule->text)
        load_text(step, OPERAND_OTHER, step->spelled->arguments[rule->text]);
    if (root)
        step->call.operands[OPERAND_ROOT].object = root->description->object;
}

static struct description *describe_opened(struct step *step, unsigned flags)
{
    struct follower *follower = step->follower;
    struct description *reopened = procfs_reopened(step);
    if (reopened && reopened->stream)
        return reopened;

    bool deleted = false, noted = syntax_note(step->spelled->result, &follower->note, &deleted);
    struct stat status;
    if (noted && (*follower->note.data != '/' || starts_with(follower->note.data, "/memfd:")))
        return describe(step, step->spelled->result, NULL);

    AUTO_FREE char *path = noted ? xstrdup(follower->note.data) : procfs_opened_path(step);
    if (!noted && reopened && *reopened->object.path != '/')
        return tasks_describe(&follower->tasks, &reopened->object);
    if (!noted && reopened)
        replace_string(&path, xstrdup(reopened->object.path));

    struct file_object file = tracker_infer_opened(follower->tracker, &step->call, flags, path);
    file.removed = deleted || (flags & O_TMPFILE) == O_TMPFILE;
    file.path_unknown = !*file.path;
    struct description *description = tasks_describe(&follower->tasks, &file);
    /* Only an inode ties a file without a name to the one that it gets later, and the kernel names it by
     * that. */
    if ((flags & O_TMPFILE) == O_TMPFILE)
        description->object.inode =
            noted ? strtoull((strrchr(file.path, '#') ?: "#") + 1, NULL, 10) : description->object.key;
    if (flags & O_APPEND && !file.created && file.inode && stat(file.path, &status) == 0)
        description->position = (uint64_t)status.st_size;
    if (tracker_is_offline(follower->tracker) &&
        (file_kind_of(file.kind) == FILE_KIND_TERMINAL || streq(file.path, "/dev/tty")))
        description->stream = "stderr";
    return description;
}

/* Reports an open whose path or flags the log does not show, and returns whether it is one. */
static bool follow_illegible_open(struct step *step, unsigned flags, bool flags_shown)
{
    bool may_write = !flags_shown || (flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC);
    unsigned aspects = may_write ? ASPECT_READS | ASPECT_CHANGES | ASPECT_OUTPUT : ASPECT_READS;
    if (!report_illegible_paths(step, aspects)) {
        if (flags_shown || step->call.result < 0)
            return false;
        report_illegible(step, aspects, "flags");
    }

    if (step->call.result >= 0)
        step_add_descriptor(step, step->spelled->result, NULL, flags & O_CLOEXEC);
    return true;
}

void follow_open(struct step *step)
{
    struct call *call = &step->call;
    uint8_t how_argument = call->syscall->rule.blob; /* openat2's struct open_how */
    const char *spelled_how = syntax_after(step->spelled->arguments[how_argument], "flags=");
    uint64_t how = syntax_number(spelled_how);
    call->blob = (struct bytes){(const char *)&how, how_argument ? sizeof(how) : 0};
    unsigned flags = call_open_flags(call);
    step_load_operands(step);

    if (!follow_illegible_open(step, flags, !how_argument || spelled_how)) {
        if (call->result >= 0) {
            struct description *description = describe_opened(step, flags);
            install(step, (uint64_t)call->result, description, flags & O_CLOEXEC);
            call->operands[1].object = description->object;
        }
        tracker_call(step->follower->tracker, call);
    }
    call->blob = (struct bytes){0};
}

static void close_descriptor(struct step *step, uint32_t fd)
{
    const struct descriptor *descriptor = table_get(step->task->files, fd);
    if (!descriptor)
        return;
    step->call.operands[0].object = descriptor->description->object;
    tracker_close(step->follower->tracker, &step->call);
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
    tracker_call(step->follower->tracker, &step->call);
}

void follow_dup(struct step *step)
{
    struct call *call = &step->call;
    bool is_fcntl = call->syscall->rule.action == ACTION_FCNTL;
    uint64_t command = is_fcntl ? call->values[2] : F_DUPFD;
    /* F_DUPFD is 0, and so is every name that the table of constants lacks. */
    const char *spelled = step->spelled->arguments[2];
    bool copies = !is_fcntl || command == F_DUPFD_CLOEXEC || streq(spelled, "F_DUPFD") || streq(spelled, "0");
    if (call->result < 0 || (!copies && command != F_SETFD))
        return;
    struct description *description = step_description(step, step->spelled->arguments[1]);
    if (copies && (uint32_t)call->result != (uint32_t)call->values[1] &&
        call->syscall->rule.action == ACTION_REPLACE)
        close_descriptor(step, (uint32_t)call->result);
    install(step, copies ? (uint64_t)call->result : call->values[1], description,
            copies ? command == F_DUPFD_CLOEXEC || call_flags(call) & O_CLOEXEC
                   : call->values[3] & FD_CLOEXEC);
    call->operands[0].object = description->object;
    tracker_call(step->follower->tracker, call);
}

void follow_chdir(struct step *step)
{
    if (step->call.result < 0)
        return;
    /* They take a path or a descriptor just as these do. */
    step->call.syscall = syscall_find(*step->spelled->name == 'f' ? "fchmod" : "chmod");
    step_load_operands(step);

    bool changes_root = streq(step->spelled->name, "chroot");
    struct file_object directory = {.path = "unknown", .kind = "directory", .path_unknown = true};
    if (!report_illegible_paths(step, ASPECT_READS | ASPECT_CHANGES)) {
        directory.path =
            tracker_resolve(step->follower->tracker, &step->call, 0, PATH_FOLLOW | PATH_RELIED_ON).path;
        directory.path_unknown = *directory.path != '/';
    }
    table_set(&step->follower->tasks, step->task->directories,
              changes_root ? DIRECTORY_ROOT : DIRECTORY_WORKING,
              (struct descriptor){tasks_describe(&step->follower->tasks, &directory)});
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
    bool flags_second = starts_with(step->spelled->name, "socket") || streq(step->spelled->name, "pipe2");
    bool cloexec = flags_second && values[2] & O_CLOEXEC;
    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++)
        cloexec |= syntax_after(step->spelled->arguments[i], "_CLOEXEC") != NULL;

    struct description *description = step_add_descriptor(step, spelled, fallback, cloexec);
    if (starts_with(step->spelled->name, "socket") && description->object.endpoint) {
        description->endpoint = endpoint_of_type(values[1], values[2]);
        description->endpoint.peer_pid =
            streq(step->spelled->name, "socketpair") ? (pid_t)step->task->pid : 0;
    }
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
        for (const char *item = step->spelled->arguments[pipe ? 1 : 4];
             syntax_next_item(&item) && isdigit((uint8_t)*item);)
            add_new(step, item, pipe ? "pipe:" : "socket:");
    } else if (streq(name, "pidfd_getfd")) {
        add_new(step, result, NULL);
    } else if (socket || anonymous ||
               (result[strspn(result, "0123456789")] == '<' && !strstr(name, "id") &&
                !starts_with(name, "wait"))) {
        add_new(step, result, socket ? "socket:" : "anonymous:");
    }
}
