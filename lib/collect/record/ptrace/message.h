/*
 * What the tracer tells the recorder. Both are the same program, and none of this is ever stored.
 *
 * A message is a struct trace_message, followed by any number of items. An item is a struct trace_item and
 * its data, padded to ITEM_ALIGNMENT.
 */
#pragma once

#include "base/address.h"
#include "collect/record/tracker/call.h"

#define ITEM_ALIGNMENT 8

enum trace_message_kind {
    TRACE_CALL,      /* a system call that has returned */
    TRACE_CLOSE,     /* a descriptor is about to be closed */
    TRACE_IO_START,  /* the first call of a batch of reads or writes, with the file */
    TRACE_IO_MORE,   /* one more call of that batch */
    TRACE_PRINT,     /* the blob is the end of what a call wrote to descriptor 1 or 2 */
    TRACE_PRINT_GAP, /* that could not be read */
    TRACE_TRAFFIC,   /* a step in the life of an internet socket; the blob is the payload */
    TRACE_INHERITED, /* the process has the second operand as descriptor `result`, without having opened it */
    TRACE_MOUNTS,    /* the table of one mount namespace, as ITEM_MOUNT items */
    TRACE_ADOPTED,   /* a running process has been attached to */
    TRACE_READY,     /* so have all the others */
    TRACE_FORK,      /* `pid` is the child */
    TRACE_EXEC,      /* the blob is the arguments, and then the environment */
    TRACE_DIRECTORY, /* the first operand is the working directory */
    TRACE_SIGNAL,    /* a signal is about to be delivered */
    TRACE_CODE,      /* an executable mapping of a process that is crashing; the first operand is its file */
    TRACE_MEMORY,    /* the blob is a page that holds a part of the Python stack of a crashing thread */
    TRACE_CRASH, /* the blob is the registers and the top of the stack; `result` is the PyThreadState or 0 */
    TRACE_PEAK,  /* `resident` is the most that the address space has had */
    TRACE_THREAD_EXIT,
    TRACE_EXIT,     /* `result` is the wait status */
    TRACE_GAP,      /* the tracer could not see something of a call */
    TRACE_HINDERED, /* being traced changes what the process can do */
    TRACE_COUNT,    /* the totals of one system call */
    TRACE_END,      /* nothing follows */
};

/* Why there is a TRACE_GAP. */
enum trace_gap {
    TRACE_GAP_NOT_DUMPABLE,
    TRACE_GAP_PATH_REWRITTEN,
    TRACE_GAP_DESCRIPTOR_REPLACED,
    TRACE_GAP_CUT_SHORT,
    TRACE_GAP_PAYLOAD,
    TRACE_GAP_PEAK,
};

enum traffic_step {
    TRAFFIC_CONNECTING,
    TRAFFIC_ACCEPTED,
    TRAFFIC_SENT,
    TRAFFIC_RECEIVED,
    TRAFFIC_UNREAD,  /* data that has arrived, and is still queued as a descriptor is closed */
    TRAFFIC_CLOSING, /* one of the socket's descriptors is being closed */
};

/* The most payload in one TRACE_TRAFFIC of a stream, so that it fits an IP packet as a datagram does. */
#define TRAFFIC_PIECE_SIZE 60000

struct traffic {
    enum traffic_step step;
    uint8_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
    bool established; /* the handshake of TCP has succeeded, whatever has happened since */
    struct address local, peer;
    uint64_t cookie;         /* SO_COOKIE, which no other socket ever has */
    uint64_t length;         /* of the payload; the blob is shorter if some of it could not be read */
    uint64_t consumed;       /* TRAFFIC_UNREAD: how much has been received before, perhaps with a FIN */
    uint64_t queue_offset;   /* TRAFFIC_UNREAD: where in the queue the payload begins */
    uint64_t unacknowledged; /* an upper bound on how much of what was sent so far the peer still lacks */
};

struct trace_message {
    uint32_t size; /* with its items */
    uint16_t kind; /* enum trace_message_kind */
    uint16_t rule; /* the index of the call's rule */
    uint32_t pid, tid;
    int64_t time, result;
    uint64_t resident;

    union {
        struct {
            uint64_t values[VALUE_COUNT];
            int64_t began;
        } call;
        struct batch_totals io;
        struct traffic traffic;
        struct call_totals {
            uint64_t calls, errors;
        } count;
        struct {
            uint32_t parent;
            uint32_t old_tid; /* exec: a thread that is not the leader takes over the leader's id */
            uint32_t arguments_size;
            bool shares_memory, scripted, arguments_cut, environment_cut;
            bool unprivileged; /* exec: set-user-id bits and capabilities had no effect */
        } process;
        struct {
            int32_t number, code;
            uint64_t detail; /* si_pid or si_addr, as `code` says */
        } signal;
        struct {
            uint64_t start, end, offset;
        } code;
        struct {
            enum trace_gap reason;
            unsigned affects;
        } gap;
        unsigned hindrance;       /* enum hindrance */
        uint32_t print_fd;        /* `result` is the number of bytes written */
        uint32_t mount_namespace; /* 0 is the recorder's */
        uint64_t stack_start;
        uint64_t memory_address;
        uint64_t faulted_bytes; /* TRACE_PEAK */
    };
};

enum trace_item_kind {
    ITEM_FILE,   /* a struct file_facts, its path and, with `other_mounts`, its path in its file system */
    ITEM_SOCKET, /* a struct socket_facts */
    ITEM_TEXT,   /* a string with its NUL; empty if it could not be read */
    ITEM_BLOB,
    ITEM_MOUNT, /* a struct mount_facts, the mount's root and its mount point */
};

struct trace_item {
    uint16_t kind;    /* enum trace_item_kind */
    uint16_t operand; /* which of the call's operands it is about */
    uint32_t size;    /* of the data, without padding */
};

/* The fields are those of struct file_object, and then those of struct mounted_file. */
struct file_facts {
    uint64_t key, device, inode, size, links;
    unsigned flags;
    enum file_kind kind;
    bool created, maybe_created, removed, path_unknown, via_proc_fd;

    bool other_mounts;
    uint32_t magic, mount_namespace;
    uint64_t mount_id;
    uint64_t filesystem; /* the device of the superblock, which stat(2) does not always give */
};

/* As in struct endpoint. */
struct socket_facts {
    enum protocol protocol;
    bool stream;
    pid_t peer_pid;
    char local[sizeof((struct endpoint){0}.local)], peer[sizeof((struct endpoint){0}.peer)];
};

struct mount_facts {
    uint64_t id, parent, device;
    uint32_t magic;
};

/* These build a message in `out`. The header that they return is valid until the next item is added. */

struct trace_message *message_begin(struct buf *out, enum trace_message_kind kind, unsigned rule);
/* The data of an item is whatever is appended to `out` between these two. */
size_t message_begin_item(struct buf *out, enum trace_item_kind kind, int operand);
void message_end_item(struct buf *out, size_t item);
void message_add_item(struct buf *out, enum trace_item_kind kind, int operand, struct bytes data);

static inline struct trace_message *message_header(const struct buf *message)
{
    return (struct trace_message *)(void *)message->data;
}

/* Returns the item after `previous`, the first for NULL, or NULL after the last. */
const struct trace_item *message_next_item(const struct trace_message *message,
                                           const struct trace_item *previous);

static inline struct bytes item_data(const struct trace_item *item)
{
    return (struct bytes){(const char *)(item + 1), item->size};
}
