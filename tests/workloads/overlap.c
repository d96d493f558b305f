/* overlap FILE: writes the file while another thread is inside fsync, and never syncs it again. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "must.h"

static int fd;
static atomic_int syncer, finished;

static void *sync_file(void *unused)
{
    syncer = (int)gettid();
    MUST(fsync(fd));
    finished = true;
    return NULL;
}

/* The kernel names the call of a thread that is blocked in one. */
static bool is_blocked_in_fsync(void)
{
    char path[64], text[32] = "";
    snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", syncer);
    int status = open(path, O_RDONLY);
    bool blocked =
        status >= 0 && read(status, text, sizeof(text) - 1) > 0 && strtol(text, NULL, 10) == SYS_fsync;
    close(status);
    return blocked;
}

int main(int argc, char **argv)
{
    static char block[1 << 22];
    bool overlapped = false;

    fd = (int)MUST(open(argv[1], O_WRONLY | O_CREAT, 0644));
    MUST(fsync((int)MUST(open(".", O_RDONLY))));

    /* Where fsync never blocks, as on tmpfs, the last write simply follows it. */
    for (int attempt = 0; attempt < 20 && !overlapped; attempt++) {
        pthread_t thread;
        syncer = finished = 0;
        MUST(pwrite(fd, block, sizeof(block), 0));
        pthread_create(&thread, NULL, sync_file, NULL);
        while (!finished && !is_blocked_in_fsync())
            ;
        MUST(pwrite(fd, "x", 1, sizeof(block)));
        overlapped = is_blocked_in_fsync();
        pthread_join(thread, NULL);
    }
    return 0;
}
