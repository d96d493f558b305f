/* The tools about recorded runs. */
#include "agent/toolbox/tools.h"

#include <fts.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/filter.h"
#include "evidence/stream/render.h"
#include "judge/claims/judged.h"
#include "judge/diff/diff.h"
#include "report/summary/details.h"
#include "report/verdicts.h"

#define DEPTH_LIMIT 4 /* of directories in which list_bundles looks */
#define SHOWN_LINE_LIMIT 1000
#define DEFAULT_EVENT_COUNT 100
/* So many bytes are kept free at the end of a reply for page_finish(). */
#define FOOTER_ROOM 200

static bool is_evidence_name(const char *name)
{
    return ends_with(name, ".ksb") || ends_with(name, ".kse") || ends_with(name, ".kse.zst");
}

/* Returns the path of a bundle, which the caller frees. A file outside the directory gets the same error as a
 * missing one, so that a client cannot learn what exists there. */
static char *find_bundle(const struct tool_context *context, const char *name)
{
    if (context->bundle)
        return xstrdup(context->bundle);

    AUTO_FREE char *joined = path_absolute(context->bundle_directory, name);
    AUTO_FREE char *path = realpath(joined, NULL);
    struct stat status;
    if (path && path_below(path, context->bundle_directory) && is_evidence_name(path) &&
        stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return TAKE(path);

    error_set(0, "there is no bundle '%.200s' here; list_bundles names them", name);
    return NULL;
}

static int open_bundle(const struct tool_context *context, const char *name,
                       const struct claim_options *claim_options, struct judged *run)
{
    AUTO_FREE char *path = find_bundle(context, name);
    return path ? judged_open(run, path, claim_options, NULL) : -1;
}

/* Opens a bundle, and judges all of it. `claim_lines` replaces its own claims unless it is empty. */
static int judge_bundle(const struct tool_context *context, const char *name, strings claim_lines,
                        struct judged *run)
{
    if (open_bundle(context, name, &(struct claim_options){.lines = claim_lines}, run) < 0)
        return -1;
    return judged_read(run, NULL);
}

static void add_damage(struct buf *reply, const struct input *input)
{
    vec_each(reason, input_damage(input)) {
        buf_puts(reply, "damaged: ");
        text_escape(reply, bytes_of(*reason));
        buf_char(reply, '\n');
    }
}

/* The part of a long list of lines that goes into one reply. */
struct reply_page {
    struct sink sink; /* only for a list of events */
    struct buf *reply;
    size_t reply_limit;
    uint64_t offset, limit; /* the lines to skip, and the most to show */
    uint64_t total, shown;
};

/* Counts one more line of the list, and returns whether it belongs on the page. */
static bool page_count_line(struct reply_page *page)
{
    uint64_t index = page->total++;
    return index >= page->offset && page->shown < page->limit;
}

static void page_add(struct reply_page *page, struct bytes line)
{
    struct bytes kept = utf8_prefix(line, MIN(SHOWN_LINE_LIMIT, page->reply_limit / 2));
    if (page->reply->size + kept.size + FOOTER_ROOM > page->reply_limit) {
        page->limit = 0; /* the page is full, and the remaining lines are only counted */
        return;
    }

    buf_add(page->reply, kept.data, kept.size);
    buf_puts(page->reply, kept.size < line.size ? "...\n" : "\n");
    page->shown++;
}

static void page_finish(const struct reply_page *page)
{
    buf_printf(page->reply, "[%" PRIu64 " of %" PRIu64 " shown", page->shown, page->total);
    if (page->offset + page->shown < page->total)
        buf_printf(page->reply, "; give offset %" PRIu64 " to read on", page->offset + page->shown);
    buf_puts(page->reply, "]\n");
}

struct listed_bundle {
    char *name;
    int64_t modified, size;
};

typedef VEC(struct listed_bundle) listed_bundles;

static int newest_first(const void *left, const void *right)
{
    const struct listed_bundle *a = left, *b = right;
    return COMPARE(b->modified, a->modified) ?: strcmp(a->name, b->name);
}

static int find_bundles(const char *directory, listed_bundles *found)
{
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_errno("cannot list the bundles");

    for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) {
        if (entry->fts_level >= DEPTH_LIMIT)
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && is_evidence_name(entry->fts_name))
            vec_push(found, (struct listed_bundle){.name = xstrdup(path_shorten(entry->fts_path, directory)),
                                                   .modified = file_time(entry->fts_statp->st_mtim),
                                                   .size = entry->fts_statp->st_size});
    }
    fts_close(walk);
    return 0;
}

int tool_list_bundles(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    listed_bundles all = {0};
    if (find_bundles(context->bundle_directory, &all) < 0)
        return -1;
    vec_sort(&all, newest_first);

    struct reply_page page = {.reply = reply,
                              .reply_limit = context->reply_limit,
                              .offset = member_number(arguments, "offset", 0),
                              .limit = UINT64_MAX};
    vec_each(bundle, &all) {
        AUTO(buf) struct buf line = {0};
        text_word(&line, bundle->name);
        buf_printf(&line, "  %s  %.19sZ", show_size((uint64_t)bundle->size).text,
                   show_date(bundle->modified).text);
        if (page_count_line(&page))
            page_add(&page, buf_bytes(&line));
        free(bundle->name);
    }
    free(all.at);

    page_finish(&page);
    return 0;
}

enum report_part {
    REPORT_SUMMARY,
    REPORT_THREADS,
    REPORT_WALL_TIME,
};

static void add_listing(struct reply_page *page, const struct report_data *report, enum report_part part)
{
    AUTO(strings) strings lines = {0};

    if (part == REPORT_THREADS)
        report_threads(&lines, report->model);
    else
        report_wall_time(&lines, report);

    vec_each(line, &lines)
        if (page_count_line(page))
            page_add(page, bytes_of(*line));
    page_finish(page);
}

static int add_report(const struct tool_context *context, const json_t *arguments, enum report_part part,
                      struct buf *reply)
{
    AUTO(judged) struct judged run = {0};
    if (open_bundle(context, member_text(arguments, "bundle"), &(struct claim_options){0}, &run) < 0)
        return -1;

    AUTO(report_data) struct report_data report;
    report_data_init(&report, judge_model(run.judge), judge_sink(run.judge));
    core_list_watch(&report.cores, run.input);
    if (judged_read(&run, &report.sink) < 0)
        return -1;
    lines_finish(&report.tail.lines);

    add_damage(reply, run.input);
    if (part == REPORT_SUMMARY) {
        AUTO(buf) struct buf text = {0};

        report_text(&text, &report, false);
        buf_add(reply, text.data, text.size);
        return 0;
    }

    struct reply_page page = {.reply = reply,
                              .reply_limit = context->reply_limit,
                              .offset = member_number(arguments, "offset", 0),
                              .limit = UINT64_MAX};
    add_listing(&page, &report, part);
    return 0;
}

int tool_summary(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    return add_report(context, arguments, REPORT_SUMMARY, reply);
}

int tool_threads(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    return add_report(context, arguments, REPORT_THREADS, reply);
}

int tool_wall_time(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    return add_report(context, arguments, REPORT_WALL_TIME, reply);
}

static int page_add_event(struct sink *sink, const struct event *event)
{
    struct reply_page *page = CONTAINER_OF(sink, struct reply_page, sink);
    AUTO(buf) struct buf line = {0};
    if (!schema_of(event->type) || !page_count_line(page))
        return 0;

    render_text(&line, event);
    page_add(page, (struct bytes){line.data, line.size - strlen("\n")});
    return 0;
}

int tool_query(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    AUTO(strings) strings types = {0};
    AUTO(strings) strings paths = {0};
    AUTO(strings) strings process_ids = {0};
    member_list(arguments, "types", &types);
    member_list(arguments, "paths", &paths);
    member_list(arguments, "pids", &process_ids);
    struct filter_options conditions = {.types = types,
                                        .paths = paths,
                                        .pids = process_ids,
                                        .since = member_text(arguments, "since"),
                                        .until = member_text(arguments, "until")};

    struct reply_page page = {.sink = {page_add_event},
                              .reply = reply,
                              .reply_limit = context->reply_limit,
                              .offset = member_number(arguments, "offset", 0),
                              .limit = member_number(arguments, "limit", DEFAULT_EVENT_COUNT)};
    AUTO(filter) struct filter *filter = filter_new(&conditions, false, &page.sink);
    if (!filter)
        return -1;

    AUTO_FREE char *path = find_bundle(context, member_text(arguments, "bundle"));
    if (!path)
        return -1;
    AUTO(input) struct input *input = input_open(&(strings){.at = &path, .count = 1});
    if (!input || input_drain(input, filter_sink(filter)) < 0)
        return -1;

    page_finish(&page);
    add_damage(reply, input);
    return 0;
}

int tool_verify(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    AUTO(strings) strings claim_lines = {0};
    member_list(arguments, "claims", &claim_lines);

    AUTO(judged) struct judged run = {0};
    if (judge_bundle(context, member_text(arguments, "bundle"), claim_lines, &run) < 0)
        return -1;
    if (!run.set.list.count)
        return fail("that bundle has no claims of its own; give some");

    /* The totals come first as well as last, so that a reply which is cut cannot look like a pass. */
    verdicts_summary(reply, &judge_model(run.judge)->verdicts);
    buf_char(reply, '\n');
    add_damage(reply, run.input);
    verdicts_text(reply, judge_model(run.judge), false);
    return 0;
}

int tool_diff(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    AUTO(judged) struct judged before = {0};
    AUTO(judged) struct judged after = {0};
    if (open_bundle(context, member_text(arguments, "before"), &(struct claim_options){0}, &before) < 0 ||
        open_bundle(context, member_text(arguments, "after"), &(struct claim_options){0}, &after) < 0)
        return -1;

    AUTO(strings) strings ignored = {0};
    member_list(arguments, "ignore", &ignored);

    /* With a negative threshold, a change in a figure never counts as a difference. */
    struct diff_options options = {.ignored = ignored, .threshold = -1};
    AUTO(run_outline) struct run_outline *old = run_outline_read(&before, &options);
    AUTO(run_outline) struct run_outline *new = old ? run_outline_read(&after, &options) : NULL;
    if (!new)
        return -1;

    AUTO(diff) struct diff diff = {0};
    diff_runs(old, new, &options, &diff);

    add_damage(reply, before.input);
    add_damage(reply, after.input);
    diff_text(reply, &diff, false);
    return 0;
}
