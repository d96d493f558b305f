/* repeat WHAT: uses something that a replay must repeat, in each of the ways there are, and prints what it
 * got. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "must.h"

#define THREADS 8
#define THREADS_PER_STARTER 400
#define WAIT_NANOSECONDS 100000000
#define BILLION 1000000000

static void print_number(const char *name, const void *bytes)
{
    unsigned long long number;

    memcpy(&number, bytes, sizeof(number));
    printf("%s %llu\n", name, number);
}

static void print_randomness(void)
{
    static char large[1 << 20];
    char first[8], second[8];
    int device = (int)MUST(open("/dev/urandom", O_RDONLY));

    MUST(getrandom(first, sizeof(first), 0));
    print_number("getrandom", first);
    MUST(getrandom(first, sizeof(first), 0));
    print_number("getrandom-again", first);
    MUST(read(device, large, sizeof(large)));
    print_number("end-of-read", large + sizeof(large) - sizeof(first));
    MUST(readv(device, (struct iovec[]){{first, sizeof(first)}, {second, sizeof(second)}}, 2));
    print_number("readv", second);
    print_number("auxv", (const void *)getauxval(AT_RANDOM)); /* NOLINT(performance-no-int-to-ptr) */
}

static void print_clocks(void)
{
    struct timespec fine, coarse;
    struct timeval old;

    clock_gettime(CLOCK_REALTIME, &fine);
    clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    gettimeofday(&old, NULL);
    printf("%ld %ld %ld %ld %ld\n", time(NULL), fine.tv_sec, fine.tv_nsec, coarse.tv_nsec, old.tv_usec);
}

static void *fill_in(void *result)
{
    uint64_t *numbers = result;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    MUST(getrandom(&numbers[0], sizeof(*numbers), 0));
    numbers[1] = (uint64_t)now.tv_nsec;
    numbers[2] = (uint64_t)gettid();
    return NULL;
}

static void print_from_threads(void)
{
    pthread_t threads[THREADS];
    uint64_t results[THREADS][3];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, fill_in, results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("%lu %lu %lu\n", results[i][0], results[i][1], results[i][2]);
    }
}

static void *print_tid(void *unused)
{
    printf("%d\n", gettid());
    return NULL;
}

static void *start_many(void *unused)
{
    for (int i = 0; i < THREADS_PER_STARTER; i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, print_tid, NULL);
        pthread_join(thread, NULL);
    }
    return NULL;
}

/* Some thread is being started at nearly every moment. */
static void print_many_tids(void)
{
    pthread_t starters[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&starters[i], NULL, start_many, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(starters[i], NULL);
}

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * BILLION + now.tv_nsec;
}

static void wait_on_semaphore(const struct timespec *deadline)
{
    sem_t never;

    sem_init(&never, 0, 0);
    sem_timedwait(&never, deadline);
}

static void sleep_until(const struct timespec *deadline)
{
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, deadline, NULL);
}

static void wait_on_timer(const struct timespec *deadline)
{
    int timer = (int)MUST(timerfd_create(CLOCK_REALTIME, 0));
    uint64_t count;

    MUST(timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = *deadline}, NULL));
    MUST(read(timer, &count, sizeof(count)));
}

static void print_wait(const char *name, void (*wait)(const struct timespec *deadline))
{
    int64_t began = nanoseconds(CLOCK_MONOTONIC), until = nanoseconds(CLOCK_REALTIME) + WAIT_NANOSECONDS;
    struct timespec deadline = {until / BILLION, until % BILLION};

    wait(&deadline);
    printf("%s %s, and the deadline is %s\n", name,
           nanoseconds(CLOCK_MONOTONIC) - began > WAIT_NANOSECONDS / 2 ? "waited" : "did not wait",
           deadline.tv_sec * BILLION + deadline.tv_nsec == until ? "intact" : "changed");
}

/* Changes the first byte of the file "mapped" without any write call. */
static void change_through_mapping(void)
{
    char *mapped = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, (int)MUST(open("mapped", O_RDWR)), 0);

    printf("%c\n", (*mapped)++);
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";

    if (strcmp(what, "random") == 0) {
        print_randomness();
    } else if (strcmp(what, "clocks") == 0) {
        print_clocks();
    } else if (strcmp(what, "threads") == 0) {
        print_from_threads();
    } else if (strcmp(what, "tids") == 0) {
        print_many_tids();
    } else if (strcmp(what, "mapping") == 0) {
        change_through_mapping();
    } else if (strcmp(what, "elapsed") == 0) {
        printf("nonce-%ld\n", nanoseconds(CLOCK_MONOTONIC));
    } else {
        print_wait("futex", wait_on_semaphore);
        print_wait("clock_nanosleep", sleep_until);
        print_wait("timerfd", wait_on_timer);
    }
    return 0;
}
