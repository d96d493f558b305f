/* Reports what goes through internet sockets. These do nothing unless the recorder wants that. */
#pragma once

#include "collect/record/ptrace/memory.h"

/* What one call, or one of its messages, sent or received. */
struct socket_transfer {
    bool sent;
    size_t index; /* of the message */
    uint64_t length;
    struct bytes sockaddr; /* the peer, if the call names one */

    /* For sendfile and splice, where the data came from. `source_fd` is otherwise -1. */
    int source_fd;
    uint64_t source_offset;
};

/* For the steps that have no payload. It is called for any descriptor that may be a socket. */
void traffic_report_step(struct tracer *tracer, struct traced_task *task, int fd, enum traffic_step step);
/* The process is exiting, which closes its sockets. */
void traffic_report_closing_all(struct tracer *tracer, struct traced_task *task);
/* `status` is that of the socket that `fd` led to on entry. */
void traffic_report_transfer(struct tracer *tracer, struct traced_task *task, int fd,
                             const struct file_status *status, const struct socket_transfer *transfer);
