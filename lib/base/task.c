/* Each thread has its own error message, so a task keeps a copy for whoever waits for it. */
#include "base/task.h"

#include "base/error.h"

static void *task_main(void *context)
{
    struct task *task = context;
    if (task->run(task->context) < 0)
        task->failure = xstrdup(error_message());
    return NULL;
}

void task_start(struct task *task)
{
    task->running = pthread_create(&task->thread, NULL, task_main, task) == 0;
    if (!task->running)
        task_main(task);
}

static void join(struct task *task)
{
    if (task->running)
        pthread_join(task->thread, NULL);
    task->running = false;
}

int task_wait(struct task *task)
{
    join(task);
    return task->failure ? fail("%s", task->failure) : 0;
}

void task_cleanup(struct task *task)
{
    join(task);
    free(TAKE(task->failure));
}
