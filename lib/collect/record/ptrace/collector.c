/* The recorder's side: starts the tracer, gives the command its filter, and drains the ring into the decoder.
 */
#include "collect/record/ptrace/collector.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "collect/record/ptrace/connections.h"
#include "collect/record/ptrace/decode.h"
#include "collect/record/ptrace/tracer.h"
#include "sys/helper.h"

#define FINISH_TIMEOUT (30 * SECOND)
#define FINISH_POLL_MS 10
#define ADOPTION_POLL_MS 1
#define KILL_WAIT_MS 5000

struct ptrace_collector {
    struct collector collector;
    struct sink *sink;
    struct tracer_setup setup;
    int helper;         /* the tracer, as helper_start() returns it; or -1 */
    int socket;         /* to the tracer; or -1 */
    struct buf pending; /* what has been taken from the ring, and is not a whole message yet */
    int64_t last_time;  /* of the latest message */
    bool ready;         /* every process that was running has been reported */
    bool ended;         /* the tracer has said so, or is dead */
    struct trace_decoder decoder;
    struct connections *connections; /* NULL unless traffic is captured */
};

static struct ptrace_collector *ptrace_of(struct collector *collector)
{
    return CONTAINER_OF(collector, struct ptrace_collector, collector);
}

/* Draining. */

static void take_messages(struct ptrace_collector *self)
{
    size_t done = 0;

    while (self->pending.size - done >= sizeof(struct trace_message)) {
        const struct trace_message *message = (const void *)(self->pending.data + done);
        if (message->size > self->pending.size - done)
            break;

        if (message->kind == TRACE_TRAFFIC)
            connections_take(self->connections, message);
        else
            trace_decoder_take(&self->decoder, message);
        self->ready |= message->kind == TRACE_READY;
        self->ended |= message->kind == TRACE_END;
        self->last_time = message->time;
        done += message->size;
    }
    buf_drop(&self->pending, done);
}

static void report_dead_tracer(struct ptrace_collector *self)
{
    const struct scope *scope = self->setup.scope;
    struct call call = {.time = host_now(), .pid = scope->pid, .tid = scope->pid};

    self->ended = true;
    sink_blind(self->sink, (struct blind_spot){.time = call.time,
                                               .affects = ASPECT_ALL & ~ASPECT_OUTPUT,
                                               .reason = "the tracer was killed, or stopped answering",
                                               .remedy = REMEDY_EBPF});
    if (scope->kind == SCOPE_COMMAND)
        tracker_hindered(self->decoder.tracker, &call, HINDRANCE_TRACER_KILLED);
}

static int64_t drain(struct collector *collector)
{
    struct ptrace_collector *self = ptrace_of(collector);
    int64_t now = host_now();
    char wakeups[64];

    /* The end of the socket is looked for first, since the tracer closes it after its last message. */
    bool closed = recv(self->socket, wakeups, sizeof(wakeups), MSG_DONTWAIT) == 0;
    bool behind = shared_ring_read(self->setup.ring, &self->pending);
    take_messages(self);
    if (closed && !self->ended)
        report_dead_tracer(self);
    if (self->ended)
        collector->wake_fd = -1;
    if (behind)
        return self->last_time;

    if (self->connections)
        connections_poll(self->connections);
    if (self->setup.choice.memory)
        tracker_sample_memory(self->decoder.tracker);
    return now;
}

static void members(struct collector *collector, pids *live)
{
    tracker_members(ptrace_of(collector)->decoder.tracker, live);
}

/* When a process exits, much of what it sent can still be in its sockets. */
static bool is_busy(struct collector *collector)
{
    struct ptrace_collector *self = ptrace_of(collector);
    if (!self->connections)
        return false;

    drain(collector);
    return !tracker_follows_any(self->decoder.tracker) && connections_are_draining(self->connections);
}

static void finish(struct collector *collector)
{
    struct ptrace_collector *self = ptrace_of(collector);
    int64_t deadline = host_now() + FINISH_TIMEOUT;

    shutdown(self->socket, SHUT_WR);
    drain(collector);
    while (!self->ended) {
        poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, FINISH_POLL_MS);
        drain(collector);
        if (!self->ended && host_now() > deadline)
            report_dead_tracer(self);
    }

    /* It stays for the processes that are still running. */
    fd_cleanup(&self->helper);
    if (self->connections)
        connections_finish(self->connections);
    tracker_finish(self->decoder.tracker, host_now());
}

static void release(struct collector *collector)
{
    struct ptrace_collector *self = ptrace_of(collector);

    /* If the session did not start, another backend may want to trace the command, so this waits. */
    if (self->helper >= 0) {
        helper_signal(self->helper, SIGKILL);
        poll(&(struct pollfd){.fd = self->helper, .events = POLLIN}, 1, KILL_WAIT_MS);
    }

    fd_cleanup(&self->helper);
    fd_cleanup(&self->socket);
    shared_ring_free(self->setup.ring);
    hold_server_free(collector->hold_server);
    buf_cleanup(&self->pending);
    connections_free(self->connections);
    tracker_free(self->decoder.tracker);
    trace_decoder_cleanup(&self->decoder);
    free(self);
}

/* Starting. */

/* Everything that the tracer learns of a file comes from /proc, under the pids that ptrace uses. */
static bool proc_has_our_pids(void)
{
    AUTO_FREE char *self = file_link_target("/proc/self");
    return self && strtol(self, NULL, 10) == getpid();
}

static int start_tracer(struct ptrace_collector *self)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start the tracer");

    self->socket = ends[0];
    self->setup.socket = ends[1];
    self->setup.hold_server = self->collector.hold_server = hold_server_new();
    self->helper = helper_start(tracer_run, &self->setup);
    fd_cleanup(&ends[1]);
    hold_server_connect(self->setup.hold_server, self->helper);
    return self->helper < 0 ? -1 : 0;
}

static int await_tracer(struct ptrace_collector *self)
{
    struct tracer_greeting greeting = {.error = ECHILD};

    recv(self->socket, &greeting, sizeof(greeting), MSG_WAITALL);
    self->setup.captures_traffic &= greeting.can_borrow;
    errno = greeting.error;
    return errno ? fail_errno("ptrace cannot trace it") : 0;
}

static int attach(struct ptrace_collector *self)
{
    const struct scope *scope = self->setup.scope;
    AUTO(buf) struct buf program = {0};

    if (scope->kind != SCOPE_COMMAND && scope->kind != SCOPE_PROCESS)
        return fail("ptrace cannot follow a cgroup");
    if (!proc_has_our_pids())
        return fail("the ptrace backend needs the /proc of its own pid namespace");

    self->setup.ring = shared_ring_new();
    if (!self->setup.ring || start_tracer(self) < 0)
        return -1;
    if (scope->kind != SCOPE_COMMAND)
        return await_tracer(self);

    /* The tracer attaches while the filter is being compiled. */
    if (filter_compile(self->setup.plans, &program) < 0 || await_tracer(self) < 0)
        return -1;
    return scope_install_filter(scope, buf_bytes(&program));
}

static void announce(struct ptrace_collector *self)
{
    const struct tracer_setup *setup = &self->setup;
    AUTO(buf) struct buf limits = {0};
    AUTO(buf) struct buf omitted = {0};
    struct collector_facts facts = {.name = "record", .covers = RECORDER_COVERS, .backend = "ptrace"};

    buf_item(&limits, "a path that another thread rewrites and restores during a call, or a descriptor that "
                      "it closes and uses again");
    if (setup->scope->kind == SCOPE_COMMAND)
        buf_item(&limits, "the counts of the calls that make no event");
    if (setup->captures_traffic) {
        buf_item(&limits,
                 "packets and retransmissions, since flows are made from what the calls sent and received");
        facts.covers |= ASPECT_PACKETS;
    }
    filter_list_omissions(&setup->choice, &omitted);

    facts.limits = buf_bytes(&limits);
    facts.lookups = setup->choice.lookups;
    facts.omits = buf_bytes(&omitted);
    sink_collector_facts(self->sink, host_now(), &facts);

    if (!setup->choice.memory)
        sink_blind(self->sink,
                   (struct blind_spot){.time = host_now(),
                                       .affects = ASPECT_MEMORY,
                                       .reason = "a lean recording leaves out the calls that map memory",
                                       .remedy = "record without --lean, or give ks-run this claim"});
}

/* The mappings of a running process are read as its message is decoded. That must happen before anyone is
 * told that the recording has begun, and lets the process go on. */
static void await_adoption(struct ptrace_collector *self)
{
    while (self->setup.scope->kind != SCOPE_COMMAND && !self->ready && !self->ended) {
        poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, ADOPTION_POLL_MS);
        drain(&self->collector);
    }
}

static void choose_stops(struct tracer_setup *setup)
{
    const struct recorder_options *options = setup->options;

    setup->captures_traffic = options->flows;
    setup->choice = (struct stop_choice){
        .reads = !options->lean || options->needs_reads || options->flows,
        .descriptors = !options->lean || options->flows,
        .memory = !options->lean || options->needs_memory,
        .lookups = options->lookups,
        .packs = options->pack,
        .replays = options->pack && options->pack->guide,
    };
    filter_plan_calls(&setup->choice, setup->plans);
}

struct collector *ptrace_start(const struct scope *scope, struct timeline *timeline,
                               const struct recorder_options *options, record_stage_maker *make_stage)
{
    struct tracker_options tracking = {
        .translates_mounts = true,
        .make_stage = make_stage,
        .variables = options->variables,
        .line_pattern = options->line_pattern,
    };
    struct ptrace_collector *self = NEW(struct ptrace_collector);

    self->collector = (struct collector){
        .drain = drain, .members = members, .is_busy = is_busy, .finish = finish, .release = release};
    self->sink = timeline_sink(timeline);
    self->helper = self->socket = -1;
    self->setup.scope = scope;
    self->setup.options = options;
    self->setup.recorder = getpid();
    choose_stops(&self->setup);

    /* Both processes stamp events, so the offset must be fixed before they part. */
    host_clock_offset();
    self->decoder.tracker = tracker_new(timeline, &tracking);
    self->decoder.plans = self->setup.plans;
    if (attach(self) < 0) {
        release(&self->collector);
        return NULL;
    }

    if (self->setup.captures_traffic) {
        self->connections = connections_new(options->flows, self->sink);
        self->collector.also_covers = ASPECT_PACKETS;
    }
    if (options->cores)
        options->cores->has_tracer = true;
    announce(self);
    self->collector.wake_fd = self->socket;
    await_adoption(self);
    return &self->collector;
}
