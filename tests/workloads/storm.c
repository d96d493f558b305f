/*
 * storm PROCESSES CALLS [BURSTS RECORDER]: each process makes so many calls that are an event each, as fast
 * as it can. With BURSTS it does that so often, and waits after each until that pid has emptied its ring.
 */
#include <glob.h>
#include <linux/bpf.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

static void burst(long processes, long calls)
{
    int is_child = 0;
    while (!is_child && --processes > 0)
        is_child = !MUST(fork());
    while (calls--)
        mkdir(".", 0755);
    if (is_child)
        _exit(0);
    while (wait(NULL) > 0)
        ;
}

static int is_ring(const char *fdinfo)
{
    char line[256], wanted[32];
    int found = 0;
    snprintf(wanted, sizeof wanted, "map_type:\t%d\n", BPF_MAP_TYPE_RINGBUF);
    FILE *file = fopen(fdinfo, "r");
    if (!file)
        return 0;
    while (!found && fgets(line, sizeof line, file))
        found = !strcmp(line, wanted);
    fclose(file);
    return found;
}

/* A copy of the recorder's descriptor of its ring, which polls as readable while it holds a record. */
static int borrow_ring(pid_t recorder)
{
    char pattern[64];
    glob_t entries;
    int number = -1;
    snprintf(pattern, sizeof pattern, "/proc/%d/fdinfo/*", recorder);
    glob(pattern, 0, NULL, &entries);
    for (size_t i = 0; i < entries.gl_pathc; i++)
        if (is_ring(entries.gl_pathv[i]))
            number = (int)strtol(strrchr(entries.gl_pathv[i], '/') + 1, NULL, 10);
    globfree(&entries);
    int pidfd = (int)MUST(syscall(SYS_pidfd_open, recorder, 0));
    return (int)MUST(syscall(SYS_pidfd_getfd, pidfd, number, 0));
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 5)
        return 2;
    long processes = strtol(argv[1], NULL, 10), calls = strtol(argv[2], NULL, 10);
    long bursts = 1;
    struct pollfd ring = {.fd = -1, .events = POLLIN};
    if (argc == 5) {
        bursts = strtol(argv[3], NULL, 10);
        ring.fd = borrow_ring((pid_t)strtol(argv[4], NULL, 10));
    }

    while (bursts--) {
        burst(processes, calls);
        while (MUST(poll(&ring, 1, 0)))
            usleep(1000);
    }
    /* The test lets it end once the recorder has caught up, so that nothing else can be among the lost. */
    while (access("hold", F_OK) == 0)
        usleep(10000);
    return 0;
}
