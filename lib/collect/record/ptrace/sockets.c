/*
 * The tracer borrows the socket with pidfd_getfd(2) and asks it. Container engines forbid that call by
 * default, so there it reads the tables of /proc/PID/net, which is slower and does not say who is at the
 * other end of a unix socket.
 */
#include "collect/record/ptrace/sockets.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/record/ptrace/descriptors.h"

/* The columns of /proc/net/tcp and its relatives. */
enum {
    COLUMN_LOCAL = 1,
    COLUMN_PEER = 2,
    COLUMN_INODE = 9,
    COLUMN_COUNT
};

#define HEX_DIGITS_PER_WORD 8

/* Since Linux 6.9. */
#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

/* Another thread may have replaced the descriptor. */
static int borrow_through(int pidfd, const struct descriptor_lookup *found)
{
    AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, pidfd, found->fd, 0);
    struct file_status status;

    if (fd < 0 || !file_status_read(fd, "", AT_EMPTY_PATH, &status) ||
        !file_status_same(&status, &found->status))
        return -1;
    return fd_take(&fd);
}

int descriptor_borrow(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found)
{
    struct traced_process *process = task->process;
    if (!tracer->can_borrow)
        return -1;

    if (process->pidfd < 0)
        process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    int fd = borrow_through(process->pidfd, found);
    if (fd >= 0 || task->tid == process->pid)
        return fd;

    /* Those are the descriptors of the leader, which may have exited. */
    AUTO_CLOSE int of_thread = (int)syscall(SYS_pidfd_open, task->tid, PIDFD_THREAD);
    return borrow_through(of_thread, found);
}

int socket_option(int fd, int option)
{
    int value = -1;

    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)});
    return value;
}

bool socket_address(int fd, bool of_peer, struct address *address)
{
    struct sockaddr_storage name;
    socklen_t size = sizeof(name);
    if (getsockname(fd, (struct sockaddr *)&name, &size) < 0)
        return false;

    /* Unlike getpeername, SO_PEERNAME needs no established connection. It wants the address's exact size. */
    if (of_peer && getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &name, &size) < 0)
        return false;
    return address_from_sockaddr(&name, size, address) && address->port;
}

static void ask_internet_socket(int fd, int type, struct socket_facts *facts)
{
    struct address address;

    if (type == SOCK_STREAM)
        facts->protocol = PROTOCOL_TCP;
    else if (socket_option(fd, SO_PROTOCOL) == IPPROTO_UDP)
        facts->protocol = PROTOCOL_UDP;

    if (socket_address(fd, false, &address))
        strcpy(facts->local, show_address(address).text);
    if (socket_address(fd, true, &address))
        strcpy(facts->peer, show_address(address).text);
}

static void ask_unix_socket(int fd, struct socket_facts *facts)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof(peer);
    struct ucred credentials = {0};

    facts->protocol = PROTOCOL_UNIX;
    if (getpeername(fd, (struct sockaddr *)&peer, &size) == 0)
        format_sockaddr((struct bytes){(const char *)&peer, size}, facts->peer, sizeof(facts->peer));

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof(credentials)});
    facts->peer_pid = credentials.pid;
}

static void ask_socket(int fd, struct socket_facts *facts)
{
    int type = socket_option(fd, SO_TYPE);

    facts->stream = type == SOCK_STREAM || type == SOCK_SEQPACKET;
    switch (socket_option(fd, SO_DOMAIN)) {
    case AF_UNIX:
        ask_unix_socket(fd, facts);
        break;
    case AF_NETLINK:
        strcpy(facts->peer, NETLINK_PEER);
        break;
    case AF_INET:
    case AF_INET6:
        ask_internet_socket(fd, type, facts);
        break;
    default:
        break;
    }
}

/* The tables give an address as words in the host's byte order, a colon and the port, all in hexadecimal. */
static void copy_listed_address(const char *column, char *text, size_t size)
{
    uint32_t words[sizeof(struct in6_addr) / sizeof(uint32_t)] = {0};
    size_t digits = strcspn(column, ":");
    uint16_t port = column[digits] ? (uint16_t)strtoul(column + digits + 1, NULL, 16) : 0;

    for (size_t i = 0; i < MIN(LENGTH(words), digits / HEX_DIGITS_PER_WORD); i++) {
        AUTO_FREE char *word = xmemdup(column + i * HEX_DIGITS_PER_WORD, HEX_DIGITS_PER_WORD);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    if (port)
        snprintf(
            text, size, "%s",
            show_address(address_of(digits == HEX_DIGITS_PER_WORD ? AF_INET : AF_INET6, words, port)).text);
}

static void find_in_table(pid_t tid, const char *table, uint64_t inode, struct socket_facts *facts)
{
    AUTO(buf) struct buf text = {0};

    process_read(tid, table, &text);
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        char *columns[COLUMN_COUNT], *position = NULL;
        for (size_t i = 0; i < LENGTH(columns); i++)
            columns[i] = strtok_r(i ? NULL : line, " ", &position);
        if (!columns[COLUMN_INODE] || strtoull(columns[COLUMN_INODE], NULL, 10) != inode)
            continue;

        copy_listed_address(columns[COLUMN_LOCAL], facts->local, sizeof(facts->local));
        copy_listed_address(columns[COLUMN_PEER], facts->peer, sizeof(facts->peer));
        return;
    }
}

/* A unix socket that was neither inherited nor connected came from socketpair or accept. Its peer is then no
 * daemon that the process has asked for something. */
static void recall_unix_peer(const struct tracer *tracer, const struct traced_task *task, uint64_t inode,
                             struct socket_facts *facts)
{
    const char *peer = map_get(&tracer->unix_peers, KEY(inode));

    facts->protocol = PROTOCOL_UNIX;
    if (peer)
        snprintf(facts->peer, sizeof(facts->peer), "%s", peer);
    else
        facts->peer_pid = task->process->pid;
}

static void look_socket_up(const struct tracer *tracer, const struct traced_task *task,
                           const struct descriptor_lookup *found, struct socket_facts *facts)
{
    static const struct {
        const char *name, *table;
        enum protocol protocol;
    } tables[] = {
        {.name = "TCP", .table = "net/tcp", .protocol = PROTOCOL_TCP},
        {.name = "TCPv6", .table = "net/tcp6", .protocol = PROTOCOL_TCP},
        {.name = "UDP", .table = "net/udp", .protocol = PROTOCOL_UDP},
        {.name = "UDPv6", .table = "net/udp6", .protocol = PROTOCOL_UDP},
    };
    AUTO_FREE char *link = xprintf("/proc/%s", descriptor_link(task, found->fd).text);
    char name[NAME_MAX + 1] = "";

    getxattr(link, "system.sockprotoname", name, sizeof(name) - 1);
    facts->stream = starts_with(name, "TCP") || streq(name, "UNIX-STREAM");
    if (starts_with(name, "UNIX"))
        recall_unix_peer(tracer, task, found->status.inode, facts);
    if (streq(name, "NETLINK"))
        strcpy(facts->peer, NETLINK_PEER);

    for (size_t i = 0; i < LENGTH(tables); i++) {
        if (!streq(tables[i].name, name))
            continue;
        facts->protocol = tables[i].protocol;
        find_in_table(task->tid, tables[i].table, found->status.inode, facts);
    }
}

void socket_describe(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                     struct socket_facts *facts)
{
    /* The ends of a connection stay the same until the next connect, and outlast it in what it left to read.
     */
    const struct socket_facts *known = found->file->socket;
    if (known && known->stream && (*known->peer || known->peer_pid)) {
        *facts = *known;
        return;
    }

    *facts = (struct socket_facts){.protocol = PROTOCOL_OTHER};
    AUTO_CLOSE int fd = descriptor_borrow(tracer, task, found);
    if (fd >= 0)
        ask_socket(fd, facts);
    else
        look_socket_up(tracer, task, found, facts);

    if (!found->file->socket)
        found->file->socket = NEW(struct socket_facts);
    *found->file->socket = *facts;
}

void socket_note_peer(struct tracer *tracer, const struct descriptor_lookup *found, struct bytes sockaddr)
{
    char peer[sizeof(found->file->socket->peer)];

    free(TAKE(found->file->socket));
    format_sockaddr(sockaddr, peer, sizeof(peer));
    if (!*peer || starts_with(peer, UNIX_PREFIX))
        replace_string((char **)&map_put(&tracer->unix_peers, KEY(found->status.inode))->value,
                       xstrdup(peer));
}
