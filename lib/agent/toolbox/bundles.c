/* The tools about recorded runs. */
#include "agent/toolbox/toolbox.h"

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
#include "report/summary/report_data.h"
#include "report/verdicts.h"

#define DEPTH_LIMIT 4
#define SHOWN_LINE_LIMIT 1000
#define USUAL_COUNT 100
/* Kept free at the end of a reply, to say how to read on. */
#define FOOTER_ROOM 200

static bool is_evidence_name(const char *name)
{
    return ends_with(name, ".ksb") || ends_with(name, ".kse") || ends_with(name, ".kse.zst");
}

/* The same answer for a file that is outside as for one that is not there. */
static char *find_bundle(const struct tool_context *bench, const char *name)
{
    if (bench->bundle)
        return xstrdup(bench->bundle);
    AUTO_FREE char *joined = path_absolute(bench->bundles, name);
    AUTO_FREE char *path = realpath(joined, NULL);
    struct stat status;
    if (path && path_below(path, bench->bundles) && is_evidence_name(path) && stat(path, &status) == 0 &&
        S_ISREG(status.st_mode))
        return TAKE(path);
    error_set(0, "there is no bundle '%.200s' here; list_bundles names them", name);
    return NULL;
}

static int open_bundle(const struct tool_context *bench, const char *name,
                       const struct claim_options *claim_options, struct judged *run)
{
    AUTO_FREE char *path = find_bundle(bench, name);
    return path ? judged_open(run, path, claim_options, NULL) : -1;
}

static void add_damage(struct buf *reply, const struct input *input)
{
    vec_each(reason, input_damage(input)) {
        buf_puts(reply, "damaged: ");
        text_escape(reply, bytes_of(*reason));
        buf_char(reply, '\n');
    }
}

/* One stretch of a long list of lines. */
struct page {
    struct sink sink;
    struct buf *reply;
    uint64_t offset, limit, total, shown;
    size_t room;
};

static bool page_wants_next(struct page *page)
{
    return page->total++ >= page->offset && page->shown < page->limit;
}

static void page_add(struct page *page, struct bytes line)
{
    struct bytes kept = utf8_prefix(line, MIN(SHOWN_LINE_LIMIT, page->room / 2));
    if (page->reply->size + kept.size + FOOTER_ROOM > page->room) {
        page->limit = 0;
        return;
    }
    buf_add(page->reply, kept.data, kept.size);
    buf_puts(page->reply, kept.size < line.size ? "...\n" : "\n");
    page->shown++;
}

static void page_finish(const struct page *page)
{
    buf_printf(page->reply, "[%" PRIu64 " of %" PRIu64 " shown", page->shown, page->total);
    if (page->offset + page->shown < page->total)
        buf_printf(page->reply, "; give offset %" PRIu64 " to read on", page->offset + page->shown);
    buf_puts(page->reply, "]\n");
}

struct listed {
    char *name;
    int64_t changed, size;
};

static int newest_first(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;
    return COMPARE(b->changed, a->changed) ?: strcmp(a->name, b->name);
}

int tool_list_bundles(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    struct page page = {.reply = reply,
                        .offset = member_number(arguments, "offset", 0),
                        .limit = UINT64_MAX,
                        .room = bench->reply_limit};
    VEC(struct listed) all = {0};
    FTS *walk = fts_open((char *[]){(char *)bench->bundles, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_errno("cannot list the bundles");
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level >= DEPTH_LIMIT)
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && is_evidence_name(entry->fts_name))
            vec_push(&all, (struct listed){.name = xstrdup(path_shorten(entry->fts_path, bench->bundles)),
                                           .changed = file_time(entry->fts_statp->st_mtim),
                                           .size = entry->fts_statp->st_size});
    }
    fts_close(walk);
    vec_sort(&all, newest_first);
    vec_each(bundle, &all) {
        AUTO(buf) struct buf line = {0};
        text_word(&line, bundle->name);
        buf_printf(&line, "  %s  %.19sZ", show_size((uint64_t)bundle->size).text,
                   show_date(bundle->changed).text);
        if (page_wants_next(&page))
            page_add(&page, buf_bytes(&line));
        free(bundle->name);
    }
    free(all.at);
    page_finish(&page);
    return 0;
}

int tool_summary(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    AUTO(judged) struct judged run = {0};
    if (open_bundle(bench, member_text(arguments, "bundle"), &(struct claim_options){0}, &run) < 0)
        return -1;
    AUTO(report_data) struct report_data report;
    report_data_init(&report, judge_model(run.judge), judge_sink(run.judge));
    if (judged_read(&run, &report.sink) < 0)
        return -1;
    lines_finish(&report.tail.lines);
    add_damage(reply, run.input);
    report_text(reply, &report, false);
    return 0;
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct page *page = CONTAINER_OF(sink, struct page, sink);
    AUTO(buf) struct buf line = {0};
    if (!schema_of(event->type) || !page_wants_next(page))
        return 0;
    render_text(&line, event);
    page_add(page, (struct bytes){line.data, line.size - 1});
    return 0;
}

int tool_query(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    AUTO(strings) strings types = {0};
    AUTO(strings) strings paths = {0};
    AUTO(strings) strings ids = {0};
    struct page page = {.sink = {take_event},
                        .reply = reply,
                        .offset = member_number(arguments, "offset", 0),
                        .limit = member_number(arguments, "limit", USUAL_COUNT),
                        .room = bench->reply_limit};
    member_list(arguments, "types", &types);
    member_list(arguments, "paths", &paths);
    member_list(arguments, "pids", &ids);
    struct filter_options conditions = {.types = types,
                                        .paths = paths,
                                        .pids = ids,
                                        .since = member_text(arguments, "since"),
                                        .until = member_text(arguments, "until")};
    AUTO(filter) struct filter *filter = filter_new(&conditions, false, &page.sink);
    AUTO_FREE char *path = filter ? find_bundle(bench, member_text(arguments, "bundle")) : NULL;
    AUTO(input) struct input *input = path ? input_open(&(strings){.at = &path, .count = 1}) : NULL;
    if (!input || input_drain(input, filter_sink(filter)) < 0)
        return -1;
    page_finish(&page);
    add_damage(reply, input);
    return 0;
}

int tool_verify(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    AUTO(strings) strings lines = {0};
    AUTO(judged) struct judged run = {0};
    member_list(arguments, "claims", &lines);
    if (open_bundle(bench, member_text(arguments, "bundle"), &(struct claim_options){.lines = lines}, &run) <
            0 ||
        judged_read(&run, NULL) < 0)
        return -1;
    if (!run.set.list.count)
        return fail("that bundle has no claims of its own; give some");
    /* The count comes first too, so that a reply which is cut cannot look like a pass. */
    verdicts_summary(reply, &judge_model(run.judge)->verdicts);
    buf_char(reply, '\n');
    add_damage(reply, run.input);
    verdicts_text(reply, judge_model(run.judge), false);
    return 0;
}

int tool_diff(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    AUTO(strings) strings ignored = {0};
    AUTO(judged) struct judged before = {0};
    AUTO(judged) struct judged after = {0};
    AUTO(diff) struct diff diff = {0};
    member_list(arguments, "ignore", &ignored);
    if (open_bundle(bench, member_text(arguments, "before"), &(struct claim_options){0}, &before) < 0 ||
        judged_read(&before, NULL) < 0 ||
        open_bundle(bench, member_text(arguments, "after"), &(struct claim_options){0}, &after) < 0 ||
        judged_read(&after, NULL) < 0)
        return -1;
    diff_models(judge_model(before.judge), judge_model(after.judge), &(struct diff_options){ignored, -1},
                &diff);
    add_damage(reply, before.input);
    add_damage(reply, after.input);
    diff_text(reply, &diff, false);
    return 0;
}
