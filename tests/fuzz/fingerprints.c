/* What reads a run's files for their fingerprints: the normalizer, and the reader of ELF headers. */
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "base/random_name.h"
#include "evidence/normalize/normalizer.h"
#include "sys/elf_headers.h"

/* 2023-11-14 22:13:20 UTC, which the seeds mention. */
#define BEGAN (1700000000 * SECOND)

static void make_normalizer(struct normalizer *normalizer)
{
    normalizer_observe(normalizer,
                       &(struct event){.type = EVENT_RUN, .time = BEGAN, .run.directory = "/project"});
    normalizer_observe(normalizer, &(struct event){.type = EVENT_FORK, .pid = 4321, .time = BEGAN + MINUTE});
    normalizer_add_temporary(normalizer, "ccX3k9Qa.s");
    normalizer_finish(normalizer);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct normalizer normalizer;
    AUTO(buf) struct buf out = {0};
    AUTO_FREE char *text = xmemdup(data, size);

    if (!normalizer.directory)
        make_normalizer(&normalizer);
    normalize_loosely(&normalizer, &out, (struct bytes){data, size},
                      (struct text_origin){.pid = 4321, .is_log = true});
    name_may_be_data(text);
    CHECK(!out.size == !size);
    normalize_exactly(&normalizer, &out, text);
    name_replace_random(&out, bytes_of(text), "*");

    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    CHECK(fd >= 0 && fd_write(fd, data, size) == 0);
    free(elf_loader_of(fd));
    elf_build_id_of(fd, &out);
    return 0;
}
