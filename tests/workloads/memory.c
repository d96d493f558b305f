/* Uses memory in one of several ways: memory
 * leak|small-leak|thread-leak|cache|one-off|steady|spike|shared|apart. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MB ((size_t)1 << 20)

static void *volatile kept;

static void *touch(size_t size)
{
    char *memory = malloc(size);
    if (!memory)
        err(1, "malloc");
    kept = memory;
    return memset(kept, 1, size);
}

static void *leak_small(void *unused)
{
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 100; i++)
            touch(1000);
        usleep(2000);
    }
    return NULL;
}

static void work(const char *how)
{
    char *once = strcmp(how, "one-off") == 0 ? malloc(100 * MB) : NULL;
    for (size_t round = 0; round < 100; round++) {
        void *block = once ? memset(kept = once + round * MB, 1, MB) : touch(MB);
        if (strcmp(how, "steady") == 0 || (strcmp(how, "cache") == 0 && round >= 40))
            free(block);
        usleep(4000);
    }
}

/* Four children that share the parent's 64 MB, or that each make their own. */
static void fan_out(int shared)
{
    atomic_int *ready = mmap(NULL, sizeof(*ready), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared)
        touch(64 * MB);
    for (int i = 0; i < 4; i++) {
        if (fork() != 0)
            continue;
        if (!shared)
            touch(64 * MB);
        for (++*ready; *ready < 4;)
            usleep(10000);
        usleep(1500000);
        _exit(0);
    }
    while (wait(NULL) > 0)
        ;
}

int main(int argc, char **argv)
{
    const char *how = argc == 2 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(how, "spike") == 0)
        free(touch(80 * MB));
    else if (strcmp(how, "small-leak") == 0)
        leak_small(NULL);
    else if (strcmp(how, "thread-leak") == 0)
        return pthread_create(&thread, NULL, leak_small, NULL) || pthread_join(thread, NULL);
    else if (strcmp(how, "shared") == 0 || strcmp(how, "apart") == 0)
        fan_out(*how == 's');
    else
        work(how);
    return 0;
}
