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
/* A peer that keeps a survivor's connection busy must not keep the run from ending. */
#define DRAIN_LIMIT (30 * SECOND)

struct capture {
    struct collector collector;
    struct sink *sink;
    struct capture_bpf *bpf;
    struct ring_buffer *ring;
    struct packet_filter *filter;
    struct flows *flows;
    const struct cgroup *cgroup;
    size_t batch;
    int64_t reached, draining_since;
    uint64_t lost;
};

static int on_packet(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct captured *record = data;
    struct packet packet = {.time = (int64_t)record->time + host_clock_offset(),
                            .pid = record->owner.pid,
                            .incoming = record->incoming,
                            .data = {(const char *)(record + 1), record->size},
                            .length = record->length,
                            .command = record->owner.command};
    capture->reached = packet.time;
    capture->batch += record->size + 256;
    if (packet_filter_passes(capture->filter, &packet))
        flows_add(capture->flows, &packet);
    return capture->batch >= BATCH_BYTES ? -EAGAIN : 0;
}

static int64_t drain(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);
    int64_t now = host_now();
    capture->batch = 0;
    bool emptied = ring_buffer__consume(capture->ring) >= 0;
    uint64_t lost = __atomic_load_n(&capture->bpf->bss->lost_packets, __ATOMIC_RELAXED);
    if (lost > capture->lost)
        sink_lost(capture->sink, lost - capture->lost, ASPECT_PACKETS);
    capture->lost = lost;
    return emptied ? now : capture->reached;
}

/* When a process ends, much of what it sent can still be in its sockets. Those of survivors never drain. */
static bool is_busy(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);
    AUTO(pids) pids survivors = {0};
    if (!capture->cgroup)
        return false;
    drain(collector);
    capture->draining_since = capture->draining_since ?: host_now();
    if (capture->batch < BATCH_BYTES && !flows_are_draining(capture->flows, host_now()))
        return false;
    cgroup_members(capture->cgroup, &survivors);
    return !survivors.count && host_now() - capture->draining_since < DRAIN_LIMIT;
}

static void finish(struct collector *collector)
{
    struct capture *capture = CONTAINER_OF(collector, struct capture, collector);
    capture_bpf__detach(capture->bpf);
    do
        drain(collector);
    while (capture->batch >= BATCH_BYTES);
    if (capture->cgroup && flows_are_draining(capture->flows, capture->reached))
        sink_blind(
            capture->sink,
            (struct blind_spot){.time = host_now(),
                                .affects = ASPECT_PACKETS,
                                .reason = "a connection had not finished sending when the recording ended"});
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

/* A socket stays in the cgroup where it was made. The command's stdout and stderr are our own pipes. */
static void report_inherited_sockets(struct capture *capture)
{
    AUTO(pids) pids fds = {0};
    processes_list("/proc/self/fd", &fds);
    vec_each(fd, &fds)
        if (*fd != STDOUT_FILENO && *fd != STDERR_FILENO && fcntl(*fd, F_GETFD) == 0 &&
            is_internet_socket(*fd))
            sink_blind(capture->sink,
                       (struct blind_spot){.time = host_now(),
                                           .affects = ASPECT_PACKETS,
                                           .reason = "the command inherited a network socket",
                                           .remedy = "let the command make its own connections"});
}

static void adopt_sockets(struct capture *capture, pid_t pid)
{
    AUTO(pids) pids fds = {0};
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", pid);
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    processes_list(directory, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *name = xprintf("fd/%d", *fd);
        AUTO_FREE char *target = process_link(pid, name);
        AUTO_CLOSE int copy =
            target && starts_with(target, "socket:") ? (int)syscall(SYS_pidfd_getfd, process, *fd, 0) : -1;
        if (copy >= 0 && is_internet_socket(copy))
            bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.owners), &copy, &(struct owner){(uint32_t)pid},
                                BPF_ANY);
    }
}

static int load(struct capture *capture, const struct scope *scope, const struct capture_options *options,
                int cgroup)
{
    struct stat namespace;
    uint32_t ring_size = probe_ring_size(options->buffer);
    probe_prepare();
    struct capture_bpf *bpf = capture->bpf = capture_bpf__open();
    if (!bpf || stat("/proc/self/ns/pid", &namespace) < 0)
        return probe_fail(-errno);
    bpf->rodata->pid_namespace = (uint32_t) namespace.st_ino;
    bpf->rodata->ancestor = scope->kind == SCOPE_PROCESS ? (uint32_t)scope->pid : 0;
    bpf->rodata->ring_size = ring_size;
    bpf->rodata->need_payload = options->need_payload;
    bpf_map__set_max_entries(bpf->maps.ring, ring_size);
    int error = capture_bpf__load(bpf);
    if (error)
        return probe_fail(error);
    if (cgroup < 0)
        return fail("it needs a cgroup of its own; mount cgroup v2 writable, or use --interface");
    if (!(bpf->links.on_socket = bpf_program__attach_cgroup(bpf->progs.on_socket, cgroup)) ||
        !(bpf->links.on_egress = bpf_program__attach_cgroup(bpf->progs.on_egress, cgroup)) ||
        !(bpf->links.on_ingress = bpf_program__attach_cgroup(bpf->progs.on_ingress, cgroup)) ||
        !(capture->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_packet, capture, NULL)))
        return probe_fail(-errno);
    return 0;
}

static int attach(struct capture *capture, const struct scope *scope, const struct capture_options *options)
{
    AUTO_FREE char *path = scope->kind == SCOPE_PROCESS ? cgroup_of(scope->pid) : NULL;
    AUTO(cgroup) struct cgroup *shared = path ? cgroup_open(path) : NULL;
    AUTO(pids) pids members = {0};
    if (options->filter && !(capture->filter = packet_filter_new(options->filter)))
        return -1;
    if (load(capture, scope, options, shared ? shared->fd : scope->cgroup ? scope->cgroup->fd : -1) < 0)
        return -1;
    capture_announce(options, capture->sink);
    if (scope->kind == SCOPE_COMMAND) {
        capture->cgroup = scope->cgroup;
        report_inherited_sockets(capture);
        return 0;
    }
    scope_members(scope, &members);
    vec_each(pid, &members)
        adopt_sockets(capture, *pid);
    return 0;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){.collector = {.wake_fd = -1,
                                              .drain = drain,
                                              .is_busy = is_busy,
                                              .finish = finish,
                                              .release = release},
                                .sink = timeline_sink(timeline)};
    capture->flows = flows_new(&((const struct capture_options *)options)->flows, capture->sink);
    if (attach(capture, scope, options) < 0) {
        release(&capture->collector);
        return NULL;
    }
    capture->collector.wake_fd = ring_buffer__epoll_fd(capture->ring);
    return &capture->collector;
}

struct collector_plan capture_tree_plan(const struct capture_options *options)
{
    return (struct collector_plan){
        .name = "pcap", .covers = ASPECT_PACKETS, .required = false, .start = start, .options = options};
}
