/* floor OBJECT COMMAND...: runs the command while an empty hook sees every system call return. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/probe/probe.h"

int main(int argc, char **argv)
{
    struct bpf_object *object = argc > 2 ? bpf_object__open(argv[1]) : NULL;
    pid_t pid;
    int status;
    if (!object || bpf_object__load(object) < 0 ||
        !bpf_program__attach(bpf_object__next_program(object, NULL)) ||
        posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ) || waitpid(pid, &status, 0) < 0)
        return 125;
    return status != 0;
}
