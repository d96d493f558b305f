/*
 * A process can have only one tracer, and ours is what gives it the recorded time and random bytes. So gdb
 * does not attach. The tracer acts for it, as the stub of its remote serial protocol (appendix E of gdb's
 * manual), in all-stop mode. The socket leads to the supervisor, which starts gdb (run/replay/debugger.c).
 *
 * While the process is stopped the tracer does nothing but answer, so each other process of the replay waits
 * at its next traced call or signal.
 */
#include "collect/record/gdb/stub.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "base/fd.h"
#include "collect/pack/readings.h"
#include "collect/record/gdb/host_io.h"
#include "collect/record/gdb/objects.h"

/* waitpid cannot also wait for the socket, so it is interrupted this often to look for a Ctrl-C. */
#define POLL_INTERVAL (50 * MILLISECOND)
#define ALL_THREADS (-1)

/* The types of the Z and z packets. The processor cannot watch only reads, so gdb asks for accesses. */
enum point_type {
    POINT_BREAK = 0,
    POINT_WRITE = 2,
    POINT_ACCESS = 4,
};

struct gdb_stub *stub_new(const struct pack_setup *setup)
{
    if (!setup || !setup->guide || !setup->guide->debugged)
        return NULL;

    struct gdb_stub *stub = NEW(struct gdb_stub);
    stub->wanted = setup->guide->debugged;
    stub->connection = (struct gdb_connection){.socket = setup->guide->debugger, .acknowledges = true};
    return stub;
}

void stub_task_began(struct gdb_stub *stub, const struct traced_task *parent, struct traced_task *task)
{
    if (parent && parent->debugged)
        inferior_cloned(&stub->inferior, parent, task);
    else if (task->debugged)
        inferior_executed(&stub->inferior, task);
    else if (!stub->inferior.pid && task->packed->recorded == stub->wanted)
        inferior_begin(&stub->inferior, task);
}

void stub_task_ended(struct gdb_stub *stub, const struct traced_task *task, int wait_status)
{
    if (task->tid == stub->inferior.pid && !stub->inferior.has_ended) {
        stub->inferior.has_ended = true;
        stub->inferior.wait_status = wait_status;
    }
}

/* Requests. */

static struct debugged_task *find_thread(const struct gdb_stub *stub, pid_t tid)
{
    vec_each(thread, &stub->inferior.threads)
        if ((*thread)->task->tid == tid)
            return *thread;
    return NULL;
}

static const struct traced_task *selected_task(const struct gdb_stub *stub)
{
    return (find_thread(stub, stub->selected) ?: stub->inferior.threads.at[0])->task;
}

/* A thread is written as "pPID.TID", "pPID" or "TID". */
static pid_t take_thread_id(const char **text)
{
    char *end;

    if (packet_take(text, "p")) {
        *text += strcspn(*text, ".;");
        if (!packet_take(text, "."))
            return ALL_THREADS;
    }
    pid_t tid = (pid_t)strtol(*text, &end, 16);
    *text = end;
    return tid;
}

static void reply_result(struct buf *reply, bool succeeded)
{
    buf_puts(reply, succeeded ? "OK" : "E01");
}

static void answer_supported(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    stub->knows_no_resumed = strstr(request, "no-resumed+");
    buf_printf(reply,
               "PacketSize=%x;QStartNoAckMode+;QPassSignals+;multiprocess+;swbreak+;exec-events+;"
               "vContSupported+;no-resumed+;" OBJECT_FEATURES,
               (unsigned)PACKET_SIZE_LIMIT);
}

static void stop_acknowledging(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    stub->connection.acknowledges = false;
    reply_result(reply, true);
}

static void pass_signals(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    memset(stub->inferior.passed, 0, sizeof(stub->inferior.passed));
    for (size_t i = 0; *request && i < UINT8_MAX; i++)
        stub->inferior.passed[signal_from_gdb(packet_take_number(&request))] = true;
    reply_result(reply, true);
}

static void repeat_stop_reply(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    buf_puts(reply, buf_text(&stub->stop_reply));
}

static void select_thread(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    pid_t tid = take_thread_id(&request);

    if (tid > 0)
        stub->selected = tid;
    reply_result(reply, tid <= 0 || find_thread(stub, tid));
}

static void check_thread(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    reply_result(reply, find_thread(stub, take_thread_id(&request)));
}

/* Only a gdb that was built without XML support asks in this way. */
static void list_threads(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    vec_each(thread, &stub->inferior.threads)
        buf_printf(reply, "%cp%x.%x", reply->size ? ',' : 'm', stub->inferior.pid, (*thread)->task->tid);
}

static void read_registers(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    AUTO(buf) struct buf values = {0};

    if (processor_read_registers(selected_task(stub), &values))
        buf_hex(reply, buf_bytes(&values));
    else
        reply_result(reply, false);
}

static void write_registers(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    AUTO(buf) struct buf values = {0};

    packet_take_bytes(&request, &values);
    reply_result(reply, processor_write_registers(selected_task(stub), buf_bytes(&values)));
}

static void read_memory(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    AUTO(buf) struct buf data = {0};
    uint64_t address = packet_take_number(&request), size = packet_take_number(&request);

    breakpoints_read_memory(&stub->inferior.breakpoints, selected_task(stub)->tid, address,
                            MIN(size, PACKET_SIZE_LIMIT / 2), &data);
    if (data.size)
        buf_hex(reply, buf_bytes(&data));
    else
        reply_result(reply, false);
}

static void write_memory(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    AUTO(buf) struct buf data = {0};
    uint64_t address = packet_take_number(&request), size = packet_take_number(&request);

    packet_take_bytes(&request, &data);
    reply_result(reply, data.size == size &&
                            breakpoints_write_memory(&stub->inferior.breakpoints, selected_task(stub)->tid,
                                                     address, buf_bytes(&data)));
}

/* Each thread gets the watches when it is resumed. One gets them now, to see whether the kernel agrees. */
static bool add_watch(struct inferior *inferior, struct watched_range range)
{
    struct debugged_task *thread = inferior->threads.at[0];
    if (!watches_add(&inferior->watches, range))
        return false;

    thread->has_watches = true;
    if (processor_set_watches(thread->task, &inferior->watches))
        return true;
    watches_remove(&inferior->watches, range);
    return false;
}

static void change_point(struct gdb_stub *stub, const char *request, bool inserts, struct buf *reply)
{
    struct inferior *inferior = &stub->inferior;
    pid_t tid = selected_task(stub)->tid;
    uint64_t type = packet_take_number(&request), address = packet_take_number(&request);
    struct watched_range range = {
        .address = address, .size = packet_take_number(&request), .reads = type == POINT_ACCESS};
    bool is_watch = type == POINT_WRITE || type == POINT_ACCESS;

    if (type == POINT_BREAK && inserts) {
        reply_result(reply, breakpoints_insert(&inferior->breakpoints, tid, address));
    } else if (type == POINT_BREAK) {
        reply_result(reply, breakpoints_remove(&inferior->breakpoints, tid, address));
    } else if (is_watch && inserts) {
        reply_result(reply, add_watch(inferior, range));
    } else if (is_watch) {
        watches_remove(&inferior->watches, range);
        reply_result(reply, true);
    }
}

static void insert_point(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    change_point(stub, request, true, reply);
}

static void remove_point(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    change_point(stub, request, false, reply);
}

/* The request is "OBJECT:read:ANNEX:OFFSET,LENGTH". */
static void read_object(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    struct buf *object = &stub->object;
    const char *range = strrchr(request, ':');
    if (!range++)
        return;

    uint64_t offset = packet_take_number(&range), size = packet_take_number(&range);
    if (!offset) {
        object->size = 0;
        if (!object_describe(&stub->inferior, selected_task(stub)->tid, request, object))
            return;
    }

    offset = MIN(offset, object->size);
    size = MIN(MIN(size, PACKET_SIZE_LIMIT / 2), object->size - offset);
    buf_char(reply, offset + size < object->size ? 'm' : 'l');
    packet_add_binary(reply, (struct bytes){buf_text(object) + offset, size});
}

/* At each new library gdb offers to look symbols up, with ":". It answers with "ADDRESS:NAME" or ":NAME". */
static void exchange_symbols(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    if (streq(request, ":")) {
        buf_puts(reply, "qSymbol:");
        buf_hex(reply, bytes_of(TLS_LAYOUT_SYMBOL));
    } else {
        stub->tls_layout = packet_take_number(&request);
        reply_result(reply, true);
    }
}

/* The request is "THREAD,OFFSET,LINK_MAP". */
static void find_thread_local(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    const struct debugged_task *thread = find_thread(stub, take_thread_id(&request));
    uint64_t offset = packet_take(&request, ",") ? packet_take_number(&request) : 0;
    uint64_t library = packet_take_number(&request);
    uint64_t block = thread ? object_find_tls(&stub->inferior, thread->task, stub->tls_layout, library) : 0;

    if (block)
        buf_printf(reply, "%llx", (unsigned long long)block + offset);
    else
        reply_result(reply, false);
}

static void use_file(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    host_io_answer(&stub->opened, request, reply);
}

/* The request is a list of ";ACTION[:THREAD]". Each thread takes the first action that applies to it. */
static void resume(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    struct inferior *inferior = &stub->inferior;

    inferior->resumes_new_threads = false;
    vec_each(thread, &inferior->threads)
        (*thread)->resumed = false;

    while (packet_take(&request, ";") && *request) {
        char action = *request++;
        AUTO(buf) struct buf signal = {0};

        packet_take_bytes(&request, &signal);
        pid_t tid = packet_take(&request, ":") ? take_thread_id(&request) : ALL_THREADS;
        inferior->resumes_new_threads |= tid == ALL_THREADS;

        vec_each(item, &inferior->threads) {
            struct debugged_task *thread = *item;
            if (thread->resumed || (tid != ALL_THREADS && tid != thread->task->tid))
                continue;

            thread->resumed = true;
            thread->steps = action == 's' || action == 'S';
            if (signal.size)
                thread->signal = signal_from_gdb((uint8_t)*signal.data);
        }
    }

    /* A Ctrl-C may have crossed a stop from which gdb goes on by itself, such as a false condition. */
    if (stub->connection.interrupts)
        inferior_interrupt(inferior);
    inferior_resume(inferior);
    stub->state = STUB_RUNNING;
}

static void detach(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    inferior_detach(&stub->inferior);
    stub->state = STUB_FINISHED;
    reply_result(reply, true);
}

static void end_replay(struct gdb_stub *stub)
{
    stub->ends_replay = true;
    stub->state = STUB_FINISHED;
}

static void kill_inferior(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    end_replay(stub);
    reply_result(reply, true);
}

/* The first whose prefix matches is used. Any other request gets the empty reply, for "not supported". */
static const struct {
    const char *prefix;
    void (*answer)(struct gdb_stub *stub, const char *request, struct buf *reply);
    const char *constant;
} requests[] = {
    {.prefix = "m", .answer = read_memory},
    {.prefix = "M", .answer = write_memory},
    {.prefix = "g", .answer = read_registers},
    {.prefix = "G", .answer = write_registers},
    {.prefix = "Z", .answer = insert_point},
    {.prefix = "z", .answer = remove_point},
    {.prefix = "Hg", .answer = select_thread},
    {.prefix = "Hc", .constant = "OK"},
    {.prefix = "T", .answer = check_thread},
    {.prefix = "?", .answer = repeat_stop_reply},
    {.prefix = "D", .answer = detach},
    {.prefix = "vKill", .answer = kill_inferior},
    {.prefix = "vCont?", .constant = "vCont;c;C;s;S"},
    {.prefix = "vCont", .answer = resume},
    {.prefix = "vFile:", .answer = use_file},
    {.prefix = "qXfer:", .answer = read_object},
    {.prefix = "qfThreadInfo", .answer = list_threads},
    {.prefix = "qsThreadInfo", .constant = "l"},
    {.prefix = "qSymbol:", .answer = exchange_symbols},
    {.prefix = "qGetTLSAddr:", .answer = find_thread_local},
    {.prefix = "qSupported", .answer = answer_supported},
    {.prefix = "qAttached", .constant = "0"}, /* so gdb kills the process when it quits */
    {.prefix = "QStartNoAckMode", .answer = stop_acknowledging},
    {.prefix = "QPassSignals:", .answer = pass_signals},
};

static void answer(struct gdb_stub *stub, const char *request, struct buf *reply)
{
    for (size_t i = 0; i < LENGTH(requests); i++) {
        if (!packet_take(&request, requests[i].prefix))
            continue;

        if (requests[i].answer)
            requests[i].answer(stub, request, reply);
        else
            buf_puts(reply, requests[i].constant);
        return;
    }
}

static void answer_until_resumed(struct gdb_stub *stub)
{
    AUTO(buf) struct buf request = {0};
    AUTO(buf) struct buf reply = {0};

    for (stub->state = STUB_STOPPED; stub->state == STUB_STOPPED; reply.size = 0) {
        if (!packet_receive(&stub->connection, &request)) {
            end_replay(stub);
            return;
        }
        answer(stub, buf_text(&request), &reply);
        if (stub->state != STUB_RUNNING)
            packet_send(&stub->connection, buf_bytes(&reply));
    }
}

/* Stops. */

static void describe_halt(struct gdb_stub *stub, struct debugged_task *thread, struct buf *out)
{
    const struct halt *halt = &thread->halt;
    int signal = halt->kind == HALT_INTERRUPT ? SIGINT : halt->signal;

    stub->selected = thread->task->tid;
    stub->connection.interrupts &= halt->kind != HALT_INTERRUPT;
    buf_printf(out, "T%02x", signal_to_gdb(signal ?: SIGTRAP));
    if (halt->kind == HALT_BREAKPOINT) {
        buf_puts(out, "swbreak:;");
    } else if (halt->kind == HALT_WATCHPOINT) {
        buf_printf(out, "watch:%llx;", (unsigned long long)halt->address);
    } else if (halt->kind == HALT_EXEC) {
        AUTO(buf) struct buf program = {0};

        object_add_program(stub->selected, &program);
        buf_puts(out, "exec:");
        buf_hex(out, buf_bytes(&program));
        buf_char(out, ';');
    }
    buf_printf(out, "thread:p%x.%x;", stub->inferior.pid, stub->selected);
    thread->halt = (struct halt){0};
}

/* The supervisor starts gdb when it gets the root, in which it finds the sources. */
static void announce(struct gdb_stub *stub)
{
    const struct timespec interval = {.tv_nsec = POLL_INTERVAL};
    AUTO_CLOSE int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGIO},
                 &stub->timer);
    timer_settime(stub->timer, 0, &(struct itimerspec){interval, interval}, NULL);
    fd_send(stub->connection.socket, root, "", 1);
}

static void report_stop(struct gdb_stub *stub)
{
    struct debugged_task *thread = inferior_choose_halt(&stub->inferior);

    stub->stop_reply.size = 0;
    if (!thread && stub->knows_no_resumed)
        buf_char(&stub->stop_reply, 'N');
    else
        describe_halt(stub, thread ?: stub->inferior.threads.at[0], &stub->stop_reply);

    if (stub->state == STUB_WAITING)
        announce(stub);
    else
        packet_send(&stub->connection, buf_bytes(&stub->stop_reply));
}

static void report_end(struct gdb_stub *stub)
{
    AUTO(buf) struct buf reply = {0};
    int status = stub->inferior.wait_status;

    if (WIFEXITED(status))
        buf_printf(&reply, "W%02x", WEXITSTATUS(status));
    else
        buf_printf(&reply, "X%02x", signal_to_gdb(WTERMSIG(status)));
    buf_printf(&reply, ";process:%x", stub->inferior.pid);
    packet_send(&stub->connection, buf_bytes(&reply));
    stub->state = STUB_FINISHED;
}

static void listen_while_running(struct gdb_stub *stub)
{
    if (!packet_poll(&stub->connection))
        end_replay(stub);
    else if (stub->inferior.has_ended)
        report_end(stub);
    else if (stub->connection.interrupts && !stub->inferior.stopping)
        inferior_interrupt(&stub->inferior);
}

void stub_serve(struct tracer *tracer)
{
    struct gdb_stub *stub = tracer->stub;
    if (stub->state == STUB_FINISHED)
        return;

    if (stub->state == STUB_RUNNING)
        listen_while_running(stub);
    while (stub->state != STUB_FINISHED && inferior_is_stopped(&stub->inferior)) {
        pairing_end(&tracer->pairing);
        report_stop(stub);
        answer_until_resumed(stub);
    }
    if (stub->state != STUB_FINISHED)
        return;

    timer_delete(stub->timer);
    host_io_close_all(&stub->opened);
    map_each(entry, &tracer->tasks)
        if (stub->ends_replay)
            kill(((const struct traced_task *)entry->value)->tid, SIGKILL);
}
