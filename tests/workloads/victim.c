/* victim cpu|disk|lock|memory FILE LOG: works as fast as it can, and logs the time and its rounds so far
 * every 100 ms. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "must.h"

#define PAGE 4096
#define PAGES 25000

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    char kind = *argv[1], *memory = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int file = (int)MUST(open(argv[2], O_RDONLY | O_CREAT | (kind == 'd' ? O_DIRECT : 0), 0600)),
        log = (int)MUST(open(argv[3], O_WRONLY | O_CREAT, 0600));
    double due = 0;
    for (long rounds = 0;; rounds++) {
        long place = rounds * 7919 % PAGES * PAGE;
        if (kind == 'd')
            MUST(pread(file, memory, PAGE, place));
        if (kind == 'm')
            memory[place]++;
        if (kind == 'l')
            MUST(flock(file, LOCK_EX) | flock(file, LOCK_UN) | usleep(1000));
        for (volatile int i = 0; kind == 'c' && i < 10000; i++)
            ;
        if (now() >= due) {
            due = now() + 0.1;
            dprintf(log, "%.3f %ld\n", now(), rounds);
        }
    }
}
