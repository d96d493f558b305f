/* Finds the files that a call's descriptors and paths name, from the model and from the annotations of -y. */
#include "collect/record/strace/step.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/address.h"
#include "collect/record/strace/places.h"

#define SOCK_TYPE_MASK 0xf /* the other bits are flags, such as SOCK_CLOEXEC */

/* Annotations. */

static const char *protocol_of_type(uint64_t family, uint64_t type)
{
    if (family == AF_UNIX)
        return "unix";
    if ((family != AF_INET && family != AF_INET6) || type == SOCK_RAW)
        return "other";
    return type == SOCK_STREAM ? "tcp" : "udp";
}

struct endpoint endpoint_of_type(uint64_t family, uint64_t type)
{
    type &= SOCK_TYPE_MASK;
    struct endpoint endpoint = {
        .protocol = protocol_of_type(family, type),
        .stream = type == SOCK_STREAM || type == SOCK_SEQPACKET,
    };

    if (family == AF_NETLINK)
        strcpy(endpoint.peer, NETLINK_PEER);
    return endpoint;
}

/* IPv6 counts as AF_INET too. */
static int family_of_annotation(const char *annotation)
{
    if (starts_with(annotation, "TCP") || starts_with(annotation, "UDP"))
        return AF_INET;
    if (starts_with(annotation, "UNIX"))
        return AF_UNIX;
    if (starts_with(annotation, "NETLINK"))
        return AF_NETLINK;
    return AF_UNSPEC;
}

/* -yy annotates a socket with its protocol, and a connected one as in TCP:[LOCAL->PEER]. */
static struct endpoint endpoint_from_annotation(const char *annotation)
{
    int family = family_of_annotation(annotation);
    struct endpoint endpoint =
        endpoint_of_type(family, starts_with(annotation, "UDP") ? SOCK_DGRAM : SOCK_STREAM);

    const char *bracket = strchr(annotation, '[');
    const char *arrow = bracket ? strstr(bracket, "->") : NULL;
    if (family != AF_INET || !arrow)
        return endpoint;

    const char *local = bracket + 1, *peer = arrow + strlen("->");
    if (*peer) {
        snprintf(endpoint.local, sizeof(endpoint.local), "%.*s", (int)(arrow - local), local);
        snprintf(endpoint.peer, sizeof(endpoint.peer), "%.*s", (int)(strlen(peer) - strlen("]")), peer);
    }
    return endpoint;
}

struct file_object object_from_annotation(const struct tracker *tracker, char *annotation,
                                          struct endpoint *endpoint)
{
    struct file_object object = {.path = annotation, .kind = "anonymous", .readable = true, .writable = true};

    if (starts_with(annotation, "/memfd:")) {
        object.path++;
    } else if (*annotation == '/') {
        struct resolved_path resolved = {.path = annotation, .kind = "file", .lookup_path = annotation};
        tracker_stat(tracker, &resolved);
        object.kind = resolved.kind;
        object.device = resolved.device;
        object.inode = resolved.inode;
    } else if (starts_with(annotation, "pipe:")) {
        object.kind = "pipe";
    } else if (starts_with(annotation, "socket:") || isupper((uint8_t)*annotation)) {
        *endpoint = endpoint_from_annotation(annotation);
        object.kind = "socket";
        object.endpoint = endpoint;
    } else if (starts_with(annotation, "anon_inode:")) {
        /* Events call it "anonymous:NAME". That prefix is one byte shorter, so it fits in place. */
        static const char prefix[] = "anonymous";
        object.path = memcpy(annotation + 1, prefix, sizeof(prefix) - 1);
    }
    return object;
}

/* Descriptors. */

struct description *step_describe(struct step *step, const char *text, const char *fallback)
{
    struct buf *annotation = &step->interpreter->annotation;
    bool deleted = false;
    bool annotated = syntax_annotation(text, annotation, &deleted);
    if (!annotated)
        buf_puts(annotation, fallback ?: "unknown");

    struct endpoint endpoint;
    struct file_object object = object_from_annotation(step->tracker, buf_text(annotation), &endpoint);
    object.removed = deleted;
    object.path_unknown = !annotated && !fallback;

    struct description *description = tasks_describe(step->tasks, &object);
    places_adopt(step, description, text);
    return description;
}

struct description *step_add_descriptor(struct step *step, const char *text, const char *fallback,
                                        bool cloexec)
{
    struct description *description = step_describe(step, text, fallback);

    fd_table_set(step->tasks, step->task->files, (uint32_t)syntax_number(text), description, cloexec);
    return description;
}

/* Describes a descriptor that no call in the log made. If it is a socket, only -yy says of what kind. */
static struct description *describe_inherited(struct step *step, const char *text)
{
    struct description *description = step_describe(step, text, NULL);
    const struct endpoint *endpoint = description->object.endpoint;

    description->unknown_peer =
        endpoint && protocol_of(endpoint->protocol) == PROTOCOL_OTHER && !*endpoint->peer;
    return description;
}

/* An annotation comes from the kernel, so it overrides what the model says. */
static void apply_annotation(struct step *step, const char *text, struct description *description)
{
    struct buf *annotation = &step->interpreter->annotation;
    struct file_object *object = &description->object;
    bool deleted;
    if (!syntax_annotation(text, annotation, &deleted))
        return;

    if (object->endpoint && !*object->endpoint->peer && family_of_annotation(annotation->data) == AF_INET) {
        struct endpoint annotated = endpoint_from_annotation(annotation->data);
        strcpy(description->endpoint.peer, annotated.peer);
    } else if (*annotation->data == '/' && object->mount_namespace) {
        places_correct(step, description, annotation->data);
        object->removed = deleted;
    } else if (*annotation->data == '/' && *object->path == '/') {
        if (!streq(object->path, annotation->data))
            tasks_replace_path(step->tasks, object, annotation->data, "");
        object->removed = deleted;
    }
}

struct description *step_description(struct step *step, const char *text)
{
    struct fd_table *table = step->task->files;
    uint32_t fd = (uint32_t)syntax_number(text);
    if (fd == (uint32_t)AT_FDCWD) {
        table = step->task->directories;
        fd = DIRECTORY_WORKING;
    }

    if (!fd_table_get(table, fd))
        fd_table_set(step->tasks, table, fd, describe_inherited(step, text), false);

    struct description *description = fd_table_get(table, fd)->description;
    apply_annotation(step, text, description);
    return description;
}

/* Operands. */

/* Gives operand number `index` the string in the call's argument number `argument`. */
static void load_text(struct step *step, size_t index, uint8_t argument)
{
    struct operand *operand = &step->call.operands[index];
    struct buf *string = &step->interpreter->texts[index];
    const char *text = step->text->arguments[argument];

    string->size = 0;
    bool whole = syntax_string(text, string) == STRING_WHOLE;
    operand->text = whole ? buf_text(string) : NULL;
    operand->unreadable = !whole && !syntax_is_null(text);
}

/* Gives an operand the file of its descriptor, or the directory at which its relative path starts. `where` is
 * the `fd` of its struct operand_rule. */
static void load_object(struct step *step, struct operand *operand, uint8_t where)
{
    if (where == NOWHERE || where == FROM_RESULT || operand->unreadable || call_errno(&step->call) == EBADF)
        return;

    const char *path = operand->text ?: "";
    if (starts_with(path, PROC_SELF_FD) && isdigit((uint8_t)path[strlen(PROC_SELF_FD)]) &&
        places_has_proc_fd(step)) {
        operand->object = step_description(step, path + strlen(PROC_SELF_FD))->object;
        operand->object.via_proc_fd = true;
    } else if (*path != '/') {
        const char *descriptor = where == FROM_CWD ? "AT_FDCWD" : step->text->arguments[where];
        operand->object = step_description(step, descriptor)->object;
        operand->object.via_proc_fd = false;
    }
}

void step_load_operands(struct step *step)
{
    const struct rule *rule = &step->call.syscall->rule;

    for (size_t i = 0; i < LENGTH(rule->operands); i++) {
        if (rule->operands[i].path)
            load_text(step, i, rule->operands[i].path);
        load_object(step, &step->call.operands[i], rule->operands[i].fd);
    }
    if (rule->text)
        load_text(step, OPERAND_OTHER, rule->text);

    const struct descriptor *root = fd_table_get(step->task->directories, DIRECTORY_ROOT);
    if (root)
        step->call.operands[OPERAND_ROOT].object = root->description->object;
    places_check_operands(step);
}
