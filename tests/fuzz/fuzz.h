/* What the libFuzzer targets share. Each is named after the parser that it feeds. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "evidence/stream/render.h"
#include "judge/claims/judge.h"
#include "tests/unit/check.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

/* For a parser that opens its input by name. It is valid until the next call. */
static inline const char *as_file(struct bytes contents)
{
    static int fd;
    static char path[32];
    fd = fd ?: memfd_create("input", 0);
    CHECK(ftruncate(fd, 0) == 0 && pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

/* Whatever was recorded, nothing in its text may command a terminal. */
static inline void check_harmless(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        CHECK((uint8_t)text.data[i] >= ' ' || text.data[i] == '\n');
}

static inline int render_event(struct sink *sink, const struct event *event)
{
    AUTO(buf) struct buf text = {0};
    render_text(&text, event);
    render_json(&text, event);
    check_harmless(buf_bytes(&text));
    return 0;
}

/* One of every kind, about the files that the seeds name. */
static inline const claims *every_claim(void)
{
    static claims list;
    CHECK(
        list.count ||
        claims_parse(
            "exit 0\nno-crash\nidentical a b\ncontains a b\nsame-metadata a b\nwrote b\nuntouched a/** !a/x\n"
            "writes-only b\nchanges-only b\nnever-reads /etc/*\ndurable b\nran 'cp **' after a\nnever-runs "
            "'rm **'\n"
            "compressed a b\nlooks-encrypted a b\nconnects-only loopback dns example.com:80\nsent a to "
            "loopback\n"
            "no-plaintext a\nmax-retries 1\nno-leak\nmax-memory 1G\ncalled main\nmax-time 1s\nsays done\n"
            "never-says error\nif-says done wrote b\n",
            "claims", &(strings){0}, &list) == 0);
    return &list;
}
