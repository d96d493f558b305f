/* The claims language, and judging what it parsed against a small run. */
#include "tests/fuzz/fuzz.h"

#include "judge/claims/load.h"

static void give_run(struct sink *sink)
{
    static const char argv[] = "cp\0a\0b";
    struct event run[] = {
        {EVENT_RUN, 1, .run = {{argv, sizeof(argv)}, "/work", .home = "/home"}},
        {EVENT_EXEC, 1, .exec = {.path = "/bin/cp", .argv = {argv, sizeof(argv)}}},
        {EVENT_OPEN, 1,
         .open = {.path = "/work/a/x/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", .kind = "file", .reading = true}},
        {EVENT_WRITE, 1, .write = {.path = "/work/b", .bytes = 5}},
        {EVENT_CONNECT, 1, .connect = {.address = "[2001:db8::1]:80", .protocol = "tcp"}},
        {EVENT_OUTPUT, 1, .output = {.stream = "stdout", .data = bytes_of("all done\n")}},
        {EVENT_EXIT, 1},
        {EVENT_END, 1, .end = {"finished"}},
    };
    CHECK(sink_collector(sink, "record", ASPECT_ALL) == 0);
    for (size_t i = 0; i < LENGTH(run); i++)
        CHECK(sink_emit(sink, &run[i]) == 0);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *path = (char *)as_file((struct bytes){data, size}), *defines[] = {"SRC=a b", "DST=/work/b"};
    CLEANUP(claim_set) struct claim_set set = {0};
    CLEANUP(claim_set) struct claim_set again = {0};
    CLEANUP(hash_plan) struct hash_plan plan = {0};
    if (claims_load(&(struct claim_options){{&path, 1}, .defines = {defines, LENGTH(defines)}}, NULL, &set) <
        0)
        return 0;
    /* What a bundle keeps of them must mean the same. */
    CHECK(claims_load(&(struct claim_options){0}, &set.text, &again) == 0 &&
          again.list.count == set.list.count);
    for (size_t i = 0; i < set.list.count; i++)
        CHECK(streq(set.list.at[i]->text, again.list.at[i]->text));
    claims_plan(&set.list, (struct anchor){"/work", "/home"}, &plan);
    CLEANUP(judge) struct judge *judge = judge_new(&set.list, &(struct sink){render_event});
    give_run(judge_sink(judge));
    CHECK(judge_decide(judge) == 0 && judge_model(judge)->verdicts.count == set.list.count);
    return 0;
}
