/* Dies in one of several ways: crash null|abort|thread|overflow|handled|caught. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int *volatile nowhere = (int *)0x42;
volatile int marker;

static APART void inner(void)
{
    marker = 1234;
    *nowhere = 1;
    marker = 0;
}

static APART void *middle(void *unused)
{
    inner();
    marker++;
    return NULL;
}

static APART int recurse(int depth)
{
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + marker + 1) + frame[0];
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void leave(int number)
{
    _exit(0);
}

int main(int argc, char **argv)
{
    const char *how = argc == 2 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "overflow") == 0)
        return recurse(0);
    if (strcmp(how, "thread") == 0)
        return pthread_create(&thread, NULL, middle, NULL) || pthread_join(thread, NULL);
    if (strcmp(how, "null") != 0)
        signal(SIGSEGV, strcmp(how, "caught") == 0 ? leave : raise_again);
    middle(NULL);
    return 1;
}
