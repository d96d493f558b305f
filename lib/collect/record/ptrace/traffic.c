/*
 * Packets cannot be captured without privileges. But what a socket sends and receives passes through the
 * thread's memory, so the tracer copies it from there as the call returns. connections.c makes flows of it.
 */
#include "collect/record/ptrace/traffic.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/sockets.h"

/* Fills in what the socket itself says. Returns false unless it is one of TCP or UDP. */
static bool examine_socket(int fd, struct traffic *traffic)
{
    int family = socket_option(fd, SO_DOMAIN);
    int protocol = socket_option(fd, SO_PROTOCOL);
    if ((family != AF_INET && family != AF_INET6) || socket_option(fd, SO_TYPE) == SOCK_RAW ||
        (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP))
        return false;

    traffic->protocol = protocol;
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &traffic->cookie, &(socklen_t){sizeof(traffic->cookie)});
    socket_address(fd, false, &traffic->local);
    socket_address(fd, true, &traffic->peer);
    if (protocol != IPPROTO_TCP)
        return true;

    /* The SYN counts as an acknowledged byte. */
    struct tcp_info info = {0};
    int queued = 0;
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    traffic->established = info.tcpi_bytes_acked || info.tcpi_bytes_received;
    traffic->unacknowledged = ioctl(fd, SIOCOUTQ, &queued) < 0 ? UINT64_MAX : (uint64_t)queued;
    return true;
}

/* What the peer has sent was in the traffic, even if the process never reads it. Peeking leaves it there. */
static void report_unread(struct tracer *tracer, struct traced_task *task, int socket, struct traffic traffic)
{
    AUTO(buf) struct buf queue = {0};
    struct tcp_info info = {0};
    int queued = 0;
    if (ioctl(socket, SIOCINQ, &queued) < 0 || queued <= 0)
        return;

    ssize_t size = recv(socket, buf_reserve(&queue, (size_t)queued), (size_t)queued, MSG_PEEK | MSG_DONTWAIT);
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    ioctl(socket, SIOCINQ, &queued);
    traffic.step = TRAFFIC_UNREAD;
    traffic.consumed = info.tcpi_bytes_received - MIN((uint64_t)queued, info.tcpi_bytes_received);

    for (; (ssize_t)traffic.queue_offset < size; traffic.queue_offset += traffic.length) {
        traffic.length = MIN((uint64_t)size - traffic.queue_offset, TRAFFIC_PIECE_SIZE);
        tracer_begin(tracer, task, TRACE_TRAFFIC)->traffic = traffic;
        message_add_item(&tracer->message, ITEM_BLOB, 0,
                         (struct bytes){queue.data + traffic.queue_offset, traffic.length});
        tracer_send(tracer, &tracer->message);
    }
}

void traffic_report_step(struct tracer *tracer, struct traced_task *task, int fd, enum traffic_step step)
{
    struct descriptor_lookup found;
    if (!tracer->setup->captures_traffic || !descriptor_find(tracer, task, fd, &found) ||
        !S_ISSOCK(found.status.mode))
        return;

    struct traffic traffic = {.step = step};
    AUTO_CLOSE int socket = descriptor_borrow(tracer, task, &found);
    if (socket < 0 || !examine_socket(socket, &traffic) || traffic.protocol != IPPROTO_TCP)
        return;

    if (step == TRAFFIC_CLOSING)
        report_unread(tracer, task, socket, traffic);
    tracer_begin(tracer, task, TRACE_TRAFFIC)->traffic = traffic;
    tracer_send(tracer, &tracer->message);
}

void traffic_report_closing_all(struct tracer *tracer, struct traced_task *task)
{
    AUTO(pids) pids fds = {0};

    if (tracer->setup->captures_traffic)
        descriptors_list(task, &fds);
    vec_each(fd, &fds)
        traffic_report_step(tracer, task, *fd, TRAFFIC_CLOSING);
}

/* Returns a descriptor of ours for the regular file that the kernel has sent, or -1. What came from a pipe is
 * gone. */
static int borrow_source(struct tracer *tracer, struct traced_task *task, int fd)
{
    struct descriptor_lookup found;

    if (fd < 0 || tracer->serves_fuse || !descriptor_find(tracer, task, fd, &found) ||
        !S_ISREG(found.status.mode))
        return -1;
    return descriptor_borrow(tracer, task, &found);
}

static void append_from_file(int fd, uint64_t offset, size_t size, struct buf *out)
{
    ssize_t count = fd_read_at(fd, buf_reserve(out, size), size, (off_t)offset);

    if (count > 0)
        out->size += (size_t)count;
}

static void send_pieces(struct tracer *tracer, struct traced_task *task, const struct traffic *traffic,
                        const struct socket_transfer *transfer)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    bool stream = traffic->protocol == IPPROTO_TCP;
    AUTO_CLOSE int source = borrow_source(tracer, task, transfer->source_fd);
    memory_spans spans = {0};

    /* With MSG_TRUNC, TCP throws away what it receives. */
    if (transfer->sent || !stream || !(task->call.values[syscall->flags] & MSG_TRUNC))
        memory_list_data(task, syscall->layout, transfer->index, &spans);

    for (uint64_t done = 0; done < transfer->length;) {
        size_t size = stream ? MIN(transfer->length - done, TRAFFIC_PIECE_SIZE) : transfer->length;
        struct trace_message *message = tracer_begin(tracer, task, TRACE_TRAFFIC);

        /* What the socket said of acknowledgements holds only once all of the data has been counted. */
        message->traffic = *traffic;
        message->traffic.length = size;
        if (done + size < transfer->length)
            message->traffic.unacknowledged = UINT64_MAX;

        size_t item = message_begin_item(&tracer->message, ITEM_BLOB, 0);
        if (source >= 0)
            append_from_file(source, transfer->source_offset + done, size, &tracer->message);
        else
            memory_append_data(task, &spans, done, size, &tracer->message);
        message_end_item(&tracer->message, item);

        tracer_send(tracer, &tracer->message);
        done += size;
    }
    free(spans.at);
}

void traffic_report_transfer(struct tracer *tracer, struct traced_task *task, int fd,
                             const struct file_status *status, const struct socket_transfer *transfer)
{
    if (!tracer->setup->captures_traffic || !transfer->length)
        return;

    /* What is only peeked at will be received again, and the queue of errors holds no traffic. */
    uint64_t flags = task->call.values[pending_syscall(tracer, task)->flags];
    if (!transfer->sent && flags & (MSG_PEEK | MSG_ERRQUEUE))
        return;

    struct descriptor_lookup found = {.fd = fd, .status = *status};
    AUTO_CLOSE int socket = descriptor_borrow(tracer, task, &found);
    if (socket < 0) {
        tracer_report_gap(tracer, task, TRACE_GAP_PAYLOAD, ASPECT_PACKETS);
        return;
    }

    struct traffic traffic = {.step = transfer->sent ? TRAFFIC_SENT : TRAFFIC_RECEIVED};
    if (!examine_socket(socket, &traffic))
        return;
    if (traffic.protocol == IPPROTO_UDP && transfer->sockaddr.size)
        address_from_sockaddr(transfer->sockaddr.data, transfer->sockaddr.size, &traffic.peer);
    send_pieces(tracer, task, &traffic, transfer);
}
