/* fault KIND [ARGUMENT]: misbehaves in one way until it is killed. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "must.h"

static const char *argument;

static char *take_memory(size_t size)
{
    return memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

static void become_several(int count)
{
    while (--count)
        if (MUST(fork()) == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return;
        }
}

static void leak_memory(void)
{
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);

    /* Paced against the start, so that it is 20 MB a second however long a page fault takes. */
    for (long megabytes = 0; megabytes < 1000; megabytes++) {
        long nanoseconds = start.tv_nsec + megabytes * 50000000;
        struct timespec due = {.tv_sec = start.tv_sec + nanoseconds / 1000000000,
                               .tv_nsec = nanoseconds % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        take_memory(1 << 20);
    }
}

static void leak_descriptors(void)
{
    for (; dup(0) >= 0; usleep(20000))
        ;
}

/* Keeps `count` children at `work`, and replaces each one that ends. */
static void keep_children(long count, void (*work)(void))
{
    for (long started = 0;; started++) {
        if (started >= count)
            wait(NULL);
        if (MUST(fork()) == 0) {
            work();
            _exit(0);
        }
    }
}

static void compute_briefly(void)
{
    for (volatile long i = 0; i < 5000000; i++)
        ;
}

/* Always a hundred children, or eight for each CPU of a large host. Each computes for a few milliseconds. */
static void spread_load(void)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    keep_children(cpus > 12 ? 8 * cpus : 100, compute_briefly);
}

static void compute_for_50_ms(void)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        ;
}

/* Like a parallel build. The number of jobs and their CPU time are the same at any speed, and the jobs are
 * few enough to weigh little at nice 19. */
static void run_jobs(void)
{
    keep_children(6 * sysconf(_SC_NPROCESSORS_ONLN), compute_for_50_ms);
}

/* The scheduler shares the CPUs among sessions first, so a hog in only one may leave a victim a whole CPU. */
static void spin_in_sessions(void)
{
    become_several(4 * (int)sysconf(_SC_NPROCESSORS_ONLN));
    setsid(); /* The first process leads its group, and may have its session already. */
    for (;;)
        ;
}

static void crash_repeatedly(void)
{
    for (setrlimit(RLIMIT_CORE, &(struct rlimit){0});; wait(NULL), usleep(100000))
        if (fork() == 0 && prctl(PR_SET_NAME, "crasher") == 0 && prctl(PR_SET_DUMPABLE, 0) == 0)
            abort();
}

static void hold_lock(void)
{
    int held = (int)MUST(open(argument, O_CREAT | O_RDWR, 0600));
    MUST(flock(held, LOCK_EX));
    if (fork() == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && close(held) == 0)
        flock(open(argument, O_RDWR), LOCK_EX);
}

static void fill_disk(void)
{
    static char block[1 << 18];
    for (int fd = (int)MUST(open(argument, O_CREAT | O_WRONLY, 0600)); write(fd, block, sizeof(block)) > 0;
         usleep(50000))
        ;
}

/* Walks over so many megabytes again and again. */
static void churn_memory(void)
{
    size_t size = strtoul(argument, NULL, 10) << 20;
    volatile char *memory = take_memory(size);
    for (size_t at = 0;; at = (at + 4096 * 37) % size)
        memory[at]++;
}

static struct sockaddr_in address = {.sin_family = AF_INET};

static int listen_on_loopback(int backlog)
{
    int fd = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    MUST(bind(fd, (struct sockaddr *)&address, sizeof(address)));
    MUST(listen(fd, backlog));
    MUST(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}));
    return fd;
}

static void never_accept(void)
{
    listen_on_loopback(1);
    if (fork() != 0)
        return;
    for (prctl(PR_SET_PDEATHSIG, SIGKILL);; usleep(10000)) {
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
            close(fd);
    }
}

/* Keeps every connection that it gets, until the namespace's few ports are gone. */
static void hoard_ports(void)
{
    for (listen_on_loopback(1000);; usleep(5000)) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
            close(fd);
    }
}

static void stream(void)
{
    static char block[20000];
    int listener = listen_on_loopback(100);
    become_several(8);
    int out = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(out, (struct sockaddr *)&address, sizeof(address)));
    for (int in = (int)MUST(accept(listener, NULL, NULL));; usleep(2000)) {
        send(out, block, sizeof(block), MSG_DONTWAIT | MSG_NOSIGNAL);
        while (recv(in, block, sizeof(block), MSG_DONTWAIT) > 0)
            ;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*cause)(void);
    } faults[] = {{"memory", leak_memory},
                  {"descriptors", leak_descriptors},
                  {"children", spread_load},
                  {"crashes", crash_repeatedly},
                  {"lock", hold_lock},
                  {"fill", fill_disk},
                  {"churn", churn_memory},
                  {"backlog", never_accept},
                  {"ports", hoard_ports},
                  {"stream", stream},
                  {"sessions", spin_in_sessions},
                  {"jobs", run_jobs}};
    argument = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < sizeof(faults) / sizeof(*faults); i++) {
        if (strcmp(argv[1], faults[i].name) == 0) {
            faults[i].cause();
            pause();
        }
    }
    return 2;
}
