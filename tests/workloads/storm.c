/* storm PROCESSES CALLS: each process makes so many calls that are an event each, as fast as it can. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long processes = strtol(argv[1], NULL, 10), calls = strtol(argv[2], NULL, 10);
    while (--processes > 0 && MUST(fork()))
        ;
    while (calls--)
        mkdir(".", 0755);
    while (wait(NULL) > 0)
        ;
    /* The test lets it end once the recorder has caught up, so that nothing else can be among the lost. */
    while (access("hold", F_OK) == 0)
        usleep(10000);
    return 0;
}
