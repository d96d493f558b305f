/* What tests/run/replay_gdb.bats debugs. The recorded run compiles it. The argument chooses what it does. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 4
#define ROUNDS 25

static __thread long worker_number;
static unsigned watched;
static pthread_barrier_t all_started;
static volatile sig_atomic_t handled;

static double half(double value)
{
    return value / 2;
}

static void visit(long number)
{
    __atomic_fetch_add(&watched, (unsigned)number, __ATOMIC_RELAXED);
}

static void crash(int *nowhere)
{
    unsigned seed;
    struct timespec now;

    getrandom(&seed, sizeof(seed), 0);
    clock_gettime(CLOCK_REALTIME, &now);
    printf("seed %u time %ld.%ld pid %d\n", seed, now.tv_sec, now.tv_nsec, getpid());
    watched = seed;
    *nowhere = (int)half(seed); /* the crash */ /* NOLINT: it is meant */
}

static void *work(void *number)
{
    worker_number = *(const long *)number;
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < ROUNDS; i++)
        visit(worker_number);
    return NULL;
}

static void run_threads(void)
{
    static long numbers[WORKERS] = {1, 2, 3, 4};
    pthread_t threads[WORKERS];

    pthread_barrier_init(&all_started, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, &numbers[i]);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    printf("total %u\n", watched);
}

static void run_children(void)
{
    int forked, vforked;

    if (fork() == 0) {
        visit(1);
        _exit(3);
    }
    wait(&forked);
    if (vfork() == 0) {
        visit(2); /* NOLINT: the child is to pass a breakpoint */
        _exit(4);
    }
    wait(&vforked);
    printf("children %#x %#x\n", forked, vforked);
    visit(3);
}

static void on_signal(int number)
{
    handled = number;
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];

    setbuf(stdout, NULL);
    signal(SIGUSR1, on_signal);
    if (!strcmp(mode, "crash"))
        crash(NULL);
    if (!strcmp(mode, "threads"))
        run_threads();
    if (!strcmp(mode, "children"))
        run_children();
    if (!strcmp(mode, "exec"))
        execl("./other", "other", "threads", NULL);
    if (!strcmp(mode, "library"))
        ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin"))();
    if (!strcmp(mode, "signal"))
        raise(SIGUSR1);
    if (!strcmp(mode, "hang") && puts("hanging"))
        pause();
    printf("%s ends, having handled %d\n", mode, handled);
    return 0;
}
