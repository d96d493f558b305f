#include "agent/remedy/journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/text.h"
#include "base/units.h"
#include "sys/proc_stats.h"

#define LISTED 50

static char *usual_path(void)
{
    const char *state = getenv("XDG_STATE_HOME");
    if (state && *state == '/') {
        AUTO_FREE char *given = xprintf("%s/kernelsight/agent.db", state);
        AUTO_FREE char *path = file_resolve(given);
        /* sudo may have passed on the invoker's own. */
        if (!rights_are_split() || file_check_private(path) == 0)
            return TAKE(path);
    }
    if (getuid() == 0)
        return file_resolve("/var/lib/kernelsight/agent.db");
    return xprintf("%s/.local/state/kernelsight/agent.db", getenv("HOME") ?: "");
}

char *journal_usual_path(bool making)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    char *path = usual_path();
    if (!making || file_check_private(path) < 0)
        return path;

    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    file_ensure(path);
    return path;
}

/*
 * The journal says what to write to which kernel file, and whom to signal, so whoever can edit it has the
 * agent's rights. Under sudo the database that was named is the invoker's, and the journal is kept in root's
 * usual one instead. Any other that is not private is refused.
 */
static struct database *trusted(struct database *given)
{
    struct database *journal = given;
    if (rights_are_split() && database_check_private(given) < 0) {
        struct database **companion = database_companion(given);
        AUTO_FREE char *path = *companion ? NULL : journal_usual_path(true);
        if (path && !(*companion = database_open(path, DATABASE_DURABLE)))
            return NULL;
        journal = *companion;
    }
    if (database_check_private(journal) == 0)
        return journal;
    error_prefix("the journal cannot be trusted");
    return NULL;
}

int64_t journal_begin(struct database *journal, const struct action *action, const struct occasion *occasion)
{
    if (!(journal = trusted(journal)))
        return -1;
    json_auto_t *rows = database_query(journal,
                                       "INSERT INTO actions VALUES (NULL, %Q, %Q, %Q, %Q, %u, %Q, 'trying', "
                                       "NULL, %Q, %lld, %d, %llu) RETURNING id",
                                       occasion->incident, occasion->signal, action->name, occasion->culprit,
                                       occasion->pid, show_date(host_now()).text, host_boot_id(),
                                       (long long)(proc_uptime() / (SECOND / 100)), getpid(),
                                       (unsigned long long)thread_started((uint32_t)getpid()));
    return rows ? (int64_t)member_number(json_array_get(rows, 0), "id", 0)
                : fail_in("the undo cannot be journalled");
}

int journal_apply(struct database *journal, int64_t id, const adjustments *list)
{
    if (!(journal = trusted(journal)))
        return -1;
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO(strings) strings statements = {0};
    vec_each(each, list) {
        if (!utf8_valid(bytes_of(each->path)))
            return fail("%s is not UTF-8, and so cannot be journalled", each->path);
        database_compose(&statements, "INSERT INTO adjustments VALUES (%lld, %Q, %u, %u, %llu, %Q, %Q, %Q)",
                         (long long)id, each->knob->name, each->pid, each->tid,
                         (unsigned long long)each->started, each->path, each->old, each->new);
    }
    if (database_commit(journal, &statements) < 0)
        return fail_in("the undo cannot be journalled");
    vec_each(each, list)
        if (adjustment_write(each, each->new) < 0)
            return -1;
    return 0;
}

static int set_state(struct database *journal, int64_t id, const char *state, const char *outcome)
{
    json_auto_t *rows = database_query(
        journal, "UPDATE actions SET state = %Q, outcome = coalesce(%Q, outcome) WHERE id = %lld", state,
        outcome, (long long)id);
    return rows ? 0 : -1;
}

static json_t *find_action(struct database *journal, int64_t id)
{
    json_auto_t *rows = database_query(journal, "SELECT * FROM actions WHERE id = %lld", (long long)id);
    if (rows && !json_array_size(rows))
        error_set(0, "the journal has no action %lld; --list shows those that it has", (long long)id);
    return json_incref(json_array_get(rows, 0));
}

static bool has_trait(const json_t *row, enum trait trait)
{
    const struct action *action = action_find(member_text(row, "action") ?: "");
    return action && action->traits & trait;
}

int journal_settle(struct database *journal, int64_t id, const char *outcome)
{
    if (!(journal = trusted(journal)))
        return -1;
    json_auto_t *row = find_action(journal, id);
    return row ? set_state(journal, id, has_trait(row, TRAIT_FINAL) ? "final" : "kept", outcome) : -1;
}

static int load_adjustments(struct database *journal, int64_t id, adjustments *list)
{
    json_auto_t *rows = database_query(
        journal, "SELECT * FROM adjustments WHERE action = %lld ORDER BY rowid", (long long)id);
    json_each(row, rows) {
        const struct knob *knob = knob_find(member_text(row, "knob") ?: "");
        if (knob)
            vec_push(list, (struct adjustment){.knob = knob,
                                               .pid = (uint32_t)member_number(row, "pid", 0),
                                               .tid = (uint32_t)member_number(row, "tid", 0),
                                               .started = member_number(row, "started", 0),
                                               .path = xstrdup(member_text(row, "path") ?: ""),
                                               .old = xstrdup(member_text(row, "old") ?: ""),
                                               .new = xstrdup(member_text(row, "new") ?: "")});
    }
    return rows ? 0 : -1;
}

struct undoing {
    size_t restored, ended, changed, failed;
    char *failure;
};

static void put_back(const struct adjustment *adjustment, struct undoing *undoing)
{
    AUTO_FREE char *present = adjustment->knob->read(adjustment);
    bool compares = present && !adjustment->knob->lags &&
                    (!adjustment->pid || thread_started(adjustment->tid) == adjustment->started);
    if (compares && !streq(present, adjustment->new)) {
        ++*(streq(present, adjustment->old) ? &undoing->restored : &undoing->changed);
        return;
    }
    int result = adjustment_write(adjustment, adjustment->old);
    ++*(result < 0 ? &undoing->failed : result ? &undoing->restored : &undoing->ended);
    if (result < 0)
        replace_string(&undoing->failure, xstrdup(error_message()));
}

/* The nearest adjustment at or above a process, from which it has its value. */
static const struct adjustment *find_source(const struct map *by_tid, uint32_t pid)
{
    struct thread_report facts;
    for (int depth = 0; depth < 1000 && proc_read_process(pid, false, &facts); depth++, pid = facts.ppid) {
        const struct adjustment *source = map_get(by_tid, KEY(pid));
        if (source && source->started == facts.started / (SECOND / 100))
            return source;
    }
    return NULL;
}

/* Threads and children that began after the action have inherited its value, and are in no journal. */
static void put_back_inherited(const adjustments *list, uint64_t since, struct undoing *undoing)
{
    AUTO(pids) pids all = {0};
    struct map by_tid = {0};
    vec_each(each, list)
        if (each->knob->per_thread)
            map_put(&by_tid, KEY(each->tid))->value = each;
    if (by_tid.entries.count)
        processes_list("/proc", &all);
    vec_each(pid, &all) {
        const struct adjustment *source = find_source(&by_tid, (uint32_t)*pid);
        AUTO(pids) pids threads = {0};
        AUTO_FREE char *directory = xprintf("/proc/%d/task", *pid);
        if (!source)
            continue;
        processes_list(directory, &threads);
        vec_each(tid, &threads) {
            struct adjustment heir = {.knob = source->knob,
                                      .pid = (uint32_t)*pid,
                                      .tid = (uint32_t)*tid,
                                      .started = thread_started((uint32_t)*tid),
                                      .path = source->path,
                                      .old = source->old,
                                      .new = source->new};
            AUTO_FREE char *present = heir.knob->read(&heir);
            if (heir.started >= since && present && streq(present, heir.new))
                put_back(&heir, undoing);
        }
    }
    map_clear(&by_tid, NULL);
}

int journal_undo(struct database *journal, int64_t id, const char *outcome, struct buf *account)
{
    if (!(journal = trusted(journal)))
        return -1;
    WITH_RIGHTS(RIGHTS_ROOT);
    json_auto_t *row = find_action(journal, id);
    AUTO(adjustments) adjustments list = {0};
    struct undoing undoing = {0};
    if (!row || load_adjustments(journal, id, &list) < 0)
        return -1;
    const char *state = member_text(row, "state") ?: "";
    if (has_trait(row, TRAIT_FINAL))
        return set_state(journal, id, "final", outcome) < 0
                   ? -1
                   : fail("%s cannot be undone", member_text(row, "action"));
    if (streq(state, "undone") || !streq(member_text(row, "boot_id") ?: "", host_boot_id())) {
        buf_puts(account, streq(state, "undone") ? "it was undone before"
                                                 : "it was taken before this boot, so nothing is left of it");
        return set_state(journal, id, "undone", NULL);
    }
    vec_each(each, &list)
        put_back(each, &undoing);
    put_back_inherited(&list, member_number(row, "uptime", 0), &undoing);
    AUTO_FREE char *failure = undoing.failure;
    buf_printf(account, "restored %zu earlier value%s", undoing.restored, plural(undoing.restored));
    if (undoing.changed)
        buf_printf(account, "; left %zu that another has changed since", undoing.changed);
    if (undoing.ended)
        buf_printf(account, "; %zu had ended", undoing.ended);
    return failure ? fail("%zu of the earlier values could not be restored: %s", undoing.failed, failure)
                   : set_state(journal, id, "undone", outcome);
}

int journal_recover(struct database *journal, void (*tell)(const char *message))
{
    if (!(journal = trusted(journal)))
        return -1;
    json_auto_t *rows =
        database_query(journal, "SELECT * FROM actions WHERE state IN ('trying', 'kept') ORDER BY id DESC");
    json_each(row, rows) {
        bool trying = streq(member_text(row, "state") ?: "", "trying"),
             this_boot = streq(member_text(row, "boot_id") ?: "", host_boot_id());
        int64_t id = (int64_t)member_number(row, "id", 0);
        AUTO(buf) struct buf text = {0};
        if ((!trying && !has_trait(row, TRAIT_TEMPORARY)) ||
            (this_boot && thread_started((uint32_t)member_number(row, "agent", 0)) ==
                              member_number(row, "agent_started", 0)))
            continue;
        buf_printf(&text, "an agent ended in the middle of action %lld, %s of %s: ", (long long)id,
                   member_text(row, "action") ?: "", member_text(row, "culprit") ?: "");
        if (journal_undo(journal, id, trying ? "unverified" : NULL, &text) < 0)
            buf_puts(&text, error_message());
        tell(buf_text(&text));
    }
    return rows ? 0 : -1;
}

int journal_list(struct database *journal, struct buf *out)
{
    if (!(journal = trusted(journal)))
        return -1;
    json_auto_t *rows =
        database_query(journal,
                       "SELECT printf('%%4d  %%.19sZ  %%-6s  %%-10s  %%s of %%s (pid %%d), for %%s', id, "
                       "taken, state, coalesce(outcome, ''), action, culprit, pid, signal) AS line "
                       "FROM actions WHERE state IN ('trying', 'kept') OR id > (SELECT max(id) FROM actions) "
                       "- %d ORDER BY id",
                       LISTED);
    json_each(row, rows) {
        text_escape(out, bytes_of(member_text(row, "line") ?: ""));
        buf_char(out, '\n');
    }
    return rows ? 0 : -1;
}

int journal_precedent(struct database *journal, const struct action *action, const struct occasion *occasion,
                      int64_t rate_since, int64_t cooldown_since, struct precedent *precedent)
{
    if (!(journal = trusted(journal)))
        return -1;
    json_auto_t *rows = database_query(
        journal,
        "SELECT total(alike AND outcome IN ('helped', 'useless', 'worse')) AS tried, total(alike AND outcome "
        "= 'helped') AS helped,"
        " total(taken > %Q) AS recent, total(taken > %Q AND culprit = %Q AND incident != %Q) AS cooling "
        "FROM (SELECT *, action = %Q AND signal = %Q AND culprit = %Q AS alike FROM actions)",
        show_date(rate_since).text, show_date(cooldown_since).text, occasion->culprit, occasion->incident,
        action->name, occasion->signal, occasion->culprit);
    const json_t *row = json_array_get(rows, 0);
    *precedent = (struct precedent){.tried = member_number(row, "tried", 0),
                                    .helped = member_number(row, "helped", 0),
                                    .recent = member_number(row, "recent", 0),
                                    .cooling = member_number(row, "cooling", 0)};
    return rows ? 0 : -1;
}
