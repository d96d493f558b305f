/* Properties of the codec, and of everything that reads events, on random ones of every type. */
#include "check.h"

#include "evidence/stream/packed_event.h"
#include "evidence/stream/reader.h"
#include "evidence/stream/render.h"
#include "evidence/stream/writer.h"
#include "judge/claims/judge.h"

static const char *const words[] = {"",        "/",    "/a",           "/a/b",        "/a/b/c", "/d",
                                    "/a/../d", "file", "directory",    "missing",     "before", "after",
                                    "tcp",     "unix", "127.0.0.1:80", "\xff\x1b[2J", "sync"};

static struct event random_event(void)
{
    static const struct bytes lists[] = {{"", 0}, {"make\0test", 10}, {"changes\0reads", 14}, {"\0", 2}};
    struct event event;
    memset(&event, 0, sizeof(event));
    while (!schema_of(event.type) || event.type == EVENT_DAMAGE)
        event.type = (uint32_t)draw(EVENT_TYPE_LIMIT);
    event.pid = (uint32_t)draw(4);
    event.time = (int64_t)draw(draw(8) ? 1000 : 0);
    for (size_t i = 0; i < schemas[event.type].field_count; i++) {
        const struct field *field = &schemas[event.type].fields[i];
        void *place = field_in(&event, field);
        if (field->kind == FIELD_BOOL)
            *(bool *)place = draw(4) == 0;
        else if (field_wire(field) == WIRE_STRING)
            *(const char **)place = words[draw(LENGTH(words))];
        else if (field_wire(field) == WIRE_BYTES)
            *(struct bytes *)place = lists[draw(LENGTH(lists))];
        else
            *(uint64_t *)place = draw(2) ? 0 : draw(draw(8) ? 5 : 0);
    }
    return event;
}

static int append_chunk(void *stream, struct bytes chunk)
{
    buf_add(stream, chunk.data, chunk.size);
    return 0;
}

static void write_random(size_t count, struct buf *stream, strings *lines)
{
    AUTO(writer) struct writer *writer = writer_new(append_chunk, stream);
    while (count--) {
        struct buf line = {0};
        struct event event = random_event();
        render_json(&line, &event);
        render_text(&line, &event);
        vec_push(lines, buf_take(&line));
        CHECK(sink_emit(writer_sink(writer), &event) == 0);
        CHECK(draw(5) || writer_flush(writer) == 0);
    }
    CHECK(writer_finish(writer) == 0);
}

/* Whatever is read must be what was written, in order. Returns how many were; `*damaged` says if some was
 * not. */
static size_t read_back(struct bytes stream, const strings *lines, bool *damaged)
{
    AUTO(source) struct source *source = source_of_bytes(stream);
    AUTO(reader) struct reader *reader = reader_new(source, "test");
    size_t next = 0, count = 0;
    *damaged = false;
    for (const struct event *event; reader_next(reader, &event) > 0;) {
        AUTO(buf) struct buf line = {0};
        AUTO_FREE struct event *copy = event_clone(event);
        if (event->type == EVENT_DAMAGE) {
            *damaged = true;
            continue;
        }
        render_json(&line, copy);
        render_text(&line, copy);
        while (next < lines->count && !streq(lines->at[next], buf_text(&line)))
            next++;
        CHECK(next++ < lines->count);
        count++;
    }
    return count;
}

static void check_every_cut_and_every_flip(void)
{
    AUTO(buf) struct buf stream = {0};
    AUTO(strings) strings lines = {0};
    bool damaged;
    write_random(60, &stream, &lines);
    for (size_t size = 1, before = 0; size < stream.size; size++) {
        size_t count = read_back((struct bytes){stream.data, size}, &lines, &damaged);
        CHECK(damaged && count >= before);
        CHECK(size + 1 < stream.size || count == lines.count);
        before = count;
    }
    for (size_t at = 0; at < stream.size; at++) {
        stream.data[at] ^= 0x10;
        CHECK(read_back(buf_bytes(&stream), &lines, &damaged) >= lines.count / 2 && damaged);
        stream.data[at] ^= 0x10;
    }
}

static void check_round_trip_and_concatenation(void)
{
    AUTO(buf) struct buf stream = {0};
    AUTO(strings) strings lines = {0};
    bool damaged;
    write_random(20000, &stream, &lines);
    write_random(100, &stream, &lines);
    CHECK(read_back(buf_bytes(&stream), &lines, &damaged) == lines.count && !damaged);
}

/* Nonsense gets a verdict for every claim, and once there is damage, no prohibition passes. */
static void check_judging_nonsense(void)
{
    static const char text[] =
        "untouched /a/** !/a/b\nwrites-only /a\nchanges-only /d\nnever-reads /a/*\nconnects-only\n"
        "never-runs 'make **'\nnever-says x\nno-leak\nmax-memory 1G\nmax-retries 1\nno-plaintext /a\n"
        "identical /a /d\nsame-metadata /a /d\nwrote /a\ndurable /a\nran 'make test' after /a\nexit 0\n"
        "compressed /a /d\nlooks-encrypted /a /d\nsent /a to loopback\ncalled make\nmax-time 1s\n";
    for (int round = 0; round < 3000; round++) {
        AUTO(claims) claims list = {0};
        CHECK(claims_parse(text, "test", &(strings){0}, &list) == 0);
        AUTO(judge) struct judge *judge = judge_new(&list, NULL);
        for (size_t count = draw(300); count--;) {
            struct event event = random_event();
            if (event.type != EVENT_RUN || !judge_model(judge)->run)
                CHECK(sink_emit(judge_sink(judge), &event) == 0);
        }
        CHECK(round % 2 || sink_emit(judge_sink(judge), &(struct event){.type = EVENT_DAMAGE}) == 0);
        CHECK(judge_decide(judge) == 0 && judge_model(judge)->verdicts.count == list.count);
        for (size_t i = 0; round % 2 == 0 && i < 11; i++)
            CHECK(!streq(judge_model(judge)->verdicts.at[i]->verdict.result, "pass"));
    }
}

static void check_packing(void)
{
    AUTO(arena) struct arena arena = {0};

    for (int round = 0; round < 3000; round++) {
        AUTO(buf) struct buf expected = {0};
        AUTO(buf) struct buf found = {0};
        struct event event = random_event(), base = random_event(), unpacked;

        while (base.type != event.type)
            base = random_event();
        event_unpack(event_pack(&arena, &event, &base), &unpacked);

        render_json(&expected, &event);
        render_json(&found, &unpacked);
        CHECK(bytes_equal(buf_bytes(&expected), buf_bytes(&found)));
    }
}

int main(void)
{
    check_round_trip_and_concatenation();
    check_every_cut_and_every_flip();
    check_judging_nonsense();
    check_packing();
    return 0;
}
