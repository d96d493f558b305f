/* The gate is a mutex in shared memory. */
#include "base/thread.h"

#include <sys/mman.h>
#include <time.h>

#include "base/error.h"

/* The process that closed the gate may be waiting for the one that wants to pass, which must then give up. */
#define TIMEOUT_SECONDS 2

static pthread_mutex_t *gate;

int thread_gate_create(void)
{
    pthread_mutexattr_t attributes;
    void *shared =
        mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno("cannot map shared memory");

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    /* One who has not closed the gate may open it, and that must do nothing. */
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    /* The kernel hands such a mutex to its waiter, who is thus not starved if it is taken again at once. */
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    errno = pthread_mutex_init(shared, &attributes);
    pthread_mutexattr_destroy(&attributes);
    if (errno)
        return fail_errno("cannot make a mutex");

    gate = shared;
    return 0;
}

/* Takes the result of locking. The mutex guards no data, so a holder that died has left nothing to repair. */
static int recover_from_dead_holder(int error)
{
    return error == EOWNERDEAD ? pthread_mutex_consistent(gate) : error;
}

void thread_gate_close(void)
{
    if (gate)
        recover_from_dead_holder(pthread_mutex_lock(gate));
}

void thread_gate_open(void)
{
    if (gate)
        pthread_mutex_unlock(gate);
}

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TIMEOUT_SECONDS;
    if (gate && recover_from_dead_holder(pthread_mutex_timedlock(gate, &deadline)) != 0)
        return EAGAIN;

    int error = pthread_create(thread, NULL, run, context);
    thread_gate_open();
    return error;
}
