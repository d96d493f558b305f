#include "run/pipeline/hashing.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

struct hashing {
    struct sink gate, *next;
    pthread_mutex_t lock; /* held while an event passes the gate */
    bool given_up, left_thread;
    struct hash_plan plan;
    struct hash_stage *stage;
    struct cancellation *cancellation;

    enum when when; /* of the look that is under way */
    int done;       /* an eventfd */
    char *failure;
};

static int pass_gate(struct sink *sink, const struct event *event)
{
    struct hashing *hashing = CONTAINER_OF(sink, struct hashing, gate);
    pthread_mutex_lock(&hashing->lock);
    int result =
        hashing->given_up ? fail("the run was cancelled") : hashing->next->take(hashing->next, event);
    pthread_mutex_unlock(&hashing->lock);
    return result;
}

struct hashing *hashing_new(struct hash_plan *plan, struct sink *next, struct cancellation *cancellation)
{
    struct hashing *hashing = NEW(struct hashing);
    hashing->gate.take = pass_gate;
    hashing->next = next;
    hashing->plan = *plan;
    hashing->stage = hash_stage_new(&hashing->plan, &hashing->gate, true);
    hashing->cancellation = cancellation;
    hashing->done = -1;
    pthread_mutex_init(&hashing->lock, NULL);

    *plan = (struct hash_plan){0};
    return hashing;
}

struct hash_stage *hashing_stage(struct hashing *hashing)
{
    return hashing->stage;
}

static void *look(void *context)
{
    struct hashing *hashing = context;
    if (hash_stage_scan(hashing->stage, hashing->when) < 0)
        hashing->failure = xstrdup(error_message());
    eventfd_write(hashing->done, 1);
    return NULL;
}

int hashing_scan(struct hashing *hashing, enum when when)
{
    if (hashing->given_up)
        return 0;

    pthread_t thread;
    fd_cleanup(&hashing->done);
    hashing->done = eventfd(0, EFD_CLOEXEC);
    hashing->when = when;
    /* The command's survivors may have used up a limit on processes. */
    if (hashing->done < 0 || pthread_create(&thread, NULL, look, hashing) != 0)
        return hash_stage_scan(hashing->stage, when);

    /* Before the command has run there is nothing worth waiting for. */
    bool finished = when == WHEN_BEFORE ? cancellation_wait(hashing->cancellation, hashing->done)
                                        : cancellation_wait_out(hashing->cancellation, hashing->done);
    if (!finished) {
        hashing->left_thread = true;
        return hashing_give_up(hashing);
    }
    pthread_join(thread, NULL);
    return hashing->failure ? fail("%s", hashing->failure) : 0;
}

int hashing_give_up(struct hashing *hashing)
{
    if (hashing->given_up)
        return 0;
    pthread_mutex_lock(&hashing->lock);
    hashing->given_up = true;
    pthread_mutex_unlock(&hashing->lock);

    return sink_blind(hashing->next, (struct blind_spot){
                                         .time = host_now(),
                                         .affects = ASPECT_CHANGES | ASPECT_PACKETS,
                                         .reason = "the run was cancelled before its files had been examined",
                                         .remedy = "let it finish, or raise --grace",
                                     });
}

bool hashing_left_thread(const struct hashing *hashing)
{
    return hashing->left_thread;
}

void hashing_free(struct hashing *hashing)
{
    if (!hashing || hashing->left_thread)
        return;
    hash_stage_free(hashing->stage);
    hash_plan_cleanup(&hashing->plan);
    fd_cleanup(&hashing->done);
    free(hashing->failure);
    free(hashing);
}
