/* The scratch files have no names, so nothing is left of them however the tool ends. */
#include "run/pack/pack_scratch.h"

#include <sys/mman.h>
#include <sys/personality.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "evidence/pack/contents.h"
#include "evidence/stream/writer.h"

#define QUERY_PERSONALITY 0xffffffff

int pack_setup_open(struct pack_setup *setup)
{
    void *status =
        mmap(NULL, sizeof(*setup->status), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (status == MAP_FAILED)
        return fail_errno("cannot share memory with the tracer");

    setup->status = status;
    setup->index = file_large_scratch();
    setup->blobs = setup->index < 0 ? -1 : file_large_scratch();
    return setup->blobs < 0 ? -1 : 0;
}

void pack_setup_cleanup(struct pack_setup *setup)
{
    fd_cleanup(&setup->index);
    fd_cleanup(&setup->blobs);
    if (setup->status)
        munmap(TAKE(setup->status), sizeof(*setup->status));
}

static int append_chunk(void *fd, struct bytes chunk)
{
    return fd_write(*(const int *)fd, chunk.data, chunk.size) < 0
               ? fail_errno("cannot write to $TMPDIR or /var/tmp")
               : 0;
}

static int append_start(int index, struct event *start, const char *gap)
{
    AUTO(writer) struct writer *writer = writer_new(append_chunk, &index);
    struct event gap_event = {.type = EVENT_PACK_GAP, .time = start->time, .pack_gap.reason = gap};

    lseek(index, 0, SEEK_END);
    if (sink_emit(writer_sink(writer), start) < 0 || (gap && sink_emit(writer_sink(writer), &gap_event) < 0))
        return -1;
    return writer_finish(writer);
}

static int complete(const struct pack_setup *setup, struct event *start, const char *gap, struct pack *pack)
{
    errno = setup->status->error;
    if (errno)
        return fail_errno("cannot write to $TMPDIR or /var/tmp");
    if (!setup->status->finished)
        return fail("the tracer did not finish");
    if (append_start(setup->index, start, gap) < 0)
        return -1;

    AUTO(source) struct source *index = source_of_file(setup->index);
    return index ? pack_read_index(pack, index) : -1;
}

struct pack *pack_setup_complete(const struct pack_setup *setup, struct event *start, const char *gap)
{
    AUTO(pack) struct pack *pack = pack_new(false);

    return complete(setup, start, gap, pack) < 0 ? NULL : TAKE(pack);
}

static int attach(struct output *bundle, const char *name, int fd)
{
    AUTO(source) struct source *source = source_of_file(fd);

    if (!source || output_attach(bundle, name, source) < 0)
        return -1;
    return source->problem ? fail("%s", source->problem) : 0;
}

int pack_setup_attach(struct pack_setup *setup, int input, bool hurried, struct output *bundle)
{
    AUTO_CLOSE int contents = file_large_scratch();
    int compressed = contents < 0 ? -1 : pack_compress_contents(setup->blobs, contents, hurried);

    fd_cleanup(&setup->blobs);
    if (compressed < 0 || attach(bundle, PACK_INDEX_NAME, setup->index) < 0 ||
        attach(bundle, PACK_CONTENTS_NAME, contents) < 0)
        return -1;
    return input >= 0 ? attach(bundle, PACK_INPUT_NAME, input) : 0;
}

/* Addresses are random bytes too: they seed generators and order sets. The tracer reports a refusal. */
int pack_fix_addresses(const void *unused)
{
    personality((unsigned long)personality(QUERY_PERSONALITY) | ADDR_NO_RANDOMIZE);
    return 0;
}
