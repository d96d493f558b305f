/*
 * Internet sockets come from /proc/PID/net, which shows that process's network namespace. /proc does not say
 * which unix sockets are connected to each other, so those come from sock_diag(7).
 */
#include "sys/socket_table.h"

#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/address.h"
#include "base/fd.h"
#include "base/units.h"
#include "sys/processes.h"
#include "sys/socket_diag.h"

#define PROTOCOL_NAME_SIZE 32
#define DUMP_BUFFER_SIZE (32 * KIB)
/* /proc prints an IP address as words of this many hexadecimal digits, each in the host's byte order. */
#define DIGITS_PER_WORD 8

/* The columns of /proc/net/tcp and the like. */
enum {
    COLUMN_LOCAL = 1,
    COLUMN_REMOTE = 2,
    COLUMN_STATE = 3,
    COLUMN_QUEUES = 4, /* TX:RX */
    COLUMN_INODE = 9,
    COLUMN_COUNT
};

/* The table takes the two strings. */
static struct listed_socket *add_socket(struct socket_table *table, struct listed_socket fields)
{
    struct listed_socket *socket = NEW(struct listed_socket);

    *socket = fields;
    vec_push(&table->all, socket);
    if (socket->inode)
        map_put(&table->by_inode, KEY(socket->inode))->value = socket;
    return socket;
}

/* Internet sockets. */

/* The text reads IP:PORT. The result is "" for the port 0. */
static char *parse_address(const char *text)
{
    uint32_t words[sizeof(struct in6_addr) / sizeof(uint32_t)] = {0};
    size_t digits = strcspn(text, ":");
    uint16_t port = text[digits] ? (uint16_t)strtoul(text + digits + 1, NULL, 16) : 0;

    for (size_t i = 0; i < MIN(digits / DIGITS_PER_WORD, LENGTH(words)); i++) {
        char word[DIGITS_PER_WORD + 1] = {0};
        memcpy(word, text + i * DIGITS_PER_WORD, DIGITS_PER_WORD);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }

    int family = digits == DIGITS_PER_WORD ? AF_INET : AF_INET6;
    return xstrdup(port ? show_address(address_of(family, words, port)).text : "");
}

static void add_internet_socket(struct socket_table *table, char *line)
{
    char *columns[COLUMN_COUNT], *rest = NULL;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = strtok_r(i == 0 ? line : NULL, " ", &rest) ?: "";

    const char *colon = strchr(columns[COLUMN_QUEUES], ':');
    unsigned long state = strtoul(columns[COLUMN_STATE], NULL, 16);
    if (!colon || state == TCP_TIME_WAIT)
        return;

    add_socket(table, (struct listed_socket){
                          .inode = strtoull(columns[COLUMN_INODE], NULL, 10),
                          .local = parse_address(columns[COLUMN_LOCAL]),
                          .remote = parse_address(columns[COLUMN_REMOTE]),
                          .listening = state == TCP_LISTEN,
                          .connecting = state == TCP_SYN_SENT,
                          .unread = strtoull(colon + 1, NULL, 16),
                      });
}

static const struct listed_socket *find_by_ends(const struct map *by_ends, const char *local,
                                                const char *remote)
{
    AUTO_FREE char *key = xprintf("%s %s", local, remote);
    return map_get(by_ends, bytes_of(key));
}

/* The unconnected socket that gets what `client` sends. A wildcard counts only if the peer is this host. */
static const struct listed_socket *find_server(const struct map *by_ends, const struct listed_socket *client)
{
    const struct listed_socket *server = find_by_ends(by_ends, client->remote, "");
    struct address local, remote;
    if (server || !address_parse(client->local, &local) || !address_parse(client->remote, &remote))
        return server;
    if (!address_is_loopback(&remote) && memcmp(local.ip, remote.ip, sizeof(local.ip)) != 0)
        return NULL;

    AUTO_FREE char *any_v4 = xprintf("0.0.0.0:%u", remote.port);
    AUTO_FREE char *any_v6 = xprintf("[::]:%u", remote.port);
    return find_by_ends(by_ends, any_v4, "") ?: find_by_ends(by_ends, any_v6, "");
}

/* Pairs the sockets from index `first` on, which are of one protocol and namespace. */
static void pair_internet_sockets(struct socket_table *table, size_t first)
{
    struct map by_ends = {0};

    for (size_t i = first; i < table->all.count; i++) {
        AUTO_FREE char *key = xprintf("%s %s", table->all.at[i]->local, table->all.at[i]->remote);
        map_put(&by_ends, bytes_of(key))->value = table->all.at[i];
    }

    for (size_t i = first; i < table->all.count; i++) {
        struct listed_socket *socket = table->all.at[i];
        if (!*socket->remote)
            continue;

        socket->peer = find_by_ends(&by_ends, socket->remote, socket->local);
        const struct listed_socket *server = find_server(&by_ends, socket);
        if (!server || (socket->peer && socket->peer->inode))
            continue;
        if (!server->listening)
            socket->peer = server;
        else if (server->unread)
            socket->unaccepted_by = server;
    }
    map_clear(&by_ends, NULL);
}

static void list_internet_sockets(struct socket_table *table, pid_t tid, const char *protocol)
{
    static const char *const suffixes[] = {"", "6"};
    AUTO_FREE char *namespace = process_link(tid, "ns/net");
    AUTO_FREE char *key = xprintf("%s %s", namespace ?: "", protocol);
    size_t first = table->all.count;
    if (!set_add(&table->listed, bytes_of(key)))
        return;

    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        AUTO_FREE char *name = xprintf("net/%s%s", protocol, suffixes[i]);
        AUTO(buf) struct buf text = {0};

        process_read(tid, name, &text);
        for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));)
            add_internet_socket(table, line);
    }
    pair_internet_sockets(table, first);
}

/* Unix sockets. */

/* What one socket's answer says of another, which may not have been listed yet. */
struct unix_link {
    struct listed_socket *socket;
    uint64_t other; /* the inode of its peer or, for a listener, of a client that waits to be accepted */
};

typedef VEC(struct unix_link) unix_links;

char *socket_unix_address(const char *name, size_t size)
{
    bool abstract = size && !name[0];
    return xprintf(UNIX_PREFIX "%s%.*s", abstract ? "@" : "", (int)(size - abstract), name + abstract);
}

static void add_unix_socket(struct socket_table *table, const struct nlmsghdr *header, unix_links *links)
{
    const struct unix_diag_msg *answer = NLMSG_DATA(header);
    struct listed_socket *socket = add_socket(table, (struct listed_socket){
                                                         .inode = answer->udiag_ino,
                                                         .local = xstrdup(""),
                                                         .remote = xstrdup(""),
                                                         .listening = answer->udiag_state == TCP_LISTEN,
                                                     });

    int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof(*answer)));
    for (const struct rtattr *item = (const void *)(answer + 1); RTA_OK(item, left);
         item = RTA_NEXT(item, left)) {
        const uint32_t *numbers = RTA_DATA(item);

        if (item->rta_type == UNIX_DIAG_NAME)
            replace_string(&socket->local, socket_unix_address(RTA_DATA(item), RTA_PAYLOAD(item)));
        else if (item->rta_type == UNIX_DIAG_RQLEN)
            socket->unread = numbers[0];
        else if (item->rta_type == UNIX_DIAG_PEER || item->rta_type == UNIX_DIAG_ICONS)
            for (size_t i = 0; i < RTA_PAYLOAD(item) / sizeof(*numbers); i++)
                vec_push(links, (struct unix_link){.socket = socket, .other = numbers[i]});
    }
    if (socket->listening)
        map_put(&table->unix_listeners, bytes_of(socket->local))->value = socket;
}

static void dump_unix_sockets(struct socket_table *table, unix_links *links)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        .header = {.nlmsg_len = sizeof(request),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        .body = {.sdiag_family = AF_UNIX,
                 .udiag_states = UINT32_MAX,
                 .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_ICONS | UDIAG_SHOW_RQLEN},
    };
    AUTO_CLOSE int diag = socket_diag_open();
    AUTO_FREE void *answers = xcalloc(1, DUMP_BUFFER_SIZE);
    if (diag < 0 || send(diag, &request, sizeof(request), 0) < 0)
        return;

    for (ssize_t left; (left = recv(diag, answers, DUMP_BUFFER_SIZE, MSG_DONTWAIT)) > 0;)
        for (const struct nlmsghdr *header = answers; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left))
            if (header->nlmsg_type == SOCK_DIAG_BY_FAMILY)
                add_unix_socket(table, header, links);
}

static void list_unix_sockets(struct socket_table *table)
{
    unix_links links = {0};
    if (!set_add(&table->listed, bytes_of("unix")))
        return;

    dump_unix_sockets(table, &links);
    vec_each(link, &links) {
        struct listed_socket *other = map_get(&table->by_inode, KEY(link->other));
        if (other && link->socket->listening) {
            other->unaccepted_by = link->socket;
            replace_string(&other->remote, xstrdup(link->socket->local));
        } else if (other) {
            link->socket->peer = other;
            replace_string(&link->socket->remote, xstrdup(other->local));
        }
    }
    free(links.at);
}

const struct listed_socket *socket_table_find(struct socket_table *table, pid_t tid, int fd, uint64_t inode)
{
    AUTO_FREE char *path = xprintf("/proc/%d/fd/%d", tid, fd);
    char protocol[PROTOCOL_NAME_SIZE] = {0};

    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    if (starts_with(protocol, "TCP") || starts_with(protocol, "MPTCP"))
        list_internet_sockets(table, tid, "tcp");
    else if (starts_with(protocol, "UDP"))
        list_internet_sockets(table, tid, "udp");
    else if (starts_with(protocol, "UNIX"))
        list_unix_sockets(table);
    return map_get(&table->by_inode, KEY(inode));
}

const struct listed_socket *socket_table_unix_listener(struct socket_table *table, const char *address)
{
    list_unix_sockets(table);
    return map_get(&table->unix_listeners, bytes_of(address));
}

void socket_table_cleanup(struct socket_table *table)
{
    vec_each(socket, &table->all) {
        free((*socket)->local);
        free((*socket)->remote);
        free(*socket);
    }
    free(table->all.at);
    map_clear(&table->by_inode, NULL);
    map_clear(&table->unix_listeners, NULL);
    set_cleanup(&table->listed);
    *table = (struct socket_table){0};
}
