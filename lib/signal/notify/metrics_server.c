/* The HTTP server for /metrics, by libmicrohttpd. All of the callbacks run on that library's one thread. */
#include "signal/notify/metrics_server.h"

#include <microhttpd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/file.h"

#define CLIENT_LIMIT 16

struct metrics_server {
    struct metrics *metrics;
    struct MHD_Daemon *daemon;
    struct MHD_Connection *clients[CLIENT_LIMIT]; /* the oldest first */
    size_t client_count;
};

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **request_context)
{
    struct metrics_server *server = context;
    bool found = streq(method, MHD_HTTP_METHOD_GET) && streq(path, "/metrics");
    AUTO(buf) struct buf body = {0};

    if (found)
        metrics_print(server->metrics, &body);
    else
        buf_puts(&body, "The metrics are at /metrics.\n");

    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");

    enum MHD_Result result =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

static void forget_client(struct metrics_server *server, const struct MHD_Connection *connection)
{
    size_t kept = 0;

    for (size_t i = 0; i < server->client_count; i++)
        if (server->clients[i] != connection)
            server->clients[kept++] = server->clients[i];
    server->client_count = kept;
}

/* libmicrohttpd sees the end of the stream, and then closes the connection itself. */
static void evict_oldest_client(struct metrics_server *server)
{
    struct MHD_Connection *oldest = server->clients[0];

    shutdown(MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, SHUT_RDWR);
    forget_client(server, oldest);
}

/*
 * At its own limit, libmicrohttpd turns new clients away, so stalled ones could lock Prometheus out. We evict
 * the oldest instead.
 */
static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
                          enum MHD_ConnectionNotificationCode change)
{
    struct metrics_server *server = context;

    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        forget_client(server, connection);
        return;
    }

    if (server->client_count == CLIENT_LIMIT)
        evict_oldest_client(server);
    server->clients[server->client_count++] = connection;
}

/* Turns "PORT" and ":PORT" into an address on loopback. The caller frees the result. */
static char *complete_address(const char *given)
{
    if (*given == ':')
        return xprintf("127.0.0.1%s", given);
    if (!strchr(given, ':'))
        return xprintf("127.0.0.1:%s", given);
    return xstrdup(given);
}

/* We bind the socket ourselves, because libmicrohttpd does not return the reason for a failure. */
static int open_listener(const char *given)
{
    AUTO_FREE char *text = complete_address(given);
    struct address address;
    struct sockaddr_storage storage;

    if (!address_parse(text, &address) || !address.port)
        return fail("--listen takes PORT or IP:PORT, not '%s'", given);

    socklen_t size = address_to_sockaddr(&address, &storage);
    AUTO_CLOSE int fd = socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&storage, size) < 0 || listen(fd, CLIENT_LIMIT) < 0)
        return fail_errno("cannot listen on %s", text);
    return fd_take(&fd);
}

struct metrics_server *metrics_server_start(struct metrics *metrics, const char *address)
{
    int listener = open_listener(address);
    if (listener < 0)
        return NULL;

    AUTO(metrics_server) struct metrics_server *server = NEW(struct metrics_server);
    server->metrics = metrics;

    /* The daemon takes over `listener`, and so ignores its argument for the port. */
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL,
                                      NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
                                      MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    if (!server->daemon) {
        error_set(0, "cannot start the metrics server");
        return NULL;
    }
    return TAKE(server);
}

void metrics_server_free(struct metrics_server *server)
{
    if (!server)
        return;

    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server);
}
