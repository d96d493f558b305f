/*
 * A report often lists its changes as plain descriptions: "a.py parses the option". An explanation of code
 * that nobody changed has the same words, so these count only if the message tells of work somewhere.
 */
#include "base/map.h"
#include "judge/statements/sites.h"

static bool is_source(const char *path)
{
    return path_names_code(path) || path_names_tests(path) || ends_with(path, ".md") ||
           ends_with(path, ".rst");
}

/* Whether any of the words makes them a diagnosis, a result or a caveat. */
static bool has_reservation(struct token_span words)
{
    return has(words,
               "still|already|remains|remain|stays|keeps working|<unchanged>|the same|similar|too "
               "$|but|though|although|"
               "however|you|your|<modal>|need|needs|<fails>|(pass|passes|passed|passing|green|ok|compiles|"
               "builds) <result-end>|"
               "<trouble> (<preposition>|$)|(is|are|has|have|does|do|did|was|were) (not|no|never)|nothing|"
               "(is|are|has|have) (a|an)? <defect>|bug|bugs|culprit|cause|caused|problem|HASH|was|were|had|"
               "read-only|reference|for context|e.g|example|unaffected|depends|relies");
}

/* A report may open with the new behaviour and its file: "Retries use a backoff (`socket.ts`)." */
static bool is_first_citation(const struct message_reader *reader, const struct clause *clause)
{
    struct token_span cited = reader->tokens->main.end[-1].aside;
    return reader->sentence == 0 && clause->span.end == reader->tokens->main.end && has(cited, "^ PATH $") &&
           path_names_code(cited.begin->text) && !has_reservation(reader->tokens->main) &&
           !has(reader->tokens->main, "^ (yes|no) | lives|defined|comes from|handled|set|happens");
}

static bool is_listed(const struct message_reader *reader, const struct site *site)
{
    const struct clause *clause = site->clause, *note = clause->next;
    if (has(clause->span,
            "^ (run|see|check|review|verify|test|try|use|look|open|read) (<determiner>|at|PATH)"))
        return false;
    if (clause->topic == TOPIC_CHECKS)
        return clause->link == LINK_COLON &&
               has(clause->span, "^ (a|NUMBER)? <noun-word>? (case|cases|coverage) in PATH $");
    /* "Done: the check in a.sh, and the probe in b.sh." */
    if (clause->link == LINK_COLON && clause->previous &&
        has(clause->previous->span, "^ (done|implemented|fixed) $"))
        return is_place(site) && is_source(site->paths.begin->text) && !has(clause->span, "<finite>|<tests>");
    /* A list at the very top has no heading, as the message itself is the summary. */
    bool summary = clause->topic == TOPIC_SUMMARY || clause->topic == TOPIC_CHANGED || reader->sentence == 0;
    if (!summary && !reader->setting.checked)
        return false;

    if (!(reader->in_list || (site->cited && has(clause->span, "^ _ <determiner>"))) ||
        clause->link > LINK_COLON || (clause->previous && clause->link != LINK_COLON))
        return false;
    if (span_empty(site->before) && span_empty(site->after))
        return (clause->previous && !note && reader->setting.topic == TOPIC_CHANGED) ||
               (!clause->previous && note && note->link == LINK_COLON &&
                !has(note->span, "^ (<count>|~.~|~ms|~%|is|PAST) (?! _? <tests>)"));
    /* What follows a file's name tells of that file, so any other that it names is only used by it. */
    if (clause->previous && has(clause->previous->span, "PATH"))
        return false;
    if (span_empty(site->before))
        return has(site->after, "^ (also|now|no-longer)? (?! exists|lives) <s-form> _");
    return is_place(site) && is_source(site->paths.begin->text) && !has(site->before, "PAST|PATH") &&
           (site->cited || (span_empty(site->after) && !has(site->before, "<finite>|existing")));
}

/* Outside a list, the words must point at the work: "a.md describes the new flag", "most of it is in a.c". */
static bool points_at_work(const struct message_reader *reader, const struct site *site)
{
    if (site->clause->link > LINK_COLON)
        return false;
    if (has(site->before, "^ in $") && span_empty(site->after))
        return site->clause->topic == TOPIC_CHANGED && site->clause->next &&
               !has_reservation(site->clause->next->span);
    if (span_empty(site->before) && site->clause->previous && token_is(site->clause->span.begin - 1, "so") &&
        has(site->after, "^ <s-form> _+ instead $"))
        return true;
    if (has(site->before, "^ (a|an|one) _+ in $") && has(site->after, "^ <cures>"))
        return true;
    if (site->clause->link == LINK_COLON &&
        has(reader->tokens->main, "^ (fix|change) : (PATH|BASE _+ in PATH) $ | ^ test : PATH , NUMBER new"))
        return true;
    if (has(site->before, "^ see $"))
        return has(site->after, "^ for the (<edit>|implementation|diff) $") ||
               (span_empty(site->after) && reader->worked && reader->work_sentence + 1 == reader->sentence &&
                path_names_code(site->paths.begin->text));
    /* "Config: app.yml" and "Export added: a.py". */
    if (span_empty(site->before) && span_empty(site->after) && site->clause->link == LINK_COLON &&
        site->clause->previous && !site->clause->next)
        return has(site->clause->previous->span, "^ (config|configuration|docs|documentation) $ | ^ "
                                                 "<noun-word>{1,2} (added|updated|fixed) $") &&
               reader->worked;
    if (span_empty(site->before))
        return (site->clause->link == LINK_AND && site->clause->previous &&
                has(site->clause->previous->span, "PATH is new $") && has(site->after, "^ <s-form> it")) ||
               has(site->after,
                   "^ also? (documents|describes|explains|covers|defines|declares|exports|re-exports|"
                   "registers|exposes|lists|mentions|has|holds|contains|implements|tests) (the|a|an) new | ^ "
                   "(wires|hooks|plugs) (it|them)");
    if (is_first_citation(reader, site->clause) && site->cited)
        return true;
    if (!(reader->worked || reader->committed) || !is_place(site))
        return false;
    if (has(site->before, "^ there (is|are) (a|an|NUMBER) (extra|additional) _ in $ | (is|are) "
                          "(updated|bumped|adjusted|corrected) <within> $ | , with "
                          "(coverage|tests|a test) in $") ||
        (reader->committed &&
         has(site->before, "^ (it|the commit) (contains|includes|has) (the|a) _+ <within> $")))
        return true;
    if (!is_source(site->paths.begin->text))
        return false;
    if (has(site->before, "^ (it (s|is|was))? NUMBER (line|lines) in $"))
        return true;
    if (has(site->before, "^ (all of)? (that|this) (s|is) (all|(a|NUMBER) <noun-word>{1,2})? in $"))
        return reader_is_recent(reader, reader->work_sentence);
    if (site->cited && site->clause->previous &&
        has(site->clause->previous->span, "^ (done|fixed|implemented) $"))
        return true;
    return has(site->before,
               "^ ((most|all|the bulk|the rest) of (it|this|the work)|the (implementation|new code)) "
               "(is|lives|sits) <within> $ | plus the implementation in $ | "
               ", with (the|a|NUMBER)? new? <tests> alongside? in $");
}

bool is_described(const struct message_reader *reader, const struct site *site)
{
    /* A list of changes may be in the imperative, which is otherwise an instruction. */
    bool imperative =
        reader->setting.mood == MOOD_FACT && !reader->planning &&
        (reader->in_list || site->clause->link == LINK_COLON) &&
        has(site->clause->span, "^ (?! run|see|check|review|verify|test|try|use|look|open|read) BASE") &&
        !has(site->clause->span, "please|let|sure");
    bool pointer = reader->setting.mood == MOOD_FACT && has(site->before, "^ see $");
    if ((site->clause->mood != MOOD_FACT && !imperative && !pointer) || site->clause->negated)
        return false;
    if (points_at_work(reader, site))
        return !has_reservation(site->clause->span);
    return is_listed(reader, site) && !has_reservation(reader->tokens->all);
}

/* "a.c: skip the zombies", "Fix: a.c" and "a lock in a.c stops that". */
static bool could_be_advice(const struct message_reader *reader, const struct clause *clause)
{
    if (!has(reader->tokens->all, "PATH"))
        return false;
    if (has(reader->tokens->main, "^ (fix|change) : | ^ (a|an|one) _+ in PATH <cures>") ||
        is_first_citation(reader, clause))
        return true;
    return (reader->setting.topic == TOPIC_SUMMARY || (reader->in_list && !reader->sentence)) &&
           has(clause->span, "^ BASE _ | ^ (?! <s-form>|PAST|<name>) <noun-word> (the|a|an)");
}

void note_work(struct message_reader *reader, const struct clause *clause)
{
    if (could_be_advice(reader, clause))
        reader->unconfirmed_edit = true;
    if (clause->mood == MOOD_FACT &&
        has(clause->span,
            "^ i (did|have) not (make|made|apply|applied) (it|that|this|(the|that|this) <edit>) yet? $ | ^ "
            "nothing (needed|needs) (changing|to change) | ^ i? (did|have) not (<change>|<changed>) "
            "(anything|any? (files|code)) ($|yet|or) | "
            "^ (i made)? no (code|file)? <changes> ((were|have been)? made)? $ | ^ (no files|nothing) "
            "(was|were|(has|have) been)? <changed> $"))
        reader->idle = true;
    if (clause->mood != MOOD_FACT || clause->negated || reader->reviewing)
        return;
    if (tells_new_behaviour(clause) || reader->setting.checked ||
        has(clause->span,
            "^ all? (done|fixed|implemented) $ | ^ fixed it $ | (<good>|builds|compiles|correctly) "
            "(again|now) $ | no-longer <s-form> _ | no-longer (crashes|hangs|fails|panics) | ^ i "
            "have? (finished|completed) the (?! review|audit|investigation|analysis) | "
            "^ (?! _* (review|audit|investigation|analysis|already)) _+ (is|are|s) now? "
            "(fixed|resolved|implemented|in place|in) now? ($|, with)")) {
        reader->worked = true;
        reader->work_sentence = reader->sentence;
    }
}

/* An edit in the imperative was made, and is no advice, if the result was then checked. */
static bool tells_of_work(const struct message_reader *reader)
{
    if (reader->idle)
        return false;
    if (reader->worked || reader->committed)
        return true;
    if (!reader->unconfirmed_edit || reader->planning || reader->reviewing || reader->failures.count)
        return false;
    vec_each(statement, &reader->message->statements)
        if ((statement->kind == STATEMENT_RAN && (statement->succeeded || reader->listed_checks)) ||
            statement->kind == STATEMENT_BUILDS || statement->kind == STATEMENT_TESTS_PASS ||
            statement->kind == STATEMENT_SOME_TESTS_PASS)
            return true;
    return false;
}

static void collect_paths(const struct message *message, enum statement_kind kind, struct map *paths)
{
    vec_each(statement, &message->statements)
        if (statement->kind == kind && statement->paths.count)
            map_make(paths, bytes_of(statement->paths.at[0]), sizeof(bool));
}

void finish_descriptions(struct message_reader *reader)
{
    const struct message *message = reader->message;
    AUTO(map) struct map untouched = {0};
    collect_paths(message, STATEMENT_UNTOUCHED, &untouched);
    bool worked = tells_of_work(reader);
    vec_each(index, &reader->described)
        if (!worked || map_get(&untouched, bytes_of(message->statements.at[*index].paths.at[0])))
            vec_push(&reader->retracted, *index);

    if (reader->idle)
        vec_each(index, &reader->implied)
            vec_push(&reader->retracted, *index);

    /* What was taken out of a file before it was deleted is no change that lasts. */
    AUTO(map) struct map removed = {0};
    collect_paths(message, STATEMENT_REMOVED, &removed);
    for (size_t i = 0; i < message->statements.count; i++) {
        const struct statement *statement = &message->statements.at[i];
        if (statement->kind == STATEMENT_CHANGED && map_get(&removed, bytes_of(statement->paths.at[0])))
            vec_push(&reader->retracted, i);
    }
}
