/* Whether the message tells of work at all. What it only implies or describes stands or falls with that. */
#include "base/map.h"
#include "judge/statements/sites.h"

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

static bool denies_work(struct token_span words)
{
    return has(words,
               "^ i (did|have) not (make|made|apply|applied) (it|that|this|(the|that|this) <edit>) yet? "
               "$ | ^ nothing (needed|needs) (changing|to change) | "
               "^ i? (did|have) not (<change>|<changed>) (anything|any? (files|code)) ($|yet|or) | "
               "^ (i made)? no (code|file)? <changes> ((were|have been)? made)? $ | "
               "^ (no files|nothing) (was|were|(has|have) been)? <changed> $");
}

static bool says_work_is_done(struct token_span words)
{
    return has(words, "^ all? (done|fixed|implemented) $ | ^ fixed it $ | "
                      "(builds|compiles|correctly) (again|now) $ | "
                      "no-longer (<s-form> _|crashes|hangs|fails|panics) | "
                      "^ i have? (finished|completed) the _{0,2} "
                      "(port|migration|feature|implementation|upgrade|<edit>) | "
                      "^ (?! _* (review|audit|investigation|analysis|already)) _+ (is|are|s) now? "
                      "(fixed|resolved|implemented|in place|in) now? ($|, with)");
}

void note_work(struct message_reader *reader, const struct clause *clause)
{
    reader->unconfirmed_edit |= could_be_advice(reader, clause);
    if (clause->mood != MOOD_FACT)
        return;
    reader->idle |= denies_work(clause->span);
    if (clause->negated || reader->reviewing)
        return;
    if (tells_new_behaviour(clause) || reader->setting.checked || says_work_is_done(clause->span)) {
        reader->worked = true;
        reader->work_sentence = reader->sentence;
    }
}

static bool is_check(const struct message_reader *reader, const struct statement *statement)
{
    if (statement->kind == STATEMENT_RAN)
        return statement->succeeded || reader->listed_checks;
    return statement->kind == STATEMENT_BUILDS || statement->kind == STATEMENT_TESTS_PASS ||
           statement->kind == STATEMENT_SOME_TESTS_PASS;
}

static bool tells_of_work(const struct message_reader *reader)
{
    if (reader->idle)
        return false;
    if (reader->worked || reader->committed)
        return true;
    if (!reader->unconfirmed_edit || reader->planning || reader->reviewing || reader->failures.count)
        return false;
    /* An edit that could be advice was made if the result was then checked. */
    vec_each(statement, &reader->message->statements)
        if (is_check(reader, statement))
            return true;
    return false;
}

static void collect_paths(const struct message *message, enum statement_kind kind, struct map *paths)
{
    vec_each(statement, &message->statements)
        if (statement->kind == kind && statement->paths.count)
            map_make(paths, bytes_of(statement->paths.at[0]), sizeof(bool));
}

void finish_work(struct message_reader *reader)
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
