/*
 * Generates a loop in anonymous memory, as a JIT compiler would, and then takes its arguments in turn. "spin"
 * runs the loop for 0.15 s of CPU time. Any other is a shell command, which finds the loop's address in $CODE
 * and the path of this process's perf map in $MAP.
 */
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "must.h"

#define ROUNDS 1000000
#define SPIN_TIME (CLOCKS_PER_SEC * 15 / 100)

/* It counts its argument down to 0. */
#ifdef __x86_64__
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

int main(int argc, char **argv)
{
    char text[64];
    char *code =
        mmap(NULL, sizeof(loop), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(code == MAP_FAILED ? -1 : 0);
    memcpy(code, loop, sizeof(loop));
    __builtin___clear_cache(code, code + sizeof(loop));

    snprintf(text, sizeof(text), "%lx", (unsigned long)code);
    MUST(setenv("CODE", text, 1));
    snprintf(text, sizeof(text), "/tmp/perf-%d.map", getpid());
    MUST(setenv("MAP", text, 1));

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "spin") != 0) {
            MUST(-abs(system(argv[i]))); // NOLINT(cert-env33-c)
            continue;
        }
        for (clock_t end = clock() + SPIN_TIME; clock() < end;)
            ((void (*)(long))code)(ROUNDS);
    }
    return 0;
}
