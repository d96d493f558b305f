/* A 32-bit x86 program without a C library: writes to the file that it is given, and tries port 1 of
 * loopback. */
enum {
    EXIT = 1,
    OPEN = 5,
    SOCKETCALL = 102,
    PWRITE64 = 181
};

static long call(long number, long a, long b, long c, long d)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d), "D"(0) : "memory");
    return number;
}

static __attribute__((used)) void begin(long *stack)
{
    static const unsigned char address[16] = {2, 0, 0, 1, 127, 0, 0, 1};
    long written = call(PWRITE64, call(OPEN, stack[2], 1, 0, 0), (long)"changed", 7, 100);
    long fd = call(SOCKETCALL, 1, (long)(long[]){2, 1, 0}, 0, 0);
    call(SOCKETCALL, 3, (long)(long[]){fd, (long)address, sizeof(address)}, 0, 0);
    call(EXIT, written != 7, 0, 0, 0);
}

__asm__(".globl _start\n_start: push %esp\ncall begin");
