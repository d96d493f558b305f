/* One request of sock_diag(7), and its one answer. */
#include "sys/socket_diag.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

/* More than an answer takes with the attributes that the kernel adds unasked. */
#define ANSWER_SIZE 1024
#define COOKIE_HALF_BITS 32

int socket_diag_open(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

bool socket_diag_find_tcp(int diag, const struct address *local, const struct address *peer, uint64_t cookie,
                          struct tcp_socket_state *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof(request),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = address_is_v4(peer) ? AF_INET : AF_INET6, .sdiag_protocol = IPPROTO_TCP},
    };
    struct inet_diag_sockid *id = &request.body.id;
    size_t ip_size = address_is_v4(peer) ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    id->idiag_sport = htons(local->port);
    id->idiag_dport = htons(peer->port);
    memcpy(id->idiag_src, local->ip + sizeof(local->ip) - ip_size, ip_size);
    memcpy(id->idiag_dst, peer->ip + sizeof(peer->ip) - ip_size, ip_size);
    id->idiag_cookie[0] = (uint32_t)cookie;
    id->idiag_cookie[1] = (uint32_t)(cookie >> COOKIE_HALF_BITS);

    /* The kernel has answered by the time that send returns. */
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
        char attributes[ANSWER_SIZE];
    } answer;
    if (send(diag, &request, sizeof(request), 0) < 0 ||
        recv(diag, &answer, sizeof(answer), MSG_DONTWAIT) <
            (ssize_t)offsetof(__typeof__(answer), attributes) ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;

    found->state = answer.body.idiag_state;
    found->unacknowledged = answer.body.idiag_wqueue;
    return true;
}
