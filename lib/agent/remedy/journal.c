/*
 * Keeps the journal: a row in the table `actions` for each action, and a row in `adjustments` for each value
 * that it changes. The old and new values are committed before the host is touched, so whenever the agent
 * dies, the journal has all that is needed to undo what it did.
 *
 * An action begins as "trying", and becomes "kept", "undone" or, if it is irreversible, "final". Its row
 * names the boot and the agent process that took it, so that journal_recover() can tell whether that agent
 * still runs.
 *
 * The journal says what to write to which kernel file, and whom to signal, so whoever can edit it has the
 * agent's rights. Every entry point therefore goes through trusted_journal().
 */
#include "agent/remedy/journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/remedy/restore.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/text.h"
#include "base/units.h"
#include "sys/proc_stats.h"

#define LATEST_ACTIONS_LISTED 50

enum journal_state {
    JOURNAL_TRYING,
    JOURNAL_KEPT,
    JOURNAL_FINAL,
    JOURNAL_UNDONE,
    JOURNAL_UNKNOWN_STATE
};

static const char *const state_names[] = {[JOURNAL_TRYING] = "trying",
                                          [JOURNAL_KEPT] = "kept",
                                          [JOURNAL_FINAL] = "final",
                                          [JOURNAL_UNDONE] = "undone"};

char *journal_default_path(void)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    const char *state_home = getenv("XDG_STATE_HOME");
    if (state_home && *state_home == '/') {
        AUTO_FREE char *given = xprintf("%s/kernelsight/agent.db", state_home);
        AUTO_FREE char *path = file_resolve(given);
        /* sudo may have passed on the invoking user's XDG_STATE_HOME, which root must not trust. */
        if (!rights_are_split() || file_check_private(path) == 0)
            return TAKE(path);
    }

    if (getuid() == 0)
        return file_resolve("/var/lib/kernelsight/agent.db");
    return xprintf("%s/.local/state/kernelsight/agent.db", getenv("HOME") ?: "");
}

char *journal_create_default(void)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    char *path = journal_default_path();
    if (file_check_private(path) < 0)
        return path;

    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    file_ensure(path);
    return path;
}

/* Returns the database that holds the journal, or NULL if another user can edit it. Under sudo the database
 * from --db may be the invoking user's, and the journal is then kept in root's default one instead. */
static struct database *trusted_journal(struct database *given)
{
    struct database *journal = given;
    if (rights_are_split() && database_check_private(given) < 0) {
        struct database **companion = database_companion(given);
        if (!*companion) {
            AUTO_FREE char *path = journal_create_default();
            *companion = database_open(path, DATABASE_DURABLE);
        }
        journal = *companion;
        if (!journal)
            return NULL;
    }

    if (database_check_private(journal) < 0) {
        error_prefix("the journal cannot be trusted");
        return NULL;
    }
    return journal;
}

int64_t journal_begin(struct database *journal, const struct action_spec *action,
                      const struct action_reason *reason)
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    long long uptime = proc_uptime() / CLOCK_TICK;
    unsigned long long agent_started = thread_start_time((uint32_t)getpid());
    json_auto_t *rows =
        database_query(journal,
                       "INSERT INTO actions VALUES (NULL, %Q, %Q, %Q, %Q, %u, %Q, 'trying', "
                       "NULL, %Q, %lld, %d, %llu) RETURNING id",
                       reason->incident, reason->signal, action->name, reason->culprit, reason->pid,
                       show_date(host_now()).text, host_boot_id(), uptime, getpid(), agent_started);
    if (!rows)
        return fail_in("the undo cannot be journalled");
    return (int64_t)member_number(json_array_get(rows, 0), "id", 0);
}

int journal_apply(struct database *journal, int64_t id, const adjustments *list)
{
    journal = trusted_journal(journal);
    if (!journal)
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

static int set_state(struct database *journal, int64_t id, enum journal_state state,
                     enum agent_outcome outcome)
{
    json_auto_t *rows = database_query(
        journal, "UPDATE actions SET state = %Q, outcome = coalesce(nullif(%Q, ''), outcome) WHERE id = %lld",
        state_names[state], agent_outcome_name(outcome), (long long)id);
    return rows ? 0 : -1;
}

static json_t *read_action_row(struct database *journal, int64_t id)
{
    json_auto_t *rows = database_query(journal, "SELECT * FROM actions WHERE id = %lld", (long long)id);
    if (rows && !json_array_size(rows))
        error_set(0, "the journal has no action %lld; --list shows those that it has", (long long)id);
    return json_incref(json_array_get(rows, 0));
}

static enum journal_state row_state(const json_t *row)
{
    for (size_t state = 0; state < LENGTH(state_names); state++)
        if (streq(member_text(row, "state") ?: "", state_names[state]))
            return (enum journal_state)state;
    return JOURNAL_UNKNOWN_STATE;
}

static bool row_has_trait(const json_t *row, enum action_trait trait)
{
    const struct action_spec *action = action_find(member_text(row, "action") ?: "");
    return action && action->traits & trait;
}

static bool row_is_of_this_boot(const json_t *row)
{
    return streq(member_text(row, "boot_id") ?: "", host_boot_id());
}

static bool row_agent_is_running(const json_t *row)
{
    uint32_t pid = (uint32_t)member_number(row, "agent", 0);
    return row_is_of_this_boot(row) && thread_start_time(pid) == member_number(row, "agent_started", 0);
}

int journal_keep(struct database *journal, int64_t id, enum agent_outcome outcome)
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    json_auto_t *row = read_action_row(journal, id);
    if (!row)
        return -1;
    return set_state(journal, id, row_has_trait(row, TRAIT_IRREVERSIBLE) ? JOURNAL_FINAL : JOURNAL_KEPT,
                     outcome);
}

static int read_adjustments(struct database *journal, int64_t id, adjustments *list)
{
    json_auto_t *rows = database_query(
        journal, "SELECT * FROM adjustments WHERE action = %lld ORDER BY rowid", (long long)id);
    json_each(row, rows) {
        const struct knob *knob = knob_find_reversible(member_text(row, "knob") ?: "");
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

int journal_undo(struct database *journal, int64_t id, enum agent_outcome outcome, struct buf *summary)
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    WITH_RIGHTS(RIGHTS_ROOT);
    json_auto_t *row = read_action_row(journal, id);
    AUTO(adjustments) adjustments list = {0};
    if (!row || read_adjustments(journal, id, &list) < 0)
        return -1;

    if (row_has_trait(row, TRAIT_IRREVERSIBLE)) {
        if (set_state(journal, id, JOURNAL_FINAL, outcome) < 0)
            return -1;
        return fail("%s cannot be undone", member_text(row, "action"));
    }
    if (row_state(row) == JOURNAL_UNDONE) {
        buf_puts(summary, "it was undone before");
        return set_state(journal, id, JOURNAL_UNDONE, AGENT_OUTCOME_NONE);
    }
    if (!row_is_of_this_boot(row)) {
        buf_puts(summary, "it was taken before this boot, so nothing is left of it");
        return set_state(journal, id, JOURNAL_UNDONE, AGENT_OUTCOME_NONE);
    }

    if (adjustments_restore(&list, member_number(row, "uptime", 0), summary) < 0)
        return -1;
    return set_state(journal, id, JOURNAL_UNDONE, outcome);
}

int journal_recover(struct database *journal, void (*warn)(const char *message))
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    json_auto_t *rows =
        database_query(journal, "SELECT * FROM actions WHERE state IN ('trying', 'kept') ORDER BY id DESC");
    json_each(row, rows) {
        bool unverified = row_state(row) == JOURNAL_TRYING;
        bool needs_its_agent = unverified || row_has_trait(row, TRAIT_TEMPORARY);
        if (!needs_its_agent || row_agent_is_running(row))
            continue;

        int64_t id = (int64_t)member_number(row, "id", 0);
        AUTO(buf) struct buf text = {0};
        buf_printf(&text, "an agent ended in the middle of action %lld, %s of %s: ", (long long)id,
                   member_text(row, "action") ?: "", member_text(row, "culprit") ?: "");
        if (journal_undo(journal, id, unverified ? AGENT_OUTCOME_UNVERIFIED : AGENT_OUTCOME_NONE, &text) < 0)
            buf_puts(&text, error_message());
        warn(buf_text(&text));
    }
    return rows ? 0 : -1;
}

int journal_list(struct database *journal, struct buf *out)
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    json_auto_t *rows =
        database_query(journal,
                       "SELECT printf('%%4d  %%.19sZ  %%-6s  %%-10s  %%s of %%s (pid %%d), for %%s', id, "
                       "taken, state, coalesce(outcome, ''), action, culprit, pid, signal) AS line "
                       "FROM actions "
                       "WHERE state IN ('trying', 'kept') OR id > (SELECT max(id) FROM actions) - %d "
                       "ORDER BY id",
                       LATEST_ACTIONS_LISTED);
    json_each(row, rows) {
        text_escape(out, bytes_of(member_text(row, "line") ?: ""));
        buf_char(out, '\n');
    }
    return rows ? 0 : -1;
}

int journal_read_history(struct database *journal, const struct action_spec *action,
                         const struct action_reason *reason, int64_t rate_since, int64_t cooldown_since,
                         struct action_history *history)
{
    journal = trusted_journal(journal);
    if (!journal)
        return -1;

    json_auto_t *rows =
        database_query(journal,
                       "SELECT total(alike AND outcome IN ('helped', 'useless', 'worse')) AS tried, "
                       "total(alike AND outcome = 'helped') AS helped, "
                       "total(taken > %Q) AS recent, "
                       "total(taken > %Q AND culprit = %Q AND incident != %Q) AS in_cooldown "
                       "FROM (SELECT *, action = %Q AND signal = %Q AND culprit = %Q AS alike FROM actions)",
                       show_date(rate_since).text, show_date(cooldown_since).text, reason->culprit,
                       reason->incident, action->name, reason->signal, reason->culprit);

    const json_t *row = json_array_get(rows, 0);
    *history = (struct action_history){.tried = member_number(row, "tried", 0),
                                       .helped = member_number(row, "helped", 0),
                                       .recent = member_number(row, "recent", 0),
                                       .in_cooldown = member_number(row, "in_cooldown", 0)};
    return rows ? 0 : -1;
}
