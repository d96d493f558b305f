/* The claims language, and judging what it parsed against a small run. */
#include "tests/fuzz/fuzz.h"

#include "judge/claims/load.h"

static void give_run(struct sink *sink)
{
    static const char argv[] = "cp\0a\0b";
    struct event run[] = {
        {.type = EVENT_RUN,
         .pid = 1,
         .run = {.argv = {argv, sizeof(argv)}, .directory = "/work", .home = "/home"}},
        {.type = EVENT_EXEC, .pid = 1, .exec = {.path = "/bin/cp", .argv = {argv, sizeof(argv)}}},
        {.type = EVENT_OPEN,
         .pid = 1,
         .open = {.path = "/work/a/x/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", .kind = "file", .reading = true}},
        {.type = EVENT_WRITE, .pid = 1, .write = {.path = "/work/b", .bytes = 5}},
        {.type = EVENT_CONNECT, .pid = 1, .connect = {.address = "[2001:db8::1]:80", .protocol = "tcp"}},
        {.type = EVENT_OUTPUT, .pid = 1, .output = {.stream = "stdout", .data = bytes_of("all done\n")}},
        {.type = EVENT_EXIT, .pid = 1},
        {.type = EVENT_END, .pid = 1, .end = {.reason = "finished"}},
    };
    CHECK(sink_collector(sink, "record", ASPECT_ALL) == 0);
    for (size_t i = 0; i < LENGTH(run); i++)
        CHECK(sink_emit(sink, &run[i]) == 0);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *path = (char *)as_file((struct bytes){data, size}), *defines[] = {"SRC=a b", "DST=/work/b"};
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(claim_set) struct claim_set again = {0};
    AUTO(hash_plan) struct hash_plan plan = {0};
    if (claims_load(&(struct claim_options){.files = {.at = &path, .count = 1},
                                            .defines = {.at = defines, .count = LENGTH(defines)}},
                    NULL, &set) < 0)
        return 0;
    /* What a bundle keeps of them must mean the same. */
    CHECK(claims_load(&(struct claim_options){0}, &set.text, &again) == 0 &&
          again.list.count == set.list.count);
    for (size_t i = 0; i < set.list.count; i++)
        CHECK(streq(set.list.at[i]->text, again.list.at[i]->text));
    claims_plan(&set.list, (struct anchor){"/work", "/home"}, &plan);
    AUTO(judge) struct judge *judge = judge_new(&set.list, &(struct sink){render_event});
    give_run(judge_sink(judge));
    size_t judged = 0;
    vec_each(claim, &set.list)
        judged += !(*claim)->kind->declaration;
    CHECK(judge_decide(judge) == 0 && judge_model(judge)->verdicts.count == judged);
    return 0;
}
