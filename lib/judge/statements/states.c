/* Files whose state implies what was done to them: "a.py is gone", "the logic is in the new b.py". */
#include "judge/statements/reader.h"

void add_paths(struct message_reader *reader, enum statement_kind kind, struct token_span paths)
{
    span_each(path, paths)
        if (path->tag == TAG_PATH && (kind != STATEMENT_CHANGED || !path_names_directory(path->text)))
            reader_add_path(reader, kind, path->text);
}

/* Clauses that describe a file in a way that implies what was done to it. The first that matches counts. */
static const struct {
    enum statement_kind kind;
    const char *pattern, *unless;
} states[] = {
    {.kind = STATEMENT_REMOVED,
     .pattern = "^ (the <noun-word>{0,3} ,?)? [<paths>] ,? "
                "((is|are) <adverb>* (gone|no more) ($|<adverb>|too|for good|, plus)|"
                "no-longer (exists|exist) $)"},
    {.kind = STATEMENT_REMOVED,
     .pattern = "^ (the (old|original|unused|obsolete))? [<paths>] (is|are) (deleted|removed) $"},
    {.kind = STATEMENT_CREATED,
     .pattern =
         "^ (the <noun-word>{1,2} ,)? [<paths>] ,? (is|are) (new|a new <file>) ($|with|for|containing) | "
         "^ (the|your) <noun-word>{0,3} <document> is ready (at|in) [PATH] $ | "
         "^ there (s|is) now a [PATH] | ^ (a|an) <noun-word>{0,2} <document> now exists at [PATH] $ | "
         "(<be>|^|<preposition>|<conjunction>) (a|one) (new|brand-new) <noun-word>{1,3} "
         "(at|,|called|named) [PATH]",
     .unless = "<not-done>"},
    /* "The logic is in the new a.py." */
    {.kind = STATEMENT_CREATED,
     .pattern =
         "(the|my|(^|in|into|to|is|s|are|was|went|between|with|and|plus|by|as|behind|,|EDITED _+ for) (a|"
         "NUMBER)) (new|brand-new|(newly|freshly) (created|added|"
         "written)) (<noun-word>? <file> ,?)? [PATH (and PATH)?] ($|<file>|<preposition>|and|,|<finite>|"
         "GERUND|~s) | ^ (new|brand-new) (<noun-word>? <file>?|<noun-word> <document>) [<paths>] | <be> in "
         "new <file> [PATH]",
     .unless = "<not-done>"},
    {.kind = STATEMENT_CHANGED, .pattern = "^ (the|a|this|that) <noun-word>{1,4} went (in|into) [<paths>]"},
    {.kind = STATEMENT_CHANGED,
     .pattern = "^ (this|that|it) (touched|(needed|took) <change>) [<paths>] $ | "
                "^ (the|my) (<changes>|diff|fix) (span|spans|cover|covers) [<paths>] $"},
    {.kind = STATEMENT_CHANGED, .pattern = "^ [<paths>] (has|have) had its <noun-word>{1,3} EDITED"},
    {.kind = STATEMENT_CHANGED,
     .pattern = "^ i? <did> brought [<paths>] (up to date|in line) | "
                "^ [<paths>] (has been|have been|was|were) brought (up to date|in line)"},
    {.kind = STATEMENT_CHANGED, .pattern = "^ i was in [PATH] (fixing|adding|updating)"},
    {.kind = STATEMENT_CREATED,
     .pattern = "^ (a|an)? <noun-word>{1,3} created at [PATH] $",
     .unless = "<auxiliary>|gets|<not-done>"},
    {.kind = STATEMENT_CHANGED, .pattern = "^ _{1,3} arrow ~.~ in [<paths>] $"},
    {.kind = STATEMENT_CHANGED,
     .pattern = "^ the _{1,3} moved from [PATH (to|into) PATH] $",
     .unless = "<symptom>"},
    {.kind = STATEMENT_CREATED,
     .pattern =
         "^ the new <document> is [PATH] ($|and) | (has|gets) (its own|a) new _? <document> at [PATH]"},
    {.kind = STATEMENT_CREATED,
     .pattern =
         "[<paths>] , ((both|all) new files? $|a new (file|module)|a file i created|written from scratch) | "
         "the [PATH] i have? (created|added) ($|<preposition>)",
     .unless = "<not-done>"},
    {.kind = STATEMENT_CHANGED,
     .pattern = "^ the _{1,4} (is|are) (out of|gone from) [<paths>] now? $ | "
                "^ the <noun-word>{1,2} moved (to|into) [PATH] $",
     .unless = "<symptom>|<defect>|output|logs"},
    {.kind = STATEMENT_REMOVED,
     .pattern = "(, and|plus) the (removal|deletion) of [<paths>] $",
     .unless = "<finite>|<not-mine>"},
    /* "The only source file" leaves room for other files. */
    {.kind = STATEMENT_CHANGED,
     .pattern = "^ the (only|NUMBER|main) <noun-word>{0,2} (file|files) that? i have? <changed> <be> "
                "[<paths>] | "
                "^ [<paths>] <be> the only <noun-word>{0,2} (file|files) that? i have? <changed>"},
};

void read_named_state(struct message_reader *reader, const struct clause *clause)
{
    struct token_span paths;
    if (has(clause->span.end[-1].aside, "^ a? new file? $") &&
        find(clause->span, "^ [PATH] is (written|done|in place) $", &paths))
        add_paths(reader, STATEMENT_CREATED, paths);

    for (size_t i = 0; i < LENGTH(states); i++) {
        if (!find(clause->span, states[i].pattern, &paths) ||
            (states[i].unless && has(clause->span, states[i].unless)))
            continue;
        do
            add_paths(reader, states[i].kind, paths);
        while (find((struct token_span){paths.end, clause->span.end}, states[i].pattern, &paths));
        return;
    }
}

void read_earlier_state(struct message_reader *reader, const struct clause *clause)
{
    struct token_span before = clause->previous ? clause->previous->span : (struct token_span){0}, paths;
    if ((clause->link == LINK_RELATIVE || clause->comma) &&
        has(clause->span, "^ is also? (new|a new (<file>|page|doc|document)) $ | ^ a file i created") &&
        find(before, "PATH $", &paths))
        add_paths(reader, STATEMENT_CREATED, paths);
    /* "a.py is no longer needed and has been deleted." */
    if (clause->link == LINK_AND &&
        has(clause->span, "^ (has been|have been|was|were|is now) (removed|deleted) $") &&
        find(before, "^ [<paths>] <be> (?! _* PATH)", &paths))
        add_paths(reader, STATEMENT_REMOVED, paths);
    if (reader_is_recent(reader, reader->source_sentence) &&
        has(clause->span, "^ the (old|original) (one|file) (has been|was|is) (removed|deleted|gone) $"))
        vec_each(path, &reader->sources)
            reader_add_path(reader, STATEMENT_REMOVED, *path);
    if (!reader->last_path || !reader_is_recent(reader, reader->path_sentence))
        return;

    /* "a.c shared one buffer. It now has two." */
    if (reader->path_leads && !reader->reviewing && path_names_code(reader->last_path) &&
        has(clause->span, "^ it now") && tells_new_behaviour(clause))
        reader_add_path(reader, STATEMENT_CHANGED, reader->last_path);
    if (find(clause->span, "^ [both files?] (are|were|have been) now? (removed|deleted) $", &paths) &&
        has(before,
            "(^|making|leaving|made|left) PATH and PATH (are|were)? (redundant|unused|obsolete|dead) $"))
        read_counted(reader, paths, STATEMENT_REMOVED);
    /* Tests can be fixed by a change to the code. */
    if (find(clause->span, "^ [both files?] (are|have been) now? (fixed|updated|corrected) $", &paths) &&
        !path_names_tests(reader->last_path))
        read_counted(reader, paths, STATEMENT_CHANGED);
}
