/* Captures the packets of a process tree: the user-space side of bpf/capture.bpf.c. */
#include "collect/pcap/capture.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "bpf/capture.h"
#include "collect/probe/probe.h"

#include "generated/capture.skel.h"

/* One drain takes about this much, so that the other collectors are not kept waiting. */
#define BATCH_BYTES (2 * MIB)
/* What a packet adds to a batch besides its bytes, so that a batch of small ones ends too. */
#define PACKET_COST 256
/* How long the run waits for closed sockets to finish sending. A peer must not be able to keep it from
 * ending. */
#define LINGER_TIMEOUT (30 * SECOND)

struct capture {
    struct collector collector;
    struct sink *sink;
    const struct capture_options *options;
    struct capture_bpf *bpf;
    struct ring_buffer *ring;
    struct packet_filter *filter; /* may be NULL */
    struct flows *flows;
    const struct cgroup *cgroup; /* of the command; NULL if we attached to something that was running */
    size_t batch_bytes;          /* taken by the latest drain */
    int64_t last_time;           /* of the latest packet */
    int64_t lingering_since;
    uint64_t lost; /* the program's lost_packets, as last reported */
};

static int on_packet(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct packet_record *record = data;
    struct packet packet = {
        .time = (int64_t)record->time + host_clock_offset(),
        .pid = record->owner.pid,
        .incoming = record->incoming,
        .data = {(const char *)(record + 1), record->captured_length},
        .length = record->length,
        .command = record->owner.command,
    };

    if (packet_filter_passes(capture->filter, &packet))
        flows_add(capture->flows, &packet);

    /* An error makes ring_buffer__consume() return. */
    capture->last_time = packet.time;
    capture->batch_bytes += record->captured_length + PACKET_COST;
    return capture->batch_bytes >= BATCH_BYTES ? -EAGAIN : 0;
}

static int64_t drain(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);
    int64_t now = host_now();

    capture->batch_bytes = 0;
    bool emptied = ring_buffer__consume(capture->ring) >= 0;

    uint64_t lost = __atomic_load_n(&capture->bpf->bss->lost_packets, __ATOMIC_RELAXED);
    if (lost > capture->lost)
        sink_lost(capture->sink, lost - capture->lost, ASPECT_PACKETS);
    capture->lost = lost;

    return emptied ? now : capture->last_time;
}

/*
 * When a process exits, much of what it sent can still be in its sockets, so the run waits for that to leave.
 * It does not wait if any process survives in the cgroup, because a survivor's sockets may never fall idle.
 */
static bool is_busy(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);
    if (!capture->cgroup)
        return false;

    drain(collector);
    if (!capture->lingering_since)
        capture->lingering_since = host_now();
    if (capture->batch_bytes < BATCH_BYTES && !flows_are_draining(capture->flows, host_now()))
        return false;

    AUTO(pids) pids survivors = {0};
    cgroup_members(capture->cgroup, &survivors);
    return !survivors.count && host_now() - capture->lingering_since < LINGER_TIMEOUT;
}

/* `remedy` may be NULL. */
static void report_blind(struct capture *capture, const char *reason, const char *remedy)
{
    struct blind_spot spot = {
        .time = host_now(), .affects = ASPECT_PACKETS, .reason = reason, .remedy = remedy};

    sink_blind(capture->sink, spot);
}

static void finish(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);

    capture_bpf__detach(capture->bpf);
    do
        drain(collector);
    while (capture->batch_bytes >= BATCH_BYTES);

    if (capture->cgroup && flows_are_draining(capture->flows, capture->last_time))
        report_blind(capture, "a connection had not finished sending when the recording ended", NULL);
    flows_finish(capture->flows);
}

static void release(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);

    ring_buffer__free(capture->ring);
    capture_bpf__destroy(capture->bpf);
    packet_filter_free(capture->filter);
    flows_free(capture->flows);
    free(capture);
}

static bool is_internet_socket(int fd)
{
    int family = 0;

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    return family == AF_INET || family == AF_INET6;
}

/*
 * A socket stays in the cgroup where it was made, so the program does not see those that the command inherits
 * from us. It does not inherit our stdout and stderr: it gets pipes in their place.
 */
static void report_inherited_sockets(struct capture *capture)
{
    AUTO(pids) pids fds = {0};

    processes_list("/proc/self/fd", &fds);
    if (!fds.count)
        report_blind(capture, "the descriptors that the command inherits could not be listed", NULL);

    vec_each(fd, &fds) {
        bool inherited = *fd != STDOUT_FILENO && *fd != STDERR_FILENO && fcntl(*fd, F_GETFD) == 0;
        if (inherited && is_internet_socket(*fd))
            report_blind(capture, "the command inherited a network socket",
                         "let the command make its own connections");
    }
}

static int begin(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);

    capture_announce(capture->options, capture->sink);
    if (capture->cgroup)
        report_inherited_sockets(capture);
    return 0;
}

/*
 * Gives an owner to the sockets that a process had before we attached. The map's key is a descriptor of ours.
 */
static void adopt_sockets(struct capture *capture, pid_t pid)
{
    AUTO(pids) pids fds = {0};
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", pid);
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct socket_owner owner = {.pid = (uint32_t)pid};

    processes_list(directory, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *name = xprintf("fd/%d", *fd);
        AUTO_FREE char *target = process_link(pid, name);
        if (!target || !starts_with(target, "socket:"))
            continue;

        AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, pidfd, *fd, 0);
        if (copy >= 0 && is_internet_socket(copy))
            bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.owners), &copy, &owner, BPF_ANY);
    }
}

static int load(struct capture *capture, const struct scope *scope, const struct capture_options *options)
{
    uint32_t ring_size = probe_ring_size(options->buffer);
    struct stat pid_namespace;

    probe_prepare();
    AUTO(kernel_types) struct kernel_types *types = kernel_types_new();
    struct capture_bpf *bpf = capture->bpf = capture_bpf__open_opts(kernel_types_open_options(types));
    if (!bpf || stat("/proc/self/ns/pid", &pid_namespace) < 0)
        return probe_fail(-errno);

    bpf->rodata->pid_namespace = (uint32_t)pid_namespace.st_ino;
    bpf->rodata->ancestor = scope->kind == SCOPE_PROCESS ? (uint32_t)scope->pid : 0;
    bpf->rodata->ring_size = ring_size;
    bpf->rodata->need_payload = options->need_payload;
    bpf_map__set_max_entries(bpf->maps.ring, ring_size);

    int error = kernel_types_select(types, bpf->obj);
    if (!error)
        error = capture_bpf__load(bpf);
    return error ? probe_fail(error) : 0;
}

/* A process that was running already stays in its cgroup, where the program picks out its sockets by
 * `ancestor`. */
static int attach(struct capture *capture, const struct scope *scope)
{
    struct capture_bpf *bpf = capture->bpf;
    AUTO_FREE char *path = scope->kind == SCOPE_PROCESS ? cgroup_of(scope->pid) : NULL;
    AUTO(cgroup) struct cgroup *shared = path ? cgroup_open(path) : NULL;

    const struct cgroup *cgroup = shared ?: scope->cgroup;
    if (!cgroup || cgroup->fd < 0)
        return fail("it needs a cgroup of its own; mount cgroup v2 writable, or use --interface");

    bpf->links.on_socket = bpf_program__attach_cgroup(bpf->progs.on_socket, cgroup->fd);
    if (!bpf->links.on_socket)
        return probe_fail(-errno);

    bpf->links.on_egress = bpf_program__attach_cgroup(bpf->progs.on_egress, cgroup->fd);
    if (!bpf->links.on_egress)
        return probe_fail(-errno);

    bpf->links.on_ingress = bpf_program__attach_cgroup(bpf->progs.on_ingress, cgroup->fd);
    if (!bpf->links.on_ingress)
        return probe_fail(-errno);

    capture->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_packet, capture, NULL);
    return capture->ring ? 0 : probe_fail(-errno);
}

static int set_up(struct capture *capture, const struct scope *scope, const struct capture_options *options)
{
    capture->flows = flows_new(&options->flows, capture->sink);
    if (options->filter) {
        capture->filter = packet_filter_new(options->filter);
        if (!capture->filter)
            return -1;
    }

    if (load(capture, scope, options) < 0 || attach(capture, scope) < 0)
        return -1;

    if (scope->kind == SCOPE_COMMAND) {
        capture->cgroup = scope->cgroup;
        return 0;
    }

    AUTO(pids) pids members = {0};
    scope_members(scope, &members);
    vec_each(pid, &members)
        adopt_sockets(capture, *pid);
    return 0;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct capture *capture = NEW(struct capture);

    *capture = (struct capture){
        .collector = {.wake_fd = -1,
                      .begin = begin,
                      .drain = drain,
                      .is_busy = is_busy,
                      .finish = finish,
                      .release = release},
        .sink = timeline_sink(timeline),
        .options = options,
    };
    if (set_up(capture, scope, options) < 0) {
        release(&capture->collector);
        return NULL;
    }

    capture->collector.wake_fd = ring_buffer__epoll_fd(capture->ring);
    return &capture->collector;
}

struct collector_plan capture_tree_plan(const struct capture_options *options)
{
    return (struct collector_plan){
        .name = "pcap",
        .covers = ASPECT_PACKETS,
        .required = false,
        .start = start,
        .start_concurrently = start,
        .options = options,
    };
}
