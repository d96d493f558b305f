/* The table of topics, the matching of a question against it, and the answers. */
#include "agent/ask/topics.h"

#include <ctype.h>
#include <math.h>

#include "agent/diagnosis/explain.h"
#include "base/text.h"
#include "base/units.h"

#define FULLEST_VOLUMES 3
#define SHORTEST_PREFIX 3 /* a shorter keyword, such as "io", must be a whole word */

/* A NULL field leaves that part out of the answer, and an empty one selects everything. */
static const struct topic {
    const char *keywords;     /* beginnings of words, separated by spaces */
    const char *signals;      /* names, for the diagnoses and the tool signal_history */
    const char *host_metrics; /* for the tool compare_baseline */
    const char *processes;    /* for the tool top_processes */
    const char *sections;     /* of a run's report */
    bool shows_volumes;
    bool only_for_runs;
    bool general; /* it is used only if no specific topic matches */
} topics[] = {
    {.keywords = "wrong problem issue health happen going load status culprit fix fine ok summar",
     .signals = "",
     .host_metrics = "",
     .processes = "cpu",
     .sections = "Cause Time Run Claims Crashes Cores Races Totals CPU Signals Not seen",
     .general = true},
    {.keywords = "slow lag long took take time wait critical bottleneck hang hung stuck stall deadlock block "
                 "freez froze",
     .signals = "",
     .host_metrics = "",
     .processes = "cpu",
     .sections = "Cause Time Path Slowest Run CPU Signals Not seen",
     .general = true},
    {.keywords =
         "lock hold held owner owns mutex futex wait hang hung stuck stall deadlock block freez froze",
     .sections = "Cause Time Path Slowest Run Cores CPU Signals Not seen",
     .only_for_runs = true},
    {.keywords = "core dump gdb", .sections = "Crashes Cores", .only_for_runs = true},
    {.keywords = "fail error crash broke exit claim verdict die flak race",
     .signals = "crash_loop oom_kill",
     .sections = "Cause Run Claims Crashes Cores Races Failed Denied Log Output Not seen"},
    {.keywords = "chang differ recent modif wrote writ earlier history yesterday night usual",
     .signals = "",
     .host_metrics = "",
     .sections = "Changes Not seen",
     .general = true},
    {.keywords = "cpu processor core busy hot throttl",
     .signals = "cpu_saturation cpu_throttling process_thrashing fork_storm",
     .host_metrics = "cpu",
     .processes = "cpu",
     .sections = "Run Totals CPU"},
    {.keywords = "mem ram swap leak oom",
     .signals = "memory_pressure memory_leak swap_thrashing oom_kill fd_leak",
     .host_metrics = "memory",
     .processes = "memory",
     .sections = "Totals"},
    {.keywords = "disk io i/o storage space filesystem",
     .signals = "io_bottleneck disk_filling blocking_syscall",
     .host_metrics = "io_",
     .processes = "disk",
     .sections = "Totals Changes",
     .shows_volumes = true},
    {.keywords = "net tcp connect packet port socket peer",
     .signals = "network_degradation tcp_exhaustion",
     .host_metrics = "retransmits",
     .processes = "network",
     .sections = "Network Not seen"},
};

/* The topic that answers a question which matches none. */
#define OVERVIEW_TOPIC (&topics[0])

typedef VEC(const struct topic *) topic_list;

/* Returns the question in lower case, without punctuation and with a space on each side of every word. */
static char *normalise_words(const char *question)
{
    char *text = xprintf(" %s ", question);
    for (char *at = text; *at; at++)
        *at = (char)(isalnum((uint8_t)*at) || *at == '/' ? tolower((uint8_t)*at) : ' ');
    return text;
}

bool question_is_fix_command(const char *question)
{
    /* These are compared without spaces and punctuation. */
    static const char *const commands[] = {"fix",         "fixit",       "fixthat", "fixthis",
                                           "pleasefixit", "fixitplease", "doit",    "goahead"};
    AUTO(buf) struct buf letters = {0};
    for (const char *at = question; *at; at++)
        if (!strchr(" .,!", *at))
            buf_char(&letters, (char)tolower((uint8_t)*at));

    for (size_t i = 0; i < LENGTH(commands); i++)
        if (streq(buf_text(&letters), commands[i]))
            return true;
    return false;
}

static bool topic_matches(const struct topic *topic, const char *words)
{
    AUTO_FREE char *keywords = xstrdup(topic->keywords);
    for (char *rest = keywords; rest;) {
        const char *keyword = strsep(&rest, " ");
        AUTO_FREE char *wanted = xprintf(" %s%s", keyword, strlen(keyword) < SHORTEST_PREFIX ? " " : "");
        if (strstr(words, wanted))
            return true;
    }
    return false;
}

/* Finds every specific topic that matches or, if there is none, one general topic. The table is searched from
 * its end, so the overview is the last resort. */
static void find_topics(const char *question, bool about_run, topic_list *found)
{
    AUTO_FREE char *words = normalise_words(question);
    for (size_t i = LENGTH(topics); i--;)
        if (!topics[i].general && (about_run || !topics[i].only_for_runs) && topic_matches(&topics[i], words))
            vec_push(found, &topics[i]);

    for (size_t i = LENGTH(topics); i-- && !found->count;)
        if (topics[i].general && topic_matches(&topics[i], words))
            vec_push(found, &topics[i]);
}

/* Calls a tool with one argument, unless `value` is NULL or the context does not offer the tool. */
static void add_tool_reply(struct buf *out, const struct tool_context *context, const char *name,
                           const char *parameter, const char *value)
{
    const struct model_tool *tool = toolbox_find(name, context);
    if (!tool || !value)
        return;

    json_auto_t *arguments = json_pack("{s:s}", parameter, value);
    AUTO(buf) struct buf reply = {0};
    toolbox_call(tool, context, arguments, &reply);
    buf_add(out, reply.data, reply.size);
    if (reply.size && !ends_with(reply.data, "\n"))
        buf_char(out, '\n');
}

static void add_diagnosis(struct buf *out, const struct diagnosis *diagnosis)
{
    AUTO(buf) struct buf text = {0};
    AUTO(buf) struct buf evidence = {0};
    diagnosis_explain(diagnosis, &text, &evidence);

    const struct candidate *chosen = NULL;
    vec_each(candidate, &diagnosis->candidates)
        if (candidate->chosen)
            chosen = candidate;

    /* Only a candidate for the live host has a description, and only that one can be carried out. */
    if (chosen && chosen->description) {
        buf_printf(&text, ". What should help is %s, to %s: ", chosen->action->name, chosen->description);
        diagnosis_format_prediction(diagnosis, chosen, &text);
        buf_puts(&text, ". Say \"fix it\" to have that done");
    } else if (chosen) {
        buf_printf(&text, ". What should help is %s: ", chosen->action->name);
        diagnosis_format_prediction(diagnosis, chosen, &text);
    }

    text_escape(out, buf_bytes(&text));
    buf_puts(out, ".\n\n");
}

static double used_fraction(const struct volume *volume)
{
    return volume->size ? 1 - (double)volume->free / (double)volume->size : 0;
}

/* Each one is strictly less full than the one before, so a file system with several mounts is shown once. */
static void add_fullest_volumes(struct buf *out, const struct host *host)
{
    double previous = INFINITY;
    for (int shown = 0; shown < FULLEST_VOLUMES; shown++) {
        const struct map_entry *fullest = NULL;
        double most_used = 0;
        map_each(entry, &host->volumes) {
            double used = used_fraction(entry->value);
            if (used > most_used && used < previous) {
                most_used = used;
                fullest = entry;
            }
        }
        if (!fullest)
            return;

        const struct volume *volume = fullest->value;
        text_word(out, fullest->key);
        buf_printf(out, " is %.0f%% full, with %s left\n", 100 * most_used, show_size(volume->free).text);
        previous = most_used;
    }
}

static void answer_about_hosts(const struct topic *topic, const struct tool_context *context, struct buf *out)
{
    for (size_t i = 0; context->diagnoses && i < context->diagnoses->count; i++) {
        const struct diagnosis *diagnosis = context->diagnoses->at[i];
        if (!*topic->signals || strstr(topic->signals, diagnosis->signal->signal.name))
            add_diagnosis(out, diagnosis);
    }

    add_tool_reply(out, context, "signal_history", "signal", topic->signals);
    add_tool_reply(out, context, "compare_baseline", "about", topic->host_metrics);
    add_tool_reply(out, context, "top_processes", "by", topic->processes);
    if (topic->shows_volumes && context->host_state) {
        map_each(entry, &context->host_state->hosts) {
            const struct observed_host *observed = entry->value;
            add_fullest_volumes(out, &observed->host);
        }
    }

    /* The topics that list no processes are about the past, of which a stream has little. */
    if (!topic->processes && !context->database)
        buf_puts(out,
                 "That is all that was seen in this time; what came before is in the --db of ks-signal.\n");
}

static void answer_about_run(const topic_list *found, const struct report_data *run, struct buf *out)
{
    AUTO(buf) struct buf sections = {0};
    vec_each(topic, found)
        buf_puts(&sections, (*topic)->sections);

    size_t size_before = out->size;
    report_sections(out, run, buf_text(&sections));
    if (out->size == size_before)
        buf_puts(out, "The recording has nothing of that kind in it.\n");
}

bool topics_answer(const char *question, const struct tool_context *context, const struct report_data *run,
                   struct buf *out)
{
    topic_list found = {0};
    find_topics(question, run != NULL, &found);
    bool understood = found.count > 0;
    if (!understood)
        vec_push(&found, OVERVIEW_TOPIC);

    if (run) {
        answer_about_run(&found, run, out);
    } else {
        vec_each(topic, &found)
            answer_about_hosts(*topic, context, out);
    }

    free(found.at);
    return understood;
}
