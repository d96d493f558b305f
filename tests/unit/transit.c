/*
 * transit [ROUNDS]: gives random events to two models. One moves each file at each rename, and the other
 * begins a transit whenever it can. They must give the same verdicts, and have the same nodes.
 */
#include "check.h"

#include <errno.h>

#include "base/path.h"
#include "base/units.h"
#include "judge/claims/decide.h"
#include "judge/claims/paths.h"
#include "judge/model/transit.h"

#define ROUNDS 1000
#define LONGEST_RUN 120
#define CLAIMS_AT_ONCE 4

struct models {
    struct sink sink;
    struct model *eager, *lazy;
    int64_t time;
    char *top;      /* where the directory is that keeps moving */
    unsigned names; /* how many numbered names it has had */
    uint64_t inodes;
    unsigned calm; /* the odds against an event that may end a transit */
};

#define PICK(...) pick((const char *const[]){__VA_ARGS__}, LENGTH(((const char *const[]){__VA_ARGS__})))

static const char *pick(const char *const *words, size_t count)
{
    return words[draw(count)];
}

static int observe_in_both(struct sink *sink, const struct event *event)
{
    const struct models *models = CONTAINER_OF(sink, struct models, sink);

    model_observe(models->eager, event);
    model_observe(models->lazy, event);
    return 0;
}

static void emit(struct models *models, struct event event)
{
    models->time += MILLISECOND;
    event.time = models->time;
    event.pid = 1;
    sink_emit(&models->sink, &event);
}

static char *random_top(const struct models *models)
{
    if (draw(3))
        return xstrdup(models->top);
    return draw(4) ? xprintf("/w/p/d%u", (unsigned)draw(models->names + 1))
                   : xstrdup(PICK("/w/p", "/w/q", "/w/q/d0"));
}

static char *random_path(const struct models *models)
{
    AUTO_FREE char *top = random_top(models);
    return xprintf("%s%s/%s", top, PICK("", "/s", "/s/t", "/u"), PICK("a.c", "b.c", "c.h", "e", "new", "s"));
}

static void open_file(struct models *models, const char *path, bool created, uint64_t inode)
{
    emit(models, (struct event){.type = EVENT_OPEN,
                                .open = {.path = path,
                                         .kind = "file",
                                         .device = 1,
                                         .inode = inode,
                                         .handle = inode,
                                         .links = draw(20) ? 1 : 2,
                                         .reading = !created,
                                         .created = created}});
}

static void rename_path(struct models *models, const char *from, const char *to, bool exchanged)
{
    emit(models,
         (struct event){.type = EVENT_RENAME,
                        .rename = {.path = from, .to = to, .exchanged = exchanged, .fresh = draw(4)}});
}

static void move_directory(struct models *models)
{
    char *to =
        draw(models->calm) && models->calm % 2 ? xprintf("/w/p/d%u", ++models->names) : random_top(models);

    if (!draw(models->calm))
        replace_string(&to, xprintf("/w/%s/d%u", PICK("p", "q"), ++models->names));
    rename_path(models, models->top, to, false);
    replace_string(&models->top, to);
}

/* The events need not be ones that a kernel could give. */
static void disturb(struct models *models)
{
    AUTO_FREE char *path = draw(2) ? random_path(models) : random_top(models);
    AUTO_FREE char *other = draw(2) ? random_path(models) : random_top(models);

    if (!draw(4))
        emit(models, (struct event){.type = EVENT_SYNC, .sync = {.call = "sync"}});
    else
        rename_path(models, path, other, !draw(4));
}

static void use_file(struct models *models)
{
    AUTO_FREE char *path = random_path(models);
    AUTO_FREE char *other = random_path(models);
    uint64_t inode = 1 + draw(models->inodes);

    switch (draw(9)) {
    case 0:
        open_file(models, path, true, ++models->inodes);
        break;
    case 1:
        open_file(models, path, false, draw(2) ? inode : 0);
        break;
    case 2:
        emit(models, (struct event){.type = EVENT_WRITE,
                                    .write = {.path = path,
                                              .bytes = 1,
                                              .kind = "file",
                                              .device = 1,
                                              .inode = inode,
                                              .handle = draw(2) ? inode : 0}});
        break;
    case 3:
        emit(models, (struct event){.type = EVENT_UNLINK, .unlink = {.path = path}});
        break;
    case 4:
        emit(models, (struct event){.type = EVENT_OPEN, .open = {.path = path, .error = ENOENT}});
        break;
    case 5:
        emit(models, (struct event){.type = EVENT_LINK, .link = {.path = path, .to = other}});
        break;
    case 6:
        emit(models, (struct event){.type = EVENT_SYNC, .sync = {.path = path}});
        break;
    case 7:
        rename_path(models, path, other, false);
        break;
    default:
        emit(models,
             (struct event){.type = EVENT_EXEC, .exec = {.path = path, .argv = {"cc", sizeof("cc")}}});
        emit(models, (struct event){.type = EVENT_EXIT});
        break;
    }
}

static void begin_run(struct models *models)
{
    static const char covers[] = "reads\0changes\0commands";
    static const char *const directories[] = {"", "/s", "/s/t", "/u"}, *const files[] = {"a.c", "b.c", "c.h",
                                                                                         "e"};

    emit(models, (struct event){.type = EVENT_COLLECTOR, .collector = {.covers = {covers, sizeof(covers)}}});
    emit(models, (struct event){.type = EVENT_RUN, .run = {.directory = "/w"}});
    for (size_t i = 0; i < LENGTH(directories); i++) {
        AUTO_FREE char *directory = xprintf("%s%s", models->top, directories[i]);

        if (draw(2))
            emit(models, (struct event){.type = EVENT_MKDIR, .mkdir = {.path = directory}});
        for (size_t j = 0; j < LENGTH(files); j++) {
            AUTO_FREE char *path = xprintf("%s/%s", directory, files[j]);
            open_file(models, path, draw(2), ++models->inodes);
        }
    }
}

static char *random_glob(const struct models *models)
{
    AUTO_FREE char *named = xprintf("p/d%u", (unsigned)draw(models->names + 1));
    return xprintf("%s/%s",
                   PICK(named, named, "**", "p/*", "p/d*", "p/d?", "p/d1*", "p/*[2468]", "q/*", "**/d3", "x"),
                   PICK("**", "**", "*.c", "**/*.c", "s/**", "s/t/e", "a.c", "**/new"));
}

/* Which of several paths a reason names depends on the order of the nodes, so only its count is compared. */
static const char *count_in(struct finding *finding)
{
    const char *reason = buf_text(&finding->reason);
    return finding->result == RESULT_PASS && !strchr(reason, '/') ? reason : strstr(reason, "; in all") ?: "";
}

/* What any claim may ask about the paths that its globs match. */
struct matches {
    uint64_t count;
    int64_t first_change, last_change;
};

static struct matches find_matches(const struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct matches matches = {.first_change = INT64_MAX};

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (!node->change || !globs_match(&set, node->name.path))
            continue;
        matches.count += path_node_count(node);
        matches.first_change = MIN(matches.first_change, node->change->time);
        matches.last_change = MAX(matches.last_change, node->edited_at);
    }
    return matches;
}

static void compare_verdicts(struct models *models)
{
    AUTO(claims) claims list = {0};
    AUTO(finding) struct finding eager = {.model = models->eager, .anchor = anchor_of(models->eager)};
    AUTO(finding) struct finding lazy = {.model = models->lazy, .anchor = anchor_of(models->lazy)};
    AUTO_FREE char *glob = random_glob(models);
    AUTO_FREE char *other = random_glob(models);
    AUTO_FREE char *text = xprintf("%s %s %s%s",
                                   PICK("untouched", "writes-only", "changes-only", "changes-only **",
                                        "writes-only **", "never-reads", "wrote", "durable", "ran cc after"),
                                   glob, PICK("", "!"), other);

    CHECK(claims_parse(text, "test", &(strings){0}, &list) == 0);
    decide_claim(&eager, list.at[0]);
    decide_claim(&lazy, list.at[0]);
    if (eager.result != lazy.result || !streq(count_in(&eager), count_in(&lazy))) {
        fprintf(stderr, "%s\neager: %s\nlazy:  %s\n", text, buf_text(&eager.reason), buf_text(&lazy.reason));
        exit(1);
    }

    struct matches expected = find_matches(&eager, list.at[0]), found = find_matches(&lazy, list.at[0]);
    CHECK(expected.count == found.count);
    CHECK(expected.first_change == found.first_change && expected.last_change == found.last_change);
}

static int64_t time_of(const struct event *event)
{
    return event ? event->time : 0;
}

/* Both models make their file nodes in the same order. */
static size_t number_of(const struct model *model, const struct file_node *file)
{
    for (size_t i = 0; i < model->files.all.count; i++)
        if (model->files.all.at[i] == file)
            return i + 1;
    return 0;
}

static bool moved_unknown_files(const struct path_node *node)
{
    return path_node_extra(node)->moved_unlisted && !node->extra->moved_unlisted->not_directory;
}

static void compare_node(const struct models *models, const struct path_node *a, const struct path_node *b)
{
    CHECK(number_of(models->eager, a->file) == number_of(models->lazy, b->file));
    CHECK(number_of(models->eager, a->original) == number_of(models->lazy, b->original));
    CHECK(a->at_start == b->at_start && a->now == b->now && a->ever_existed == b->ever_existed);
    CHECK(a->tree_moved == b->tree_moved && moved_unknown_files(a) == moved_unknown_files(b));
    CHECK(time_of(a->change) == time_of(b->change) && time_of(a->removal) == time_of(b->removal));
    CHECK(a->edited_at == b->edited_at && a->named_at == b->named_at);
    CHECK(time_of(a->read_by_any_name) == time_of(b->read_by_any_name));
    CHECK(a->maybe_read_unseen == b->maybe_read_unseen && a->got_read_file == b->got_read_file);
    CHECK(path_node_extra(a)->moved_at == path_node_extra(b)->moved_at);
    CHECK(path_node_extra(a)->synced_when_moved == path_node_extra(b)->synced_when_moved);
}

/* Returns how many paths had no node of their own. */
static uint64_t compare_nodes(const struct models *models)
{
    size_t paths = models->eager->files.paths.nodes.entries.count;
    uint64_t counted = 0, implied = 0;

    path_node_each(node, &models->lazy->files) {
        counted += path_node_count(node);
        implied += path_node_count(node) - 1;
    }
    CHECK(counted == paths);

    path_node_each(node, &models->eager->files) {
        const struct path_node *same = files_find(&models->lazy->files, node->name.path);
        CHECK(same);
        compare_node(models, node, same);
    }
    CHECK(models->lazy->files.paths.nodes.entries.count == paths);
    return implied;
}

static uint64_t check_round(void)
{
    struct models models = {.sink = {observe_in_both},
                            .eager = model_new(),
                            .lazy = model_new(),
                            .top = xstrdup("/w/p/d0"),
                            .calm = 2 + (unsigned)draw(60)};
    uint64_t quiet = 1 + draw(8);
    models.eager->files.omits_reads = models.lazy->files.omits_reads = draw(2);

    models.eager->files.eager_credit = INT64_MAX / 2;
    models.lazy->files.eager_credit = INT64_MIN / 2;
    models.eager->in_progress = true;
    models.lazy->in_progress = true;
    begin_run(&models);

    for (uint64_t step = draw(LONGEST_RUN); step > 0; step--) {
        move_directory(&models);
        if (!draw(quiet))
            use_file(&models);
        if (!draw(models.calm))
            disturb(&models);
        if (!draw(models.calm))
            compare_verdicts(&models);
    }
    for (int i = 0; i < CLAIMS_AT_ONCE; i++)
        compare_verdicts(&models);

    uint64_t implied = compare_nodes(&models);
    CHECK(!models.eager->files.transits.count);
    model_free(models.eager);
    model_free(models.lazy);
    free(models.top);
    return implied;
}

int main(int argc, char **argv)
{
    int64_t rounds = ROUNDS;
    uint64_t implied = 0;

    CHECK(argc < 2 || parse_number(argv[1], &rounds) == 0);
    for (int64_t round = 0; round < rounds; round++)
        implied += check_round();

    /* Otherwise the rounds have compared one way of working with itself. */
    CHECK(implied > (uint64_t)rounds);
    return 0;
}
