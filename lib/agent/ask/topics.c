#include "agent/ask/topics.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"

#define FULLEST_VOLUMES 3

static const struct topic {
    const char *words; /* how a word of the question may begin */
    const char *signals, *host_metrics, *processes;
    const char *sections; /* of a run's report */
    bool general;         /* it gives way to any that is not */
} topics[] = {
    {.words =
         "slow wrong problem issue health happen going load lag hang stuck status culprit fix fine ok summar",
     .signals = "",
     .host_metrics = "",
     .processes = "cpu",
     .sections = "Run Claims Crashes Totals CPU Signals Not seen",
     .general = true},
    {.words = "fail error crash broke exit claim verdict die",
     .signals = "crash_loop oom_kill",
     .sections = "Run Claims Crashes Failed Denied Log Output Not seen"},
    {.words = "chang differ recent modif wrote writ earlier history yesterday night usual",
     .signals = "",
     .host_metrics = "",
     .sections = "Changes Not seen",
     .general = true},
    {.words = "cpu processor core busy hot throttl",
     .signals = "cpu_saturation cpu_throttling process_thrashing fork_storm",
     .host_metrics = "cpu",
     .processes = "cpu",
     .sections = "Run Totals CPU"},
    {.words = "mem ram swap leak oom",
     .signals = "memory_pressure memory_leak swap_thrashing oom_kill fd_leak",
     .host_metrics = "memory",
     .processes = "memory",
     .sections = "Totals"},
    {.words = "disk io i/o storage space filesystem",
     .signals = "io_bottleneck disk_filling blocking_syscall",
     .host_metrics = "io_",
     .processes = "disk",
     .sections = "Totals Changes"},
    {.words = "net tcp connect packet port socket peer",
     .signals = "network_degradation tcp_exhaustion",
     .host_metrics = "retransmits",
     .processes = "network",
     .sections = "Network Not seen"},
};

/* In lower case, with a space on each side of every word. */
static char *plain_words(const char *question)
{
    char *text = xprintf(" %s ", question);
    for (char *at = text; *at; at++)
        *at = (char)(isalnum((uint8_t)*at) || *at == '/' ? tolower((uint8_t)*at) : ' ');
    return text;
}

bool question_is_order(const char *question)
{
    static const char *const orders[] = {"fix",         "fixit",       "fixthat", "fixthis",
                                         "pleasefixit", "fixitplease", "doit",    "goahead"};
    AUTO(buf) struct buf letters = {0};
    for (const char *at = question; *at; at++)
        if (!strchr(" .,!", *at))
            buf_char(&letters, (char)tolower((uint8_t)*at));
    for (size_t i = 0; i < LENGTH(orders); i++)
        if (streq(buf_text(&letters), orders[i]))
            return true;
    return false;
}

static bool is_about(const struct topic *topic, const char *words)
{
    AUTO_FREE char *copy = xstrdup(topic->words);
    for (char *rest = copy, *start; (start = strsep(&rest, " "));) {
        AUTO_FREE char *wanted = xprintf(" %s%s", start, strlen(start) < 3 ? " " : "");
        if (strstr(words, wanted))
            return true;
    }
    return false;
}

static void add_tool(struct buf *out, const struct tool_context *bench, const char *name,
                     const char *parameter, const char *value)
{
    const struct model_tool *tool = toolbox_find(name, bench);
    json_auto_t *arguments = json_pack("{ss*}", parameter, value);
    AUTO(buf) struct buf reply = {0};
    if (tool && value)
        toolbox_call(tool, bench, arguments, &reply);
    buf_add(out, reply.data, reply.size);
    buf_puts(out, reply.size && !ends_with(reply.data, "\n") ? "\n" : "");
}

static void add_diagnosis(struct buf *out, const struct diagnosis *diagnosis)
{
    AUTO(buf) struct buf text = {0};
    AUTO(buf) struct buf evidence = {0};
    const struct candidate *best = NULL;
    diagnosis_explain(diagnosis, &text, &evidence);
    vec_each(candidate, &diagnosis->candidates)
        best = candidate->chosen ? candidate : best;
    if (best) {
        buf_printf(&text, ". What should help is %s%s%s: ", best->action->name, best->words ? ", to " : "",
                   best->words ?: "");
        diagnosis_foretell(diagnosis, best, &text);
        buf_puts(&text, best->words ? ". Say \"fix it\" to have that done" : "");
    }
    text_escape(out, buf_bytes(&text));
    buf_puts(out, ".\n\n");
}

static void add_volumes(struct buf *out, const struct host *host)
{
    double limit = 2;
    for (int shown = 0; shown < FULLEST_VOLUMES; shown++) {
        const struct map_entry *fullest = NULL;
        double most = 0;
        map_each(entry, &host->volumes) {
            const struct volume *volume = entry->value;
            double used = volume->size ? 1 - (double)volume->free / (double)volume->size : 0;
            if (used > most && used < limit)
                most = used, fullest = entry;
        }
        if (!fullest)
            return;
        text_word(out, fullest->key);
        buf_printf(out, " is %.0f%% full, with %s left\n", 100 * (limit = most),
                   show_size(((const struct volume *)fullest->value)->free).text);
    }
}

static void answer_of_host(const struct topic *topic, const struct tool_context *bench, struct buf *out)
{
    for (size_t i = 0; bench->diagnoses && i < bench->diagnoses->count; i++)
        if (!*topic->signals || strstr(topic->signals, bench->diagnoses->at[i]->signal->signal.name))
            add_diagnosis(out, bench->diagnoses->at[i]);
    add_tool(out, bench, "signal_history", "signal", topic->signals);
    add_tool(out, bench, "compare_baseline", "about", topic->host_metrics);
    add_tool(out, bench, "top_processes", "by", topic->processes);
    if (bench->scene && streq(topic->processes ?: "", "disk"))
        map_each(entry, &bench->scene->hosts)
            add_volumes(out, entry->value);
    if (!topic->processes && !bench->database)
        buf_puts(out,
                 "That is all that was seen in this time; what came before is in the --db of ks-signal.\n");
}

bool topics_answer(const char *question, const struct tool_context *bench, const struct report_data *report,
                   struct buf *out)
{
    AUTO_FREE char *words = plain_words(question);
    AUTO(buf) struct buf sections = {0};
    size_t found = 0;
    for (int round = 0; round < 3 && !found; round++) {
        for (const struct topic *topic = topics + LENGTH(topics); topic-- > topics && !(round && found);) {
            if (round == 2 ? topic != topics : topic->general != (round == 1) || !is_about(topic, words))
                continue;
            found = round == 2 ? SIZE_MAX : found + 1;
            report ? buf_puts(&sections, topic->sections) : answer_of_host(topic, bench, out);
        }
    }
    size_t before = out->size;
    if (report)
        report_sections(out, report, buf_text(&sections));
    buf_puts(out, out->size == before && report ? "The recording has nothing of that kind in it.\n" : "");
    return found != SIZE_MAX;
}
