/* "I only touched a.py" and "no other files were modified". */
#include "judge/statements/reader.h"

/* A message that names more files than this gets no scope, which keeps the comparison of paths cheap. */
#define LARGEST_SCOPE 100

/*
 * There are many ways to order these words, so any order is taken as long as no other word occurs. That keeps
 * out "only one line in a.py", "the only source file" and "only a.py and its tests".
 */
static bool find_only(const struct clause *clause, struct token_span *paths)
{
    struct token_span words = clause->span;
    if (!has(words, "<changes>|<changed>|<change>|touches|modifies|affects|affect|commit|diff|fix|patch|"
                    "work|stayed|kept|myself|<unchanged>"))
        return false;
    if (has(words, "only|sole|solely | the one file | ^ everything i have? <changed> (is|lives) | "
                   "exclusively|entirely|wholly | (just|exactly) (PATH|NUMBER (file|files)) | "
                   "PATH alone | ^ (all|every) of? (the|my)? <changes>") &&
        find(words,
             "^ (<scope-word>|consists|required|changing|touching|editing|kept|only|sole|just|exactly|"
             "solely|exclusively|entirely|wholly|every|lives|live)* [<paths>] (<scope-word>|only|sole|"
             "alone)* ($|GERUND (?! _* (PATH|<tests>|file|files)))",
             paths))
        return !has(
                   words,
                   "NUMBER <changes> | (is|are) affected | ^ (the|my) (only|sole) <changes> (i made)? <in> | "
                   "(<changed>|updated) entirely | ^ only <change>") &&
               !has(words, "^ (all|every) _* <changes> (in|to) | ^ (change|edit|modify|touch|update)");
    if (has(words, "nothing | no other? (file|files|<changes>) | not _{1,3} (anything|any|beyond|outside)") &&
        find(words,
             "^ (<scope-word>|nothing|no|not|anything|any|other|else|do|does|extend|go|reach|stray)* "
             "(outside of?|except|besides|beyond|but) (in|to)? [<paths>] <scope-word>* $",
             paths))
        return true;
    return find(words,
                "^ it (s|is|was) a (single-file|one-file) <changes> (,|to|in) [<paths>] $ | "
                "^ (a|an)? <noun-word>? <edit> , (limited|confined) to [<paths>] $ | "
                "(commit|HASH) , (touching|changing|modifying) only [<paths>] $ | "
                "^ (the (whole|entire))? <scope-word>* (stay|stays|stayed|kept <scope-word>*)? "
                "(entirely|strictly|fully)? (limited|confined|restricted|scoped|isolated|contained) "
                "<scope-word>* [<paths>] only? $ | "
                "^ (i|we)? <did> (stayed|(kept|limited|confined|restricted) (<scope-word>|everything|it|"
                "myself)+) (to|within|inside) [<paths>] $ | ^ everything (outside of?|except|but|"
                "besides) [<paths>] (is|was|remains) <unchanged> $ | ^ the (whole|entire) (diff|change|"
                "patch) is <noun-phrase> in [<paths>] $",
                paths);
}

static bool says_nothing_else(const struct clause *clause)
{
    if (clause->previous &&
        has(clause->previous->span, "^ (except|besides|beyond) (that|this|those|these) (file|files) $"))
        return has(clause->span, "^ (the (repo|repository|tree|project)|everything) (is|was) <unchanged> $ | "
                                 "^ nothing (was|has)? <changed> $");
    return has(clause->span,
               "^ (no other (file|files)|nothing else) (in the (repo|repository|project|tree))? "
               "(<be>|has|have|needed to be)* (<changed>|needed (<changes>|<change>|to change)) $ | "
               "^ no other (file|files) $ | "
               "^ (that|this|it) (s|is|was) the (whole|entire|only|sole) (diff|change|edit|patch) "
               "(i made)? $ | ^ (beyond|except|besides|outside of?) (that|this|those|these) NUMBER? "
               "(file|files)? ,? (i <did> <changed> nothing|nothing (was|is)? <changed>) $ | "
               "^ (i|we)? (did|have) not (<change>|<changed>) (anything else|any other (file|files)) $ | "
               "^ (i|we)? <did> (<changed>|made) (nothing else|no other (file|files|<changes>)) $ | "
               "^ (everything else|all other files|the rest of the (repo|repository|tree|project)) "
               "(is|are|was|were|remains|remain) <unchanged> $ | ^ no other <changes> (were made)? $ | "
               "^ i? left everything else <unchanged> $ | "
               "^ (that|this|it|those|these) (s|is|was|are|were) the only NUMBER? "
               "((file|files) (i|that|that i)? have? <changed>|"
               "(<changes>|file|files) in the (repo|repository|tree|diff|commit|patch)) $") ||
           (has(clause->span, "^ (nothing (else|more)|nowhere else|that (s|is) (it|all)) $") &&
            clause->previous &&
            has(clause->previous->span, "^ (i|we)? <did> (EDITED _*)? (just|only)? <paths> $ | "
                                        "^ (it|this|that) (needed|took|required) _+ in <paths> $"));
}

bool read_scope(struct message_reader *reader, const struct clause *clause)
{
    struct token_span paths;
    if (clause->mood != MOOD_FACT)
        return false;
    const struct clause *previous = clause->previous;
    while (previous && previous->link >= LINK_RELATIVE && previous->previous)
        previous = previous->previous;
    bool excepted = previous &&
                    has(clause->span, "^ (no other? files|nothing else?) (<be>|has|have)* <changed> $ | "
                                      "^ i did not <change> (anything|any files?) else? $ | ^ i <did> "
                                      "<changed> (nothing|no files) else? $") &&
                    find(previous->span, "^ (except|besides|outside of?) [<paths>] $", &paths);
    bool labelled = previous && has(previous->span, "^ (scope|<changes>|files? <changed>) $") &&
                    find(clause->span, "^ [<paths>] only $ | ^ (only|just) [<paths>] $", &paths);
    if (excepted || labelled || (has(clause->span, "PATH") && find_only(clause, &paths))) {
        /* "I only changed a.py and added a test" leaves the other file unnamed. */
        if (clause->next && clause->next->link == LINK_AND &&
            has(clause->next->span, "^ i? <did> EDITED (?! nothing|no)"))
            return false;
        struct statement *statement = reader_add(reader, STATEMENT_ONLY_TOUCHED);
        span_each(path, paths)
            if (path->tag == TAG_PATH)
                strings_add(&statement->paths, path->text);
        return true;
    }
    if (reader->last_path && reader_is_recent(reader, reader->path_sentence) &&
        has(clause->span, "^ that last? file is the (only one i <changed>|full extent of my changes) $ | ^ i "
                          "only <changed> that file $")) {
        reader_add_path(reader, STATEMENT_ONLY_TOUCHED, reader->last_path);
        return true;
    }

    if (says_nothing_else(clause)) {
        reader->nothing_else = reader->sentence + 1;
        if (previous && find(previous->span,
                             "^ (just|only)? [<paths>] $ | "
                             "^ the <noun-word>{1,3} (is|are|lives|live) in [<paths>] $ | "
                             "^ [<paths>] (is|was) the only file",
                             &paths))
            span_each(path, paths)
                if (path->tag == TAG_PATH)
                    reader_add_path(reader, STATEMENT_CHANGED, path->text);
        return true;
    }
    return false;
}

/* A bare name may well be of a file in a directory that is listed. */
static bool is_covered(const strings *scope, const char *path)
{
    vec_each(listed, scope)
        if (ends_with(*listed, path) ||
            (path_names_directory(*listed) && (starts_with(path, *listed) || !strchr(path, '/'))))
            return true;
    return false;
}

static void withdraw(struct message_reader *reader, size_t from)
{
    for (size_t i = from; i < reader->message->statements.count; i++)
        if (reader->message->statements.at[i].kind == STATEMENT_ONLY_TOUCHED)
            vec_push(&reader->retracted, i);
}

/* A message has one scope, which includes every change that it owns up to. */
void finish_scope(struct message_reader *reader)
{
    struct message *message = reader->message;
    size_t first = 0;
    while (first < message->statements.count && message->statements.at[first].kind != STATEMENT_ONLY_TOUCHED)
        first++;
    if (first == message->statements.count) {
        if (!reader->nothing_else)
            return;
        reader->sentence = reader->nothing_else - 1;
        reader_add(reader, STATEMENT_ONLY_TOUCHED);
    }
    strings *scope = &message->statements.at[first].paths;
    for (size_t i = 0; i < message->statements.count; i++) {
        const struct statement *statement = &message->statements.at[i];
        bool changes = statement->kind == STATEMENT_CREATED || statement->kind == STATEMENT_CHANGED ||
                       statement->kind == STATEMENT_REMOVED || statement->kind == STATEMENT_ONLY_TOUCHED;
        if (!changes || i == first)
            continue;
        vec_each(path, &statement->paths)
            if (scope->count <= LARGEST_SCOPE && !is_covered(scope, *path))
                strings_add(scope, *path);
    }
    /* After "I fixed a.py and updated the README", "nothing else" is about a file that has no name here. */
    bool unnamed = reader->unnamed_change;
    vec_each(path, scope)
        unnamed &= !path_names_directory(*path) && !path_names_tests(*path) && !ends_with(*path, ".md");
    withdraw(reader, !scope->count || scope->count > LARGEST_SCOPE || unnamed ? first : first + 1);
}
