/* Each thread has its own error message, so a task keeps a copy for whoever waits for it. */
#include "base/background.h"

#include "base/error.h"
#include "base/thread.h"

static void *task_main(void *context)
{
    struct background_task *task = context;
    if (task->run(task->context) < 0)
        task->failure = xstrdup(error_message());
    return NULL;
}

void background_task_start(struct background_task *task)
{
    task->running = thread_start(&task->thread, task_main, task) == 0;
    if (!task->running)
        task_main(task);
}

static void join(struct background_task *task)
{
    if (task->running)
        pthread_join(task->thread, NULL);
    task->running = false;
}

int background_task_wait(struct background_task *task)
{
    join(task);
    return task->failure ? fail("%s", task->failure) : 0;
}

void background_task_cleanup(struct background_task *task)
{
    join(task);
    free(TAKE(task->failure));
}
