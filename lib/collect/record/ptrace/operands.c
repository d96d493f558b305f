/* Follows a rule of bpf/syscall_rules.h: copies the call's strings and structures, and describes its files.
 */
#include "collect/record/ptrace/operands.h"

#include <ctype.h>
#include <sys/mman.h>

#include "base/host.h"
#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/memory.h"

/* Returns N if `text` is /proc/self/fd/N or a path below that, and otherwise -1. */
static int parse_proc_fd(const char *text)
{
    if (!starts_with(text, PROC_SELF_FD) || !isdigit((uint8_t)text[strlen(PROC_SELF_FD)]))
        return -1;

    char *end;
    unsigned long fd = strtoul(text + strlen(PROC_SELF_FD), &end, 10);
    return fd <= INT_MAX && (!*end || *end == '/') ? (int)fd : -1;
}

/* The descriptor that a call has changed, or has given, is described once it has returned. */
static bool is_known_on_entry(const struct syscall *syscall, int operand)
{
    bool is_socket = operand == 0 && (syscall->type == EVENT_CONNECT || syscall->type == EVENT_BIND);

    return syscall->rule.operands[operand].fd != FROM_RESULT && syscall->rule.action != ACTION_REPLACE &&
           !is_socket;
}

static void add_operand(struct tracer *tracer, struct traced_task *task, int operand)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    const struct operand_rule *where = &syscall->rule.operands[operand];
    struct pending_call *call = &task->call;
    struct buf *text = &call->texts[operand];
    int fd = (int)call->values[where->fd];
    bool via_proc_fd = false;

    text->size = 0;
    *buf_reserve(text, 1) = '\0';
    call->descriptors[operand].found = false;
    if (where->fd == NOWHERE || !is_known_on_entry(syscall, operand))
        return;

    if (call->values[where->path]) {
        memory_read_string(task, call->values[where->path], text);
        message_add_item(&call->message, ITEM_TEXT, operand, buf_bytes(text));
    }
    if (text->size && *text->data == '/') {
        fd = parse_proc_fd(text->data);
        via_proc_fd = true;
    }

    struct descriptor_lookup found;
    bool is_cwd = fd == AT_FDCWD && (where->path || where->fd == FROM_CWD);
    if ((fd < 0 && !is_cwd) || !descriptor_find(tracer, task, fd, &found))
        return;

    call->descriptors[operand].found = true;
    call->descriptors[operand].status = found.status;
    if (syscall->rule.action == ACTION_MMAP && call->values[ARG4] & MAP_SHARED)
        descriptor_read_state(tracer, task, &found);

    describe_file(tracer, task, &found, &tracer->description);
    tracer->description.facts.via_proc_fd = via_proc_fd;
    description_add(&call->message, operand, &tracer->description);
}

void operands_gather(struct tracer *tracer, struct traced_task *task)
{
    const struct rule *rule = &pending_syscall(tracer, task)->rule;
    struct pending_call *call = &task->call;

    struct trace_message *message = message_begin(&call->message, TRACE_CALL, call->rule);
    message->pid = task->process->pid;
    message->tid = task->tid;
    memcpy(message->call.values, call->values, sizeof(call->values));
    if (rule->timed)
        message->call.began = host_now();

    if (rule->action == ACTION_MMAP && call->values[ARG4] & MAP_ANONYMOUS)
        return;
    for (int operand = 0; operand < (int)LENGTH(rule->operands); operand++)
        add_operand(tracer, task, operand);

    /* connect and bind look up the path of a unix socket, and have FROM_CWD to say so. */
    if (rule->operands[0].path || rule->operands[1].fd == FROM_CWD)
        describe_root_into(tracer, task, &call->message);

    if (rule->text) {
        memory_read_string(task, call->values[rule->text], &tracer->scratch);
        message_add_item(&call->message, ITEM_TEXT, OPERAND_OTHER, buf_bytes(&tracer->scratch));
    }
    if (rule->blob) {
        size_t size = (uint32_t)call->values[rule->blob + 1];

        call->denied |=
            !memory_add_blob(task, call->values[rule->blob], MIN(size, BLOB_SIZE), &call->message);
    }
}

bool operands_were_rewritten(struct tracer *tracer, struct traced_task *task)
{
    const struct rule *rule = &pending_syscall(tracer, task)->rule;

    for (size_t i = 0; i < LENGTH(rule->operands); i++) {
        if (!task->call.texts[i].size)
            continue;

        /* A thread that is being ended may no longer be readable. */
        memory_read_string(task, task->call.values[rule->operands[i].path], &tracer->scratch);
        if (tracer->scratch.size &&
            !bytes_equal(buf_bytes(&tracer->scratch), buf_bytes(&task->call.texts[i])))
            return true;
    }
    return false;
}

void operands_send(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    message_header(&task->call.message)->result = result;
    tracer_send(tracer, &task->call.message);
}
