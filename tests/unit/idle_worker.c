/* An idle worker runs only in its turn, and has the lowest priority unless its owner is waiting for it. */
#include "collect/session/idle_worker.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

#define TURNS 20
#define POLL_MICROSECONDS 100

static sem_t step_began;
static atomic_bool owner_has_turn, in_step, wanted;

/* A step that the owner has asked for does not end before the owner has raised its priority. */
static bool step(void *context)
{
    in_step = true;
    CHECK(!owner_has_turn);
    if (atomic_exchange(&wanted, false)) {
        CHECK(sched_getscheduler(0) == SCHED_IDLE);
        sem_post(&step_began);
        while (sched_getscheduler(0) != SCHED_OTHER)
            usleep(POLL_MICROSECONDS);
    }
    CHECK(!owner_has_turn);
    in_step = false;
    return draw(2);
}

int main(void)
{
    sem_init(&step_began, 0, 0);
    owner_has_turn = true;
    AUTO(idle_worker) struct idle_worker *worker = idle_worker_new(step, NULL);
    CHECK(worker);

    for (int turn = 0; turn < TURNS; turn++) {
        wanted = true;
        owner_has_turn = false;
        idle_worker_lend(worker);
        sem_wait(&step_began);

        idle_worker_reclaim(worker);
        owner_has_turn = true;
        CHECK(!in_step);
        usleep(POLL_MICROSECONDS);
    }
    return 0;
}
