/* Burns the given milliseconds of CPU time: three parts in heavy() and one in light(), both below outer(). */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void heavy(void)
{
    for (int i = 0; i < 150000; i++)
        sink = sink * 3 + 1;
}

static __attribute__((noinline)) void light(void)
{
    for (int i = 0; i < 50000; i++)
        sink = sink * 5 + 1;
}

static __attribute__((noinline)) void outer(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        heavy();
        light();
    }
}

int main(int argc, char **argv)
{
    outer(argc == 2 ? strtol(argv[1], NULL, 10) : 0);
    return 0;
}
