/*
 * A backup server for the example: it takes uploads on two loopback addresses and throws them away. It prints
 * its port, and serves until it is killed.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

/* A port of 0 asks for a free one, which is then stored. */
static int listen_on(const char *ip, in_port_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = *port, .sin_addr = {inet_addr(ip)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 16) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0) {
        perror("backup-server");
        _exit(1);
    }
    *port = address.sin_port;
    return fd;
}

static void serve(int listener)
{
    static char data[256 * 1024];
    int fd = accept(listener, NULL, NULL);
    while (read(fd, data, sizeof(data)) > 0)
        ;
    send(fd, "+", 1, MSG_NOSIGNAL);
    close(fd);
}

int main(void)
{
    in_port_t port = 0;
    struct pollfd listeners[2] = {{.fd = listen_on("127.0.0.1", &port), .events = POLLIN}};
    listeners[1] = (struct pollfd){.fd = listen_on("127.0.0.2", &port),
                                   .events = POLLIN}; /* the right port on the wrong address */
    printf("%d\n", ntohs(port));
    fflush(stdout);
    while (poll(listeners, 2, -1) > 0)
        for (int i = 0; i < 2; i++)
            if (listeners[i].revents)
                serve(listeners[i].fd);
    return 1;
}
