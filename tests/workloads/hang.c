/* Hangs in the way that its argument names. The line at which each way blocks ends with a comment that says
 * so. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

/* This keeps a call from becoming a jump, which would leave its caller out of the stack. */
#define KEEP_FRAME() __asm__ volatile("")

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static volatile int ready;
static char plenty[1 << 20];

static pthread_t start(void *(*function)(void *unused))
{
    pthread_t thread;

    MUST(-pthread_create(&thread, NULL, function, NULL));
    return thread;
}

static void *audit(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&accounts); /* at audit */
    return NULL;
}

static void *transfer(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&ledger); /* at transfer */
    return NULL;
}

static void mutex_cycle(void)
{
    start(audit);
    pthread_join(start(transfer), NULL);
}

static void *leave_locked(void *unused)
{
    pthread_mutex_lock(&ledger);
    return NULL;
}

static void abandoned_mutex(void)
{
    pthread_join(start(leave_locked), NULL);
    pthread_mutex_lock(&ledger); /* at abandoned */
    KEEP_FRAME();
}

static void *write_and_nap(void *unused)
{
    pthread_rwlock_wrlock(&table);
    pthread_barrier_wait(&both);
    sleep(1000); /* at nap */
    return NULL;
}

static void rwlock(void)
{
    start(write_and_nap);
    pthread_barrier_wait(&both);
    pthread_rwlock_rdlock(&table); /* at rwlock */
    KEEP_FRAME();
}

static void lost_wakeup(void)
{
    pthread_mutex_lock(&ledger);
    while (!ready)
        pthread_cond_wait(&never, &ledger); /* at wakeup */
}

static void full_pipe(void)
{
    int ends[2];

    MUST(pipe(ends));
    if (MUST(fork()) == 0) {
        close(ends[0]);
        _exit(write(ends[1], plenty, sizeof(plenty)) < 0); /* at full */
    }
    close(ends[1]);
    MUST(wait(NULL)); /* at wait */
}

static void unclosed_pipe(void)
{
    int ends[2];

    MUST(pipe(ends));
    MUST(read(ends[0], plenty, 1)); /* at unclosed */
}

/* The first child locks another range of the file, and so is not the holder. */
static void record_lock(void)
{
    int fd = (int)MUST(open("db", O_RDWR | O_CREAT, 0600)), locked[2];

    MUST(pipe(locked));
    for (off_t range = 0; range < 2; range++) {
        if (MUST(fork()) == 0) {
            MUST(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = range, .l_len = 1}));
            dprintf(STDOUT_FILENO, "range %d is held by %d\n", (int)range, getpid());
            MUST(write(locked[1], "", 1));
            pause();
        }
        MUST(read(locked[0], plenty, 1));
    }
    MUST(fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1})); /* at record */
}

static void unix_socket(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "service"};
    int fd = (int)MUST(socket(AF_UNIX, SOCK_STREAM, 0));

    MUST(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    MUST(recv(fd, plenty, 1, 0)); /* at unix */
}

static void fifo(void)
{
    MUST(open("jobs", O_WRONLY)); /* at fifo */
}

static void spin(void)
{
    /* clang-format off */
    while (!ready) {} /* at spin */
    /* clang-format on */
}

static void stopped(void)
{
    MUST(raise(SIGSTOP)); /* at stopped */
}

static void *idle(void *unused)
{
    pause();
    return NULL;
}

static void *come_and_go(void *unused)
{
    return NULL;
}

/* Threads and processes keep ending while the snapshot is taken. */
static void churn(void)
{
    for (int i = 0; i < 200; i++)
        start(idle);

    for (;;) {
        pthread_join(start(come_and_go), NULL);
        if (MUST(fork()) == 0)
            _exit(0);
        wait(NULL);
    }
}

/* The frames above this one are overwritten with their own address. */
static void smashed(void)
{
    void *volatile *frame = __builtin_frame_address(0);

    for (int i = 0; i < 16; i++)
        frame[i] = (void *)frame;
    for (;;)
        pause(); /* at smashed */
}

static const struct {
    const char *name;
    void (*hang)(void);
} ways[] = {
    {.name = "mutex", .hang = mutex_cycle},  {.name = "abandoned", .hang = abandoned_mutex},
    {.name = "rwlock", .hang = rwlock},      {.name = "wakeup", .hang = lost_wakeup},
    {.name = "full", .hang = full_pipe},     {.name = "unclosed", .hang = unclosed_pipe},
    {.name = "record", .hang = record_lock}, {.name = "unix", .hang = unix_socket},
    {.name = "fifo", .hang = fifo},          {.name = "spin", .hang = spin},
    {.name = "stopped", .hang = stopped},    {.name = "churn", .hang = churn},
    {.name = "smashed", .hang = smashed},
};

int main(int argc, char **argv)
{
    pthread_rwlock_init(&table, NULL);
    pthread_barrier_init(&both, NULL, 2);
    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
        if (argc == 2 && strcmp(argv[1], ways[i].name) == 0)
            ways[i].hang();
    return 2;
}
