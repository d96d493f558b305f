/* async WAY FILE: changes FILE through io_uring or Linux AIO. For uring-send, FILE is a port. */
#include <arpa/inet.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "must.h"

static struct io_uring ring;
static struct io_uring_sqe *last;

static struct io_uring_sqe *next(void)
{
    return last = io_uring_get_sqe(&ring);
}

/* Submits what has been prepared, and returns the last of so many results. */
static int finish(int count)
{
    struct io_uring_cqe *done;
    int result = 0;
    MUST(io_uring_submit(&ring));
    while (count--) {
        MUST(io_uring_wait_cqe(&ring, &done));
        result = (int)MUST(done->res);
        io_uring_cqe_seen(&ring, done);
    }
    return result;
}

static void write_plainly(const char *path)
{
    char old[4];
    io_uring_prep_openat(next(), AT_FDCWD, path, O_RDWR, 0);
    int fd = finish(1);
    io_uring_prep_read(next(), fd, old, 3, 0);
    finish(1);
    io_uring_prep_write(next(), fd, "changed", 7, 100);
    finish(1);
    io_uring_prep_fsync(next(), fd, 0);
    finish(1);
    io_uring_prep_close(next(), fd);
    finish(1);
}

static void write_registered(const char *path)
{
    MUST(io_uring_register_files(&ring, (int[]){-1}, 1));
    io_uring_prep_openat_direct(next(), AT_FDCWD, path, O_WRONLY, 0, 0);
    last->flags |= IOSQE_IO_LINK;
    io_uring_prep_write(next(), 0, "changed", 7, 100);
    last->flags |= IOSQE_FIXED_FILE | IOSQE_IO_LINK;
    io_uring_prep_close_direct(next(), 0);
    finish(3);
}

static void change_names(const char *path)
{
    char names[3][200];
    for (int i = 0; i < 3; i++)
        snprintf(names[i], sizeof(names[i]), "%s.%d", path, i);
    io_uring_prep_mkdirat(next(), AT_FDCWD, names[0], 0750);
    finish(1);
    io_uring_prep_linkat(next(), AT_FDCWD, path, AT_FDCWD, names[1], 0);
    finish(1);
    io_uring_prep_symlinkat(next(), "elsewhere", AT_FDCWD, names[2]);
    finish(1);
    io_uring_prep_unlinkat(next(), AT_FDCWD, names[0], AT_REMOVEDIR);
    finish(1);
    io_uring_prep_renameat(next(), AT_FDCWD, path, AT_FDCWD, names[0], 0);
    finish(1);
}

static void write_silently(const char *path)
{
    io_uring_prep_write(next(), (int)MUST(open(path, O_WRONLY)), "changed", 7, 0);
    last->flags |= IOSQE_CQE_SKIP_SUCCESS | IOSQE_IO_LINK;
    io_uring_prep_nop(next());
    finish(1);
}

static void send_to(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));
    io_uring_prep_connect(next(), fd, (struct sockaddr *)&address, sizeof(address));
    finish(1);
    io_uring_prep_send(next(), fd, "hello", 5, 0);
    finish(1);
}

static void write_by_aio(const char *path, int fetched)
{
    aio_context_t context = 0;
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = (uint32_t)MUST(open(path, O_WRONLY)),
                           .aio_buf = (uintptr_t) "changed",
                           .aio_nbytes = 7,
                           .aio_offset = 100};
    MUST(syscall(SYS_io_setup, 4, &context));
    MUST(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}));
    if (fetched)
        MUST(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL));
}

int main(int argc, char **argv)
{
    const char *way = argc == 3 ? argv[1] : "";
    if (strstr(way, "aio")) {
        write_by_aio(argv[2], !strcmp(way, "aio"));
        return 0;
    }
    MUST(io_uring_queue_init(8, &ring, strcmp(way, "uring-sqpoll") ? 0 : IORING_SETUP_SQPOLL));
    if (!strcmp(way, "uring") || !strcmp(way, "uring-sqpoll"))
        write_plainly(argv[2]);
    else if (!strcmp(way, "uring-registered"))
        write_registered(argv[2]);
    else if (!strcmp(way, "uring-names"))
        change_names(argv[2]);
    else if (!strcmp(way, "uring-silent"))
        write_silently(argv[2]);
    else if (!strcmp(way, "uring-send"))
        send_to(argv[2]);
    else
        return 2;
    return 0;
}
