/* Makes each ordinary form of read and write once, on a file named after it, with a size that the test knows.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

static char data[1000];

static int make(const char *name)
{
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        err(1, "%s", name);
    return fd;
}

static void expect(ssize_t got, ssize_t wanted)
{
    if (got != wanted)
        err(1, "moved %zd bytes, not %zd", got, wanted);
}

int main(void)
{
    struct iovec halves[] = {{data, 10}, {data, 20}};
    int source = make("source"), scattered = make("scattered"), ends[2];
    expect(write(source, data, 1000), 1000);
    expect(writev(make("writev"), halves, 2), 30);
    expect(pwrite(make("pwrite"), data, 40, 4000), 40);
    expect(pwritev(make("pwritev"), halves, 2, 5000), 30);
    expect(sendfile(make("sendfile"), source, &(off_t){100}, 50), 50);
    expect(copy_file_range(source, &(off_t){200}, make("copy"), &(off_t){6000}, 60, 0), 60);
    expect(pipe(ends), 0);
    expect(splice(source, &(off_t){300}, ends[1], NULL, 70, 0), 70);
    expect(splice(ends[0], NULL, make("splice"), NULL, 70, 0), 70);
    expect(preadv(source, halves, 2, 400), 30);
    for (off_t i = 0; i < 10; i++)
        expect(pwrite(scattered, data, 8, (9 - i) * 100), 8);
    expect(close(scattered), 0);
    expect(write(open("source", O_RDONLY), data, 1), -1);
    return 0;
}
