/* Logs of strace, and judging the events that they become. */
#include "tests/fuzz/fuzz.h"

#include "collect/record/strace/import.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *path = (char *)as_file((struct bytes){data, size});
    bool cut;
    AUTO(judge) struct judge *judge = judge_new(every_claim(), &(struct sink){render_event});
    if (strace_import(&(struct import_options){{.at = &path, .count = 1}, "/work"}, judge_sink(judge),
                      &cut) == 0)
        judge_decide(judge);
    return 0;
}
