#include "signal/notify/exporter.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

#define CLIENT_LIMIT 16
#define REQUEST_LIMIT (8 * KIB)
#define SAVE_INTERVAL (5 * SECOND)

struct client {
    int fd;
    struct buf request, reply;
};

struct exporter {
    struct metrics *metrics;
    const char *textfile;
    int listener, stop;
    pthread_t thread;
    bool running;
    struct client
        clients[CLIENT_LIMIT]; /* a new one pushes out the oldest, so idle ones cannot keep others away */
    size_t accepted;
};

static void dismiss(struct client *client)
{
    fd_cleanup(&client->fd);
    buf_cleanup(&client->request);
    buf_cleanup(&client->reply);
    *client = (struct client){.fd = -1};
}

static void compose(struct exporter *exporter, struct client *client)
{
    AUTO(buf) struct buf body = {0};
    bool found = starts_with(client->request.data, "GET /metrics ") ||
                 starts_with(client->request.data, "GET /metrics?");
    found ? metrics_print(exporter->metrics, &body) : buf_puts(&body, "The metrics are at /metrics.\n");
    buf_printf(&client->reply,
               "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: %zu\r\nConnection: "
               "close\r\n\r\n%s",
               found ? "200 OK" : "404 Not Found", body.size, buf_text(&body));
}

static void serve(struct exporter *exporter, struct client *client)
{
    bool replying = client->reply.size;
    ssize_t size = replying ? send(client->fd, client->reply.data, client->reply.size, MSG_NOSIGNAL)
                            : recv(client->fd, buf_reserve(&client->request, KIB), KIB, 0);
    if (size > 0 && replying)
        buf_drop(&client->reply, (size_t)size);
    else if (size > 0)
        client->request.size += (size_t)size;
    if (size <= 0 || client->request.size > REQUEST_LIMIT || (replying && !client->reply.size))
        dismiss(client);
    else if (!replying && strstr(buf_text(&client->request), "\r\n\r\n"))
        compose(exporter, client);
}

static void *run(void *context)
{
    struct exporter *exporter = context;
    for (int64_t saved = host_monotonic();;) {
        struct pollfd fds[2 + CLIENT_LIMIT] = {{.fd = exporter->stop, .events = POLLIN},
                                               {.fd = exporter->listener, .events = POLLIN}};
        for (size_t i = 0; i < CLIENT_LIMIT; i++)
            fds[2 + i] = (struct pollfd){.fd = exporter->clients[i].fd,
                                         .events = exporter->clients[i].reply.size ? POLLOUT : POLLIN};
        if (poll(fds, LENGTH(fds), 1000) > 0 && fds[0].revents)
            return NULL;
        for (size_t i = 0; i < CLIENT_LIMIT; i++)
            if (fds[2 + i].revents)
                serve(exporter, &exporter->clients[i]);
        if (fds[1].revents) {
            struct client *client = &exporter->clients[exporter->accepted++ % CLIENT_LIMIT];
            dismiss(client);
            client->fd = accept4(exporter->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        }
        /* A file that cannot be replaced goes stale, which the pulse's timestamp in it shows. */
        if (exporter->textfile && host_monotonic() - saved >= SAVE_INTERVAL) {
            metrics_save(exporter->metrics, exporter->textfile);
            saved = host_monotonic();
        }
    }
}

static int start_listening(struct exporter *exporter, const char *given)
{
    AUTO_FREE char *text = xprintf("%s%s",
                                   *given == ':'        ? "127.0.0.1"
                                   : strchr(given, ':') ? ""
                                                        : "127.0.0.1:",
                                   given);
    struct address address;
    struct sockaddr_storage storage;
    if (!address_parse(text, &address) || !address.port)
        return fail("--listen takes PORT or IP:PORT, not '%s'", given);
    socklen_t size = address_to_sockaddr(&address, &storage);
    exporter->listener = socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(exporter->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(exporter->listener, (struct sockaddr *)&storage, size) < 0 ||
                   listen(exporter->listener, CLIENT_LIMIT) < 0
               ? fail_errno("cannot listen on %s", text)
               : 0;
}

struct exporter *exporter_start(struct metrics *metrics, const char *address, const char *textfile)
{
    AUTO(exporter) struct exporter *exporter = NEW(struct exporter);
    *exporter = (struct exporter){
        .metrics = metrics, .textfile = textfile, .listener = -1, .stop = eventfd(0, EFD_CLOEXEC)};
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        exporter->clients[i].fd = -1;
    if ((address && start_listening(exporter, address) < 0) ||
        (textfile && metrics_save(metrics, textfile) < 0))
        return NULL;
    if ((errno = pthread_create(&exporter->thread, NULL, run, exporter))) {
        error_set(errno, "cannot start a thread");
        return NULL;
    }
    exporter->running = true;
    return TAKE(exporter);
}

static void stop(struct exporter *exporter)
{
    if (exporter->running && eventfd_write(exporter->stop, 1) == 0)
        pthread_join(exporter->thread, NULL);
    exporter->running = false;
}

int exporter_finish(struct exporter *exporter)
{
    stop(exporter);
    return exporter->textfile ? metrics_save(exporter->metrics, exporter->textfile) : 0;
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    stop(exporter);
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        dismiss(&exporter->clients[i]);
    fd_cleanup(&exporter->listener);
    fd_cleanup(&exporter->stop);
    free(exporter);
}
