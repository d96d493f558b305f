/* What the writer did to files: "I moved the parser from a.c into a new b.c", and "a.c was deleted". */
#include "judge/statements/reader.h"

/* How a path is related to the verb. */
enum role {
    ROLE_NONE,
    ROLE_OBJECT,
    ROLE_PLACE,  /* "in" */
    ROLE_TARGET, /* "to", "into" */
    ROLE_SOURCE, /* "from" */
    ROLE_MEANS,  /* "with" */
};

struct action {
    const struct token *verb;
    const struct clause *clause;
    const struct token *object; /* the last path that was its object, or NULL */
    struct span thing;          /* the words between the verb and the first path */
};

/* `gap` is the words before a path, back to the verb or to another path. */
static enum role role_after(struct span gap)
{
    struct span link;
    if (span_empty(gap) || has(gap, "^ (up|out|back|down)? <noun-phrase> (,|called|named)? $"))
        return has(gap, "<negation>|(?! "
                        "existing|missing|remaining|failing|corresponding|matching|accompanying|following) "
                        "GERUND $|s $")
                   ? ROLE_NONE
                   : ROLE_OBJECT;
    /* In "the format described in a.md", the path belongs to the participle. */
    if (has(gap, "(as|like|described|documented|defined|declared|listed|mentioned|specified|used|found|shown|"
                 "reported|seen|"
                 "noted|outlined|suggested|stored|kept|written|saved|imported|loaded|read|generated|called|"
                 "pointing|based|"
                 "writes|writing) (to|into) <noun-phrase> $ | "
                 "(reference|references|link|links|path|paths|calls|call|compared|similar|next|according|"
                 "access|identical|relative|output|logs|fallback) to <noun-phrase> $ | "
                 "(as|like|described|documented|listed|mentioned|specified|used|found|shown|reported|seen|"
                 "noted|outlined|"
                 "suggested|stored|kept|imported|loaded|read|generated|called|already) (in|from|at) "
                 "<noun-phrase> $ | "
                 "matching|mirroring|down to|like the|same as|similar to|following the|based "
                 "on|(not|never|nothing) | (the same|pattern|style) "
                 "<preposition> _? $"))
        return ROLE_NONE;
    if (has(gap, "(top|end|bottom|start|beginning|section|head|line NUMBER|rest|body|part|parts|most|all) of "
                 "the? $"))
        return ROLE_PLACE;
    if (!find(gap, "[out of|<preposition>|arrow] (<determiner>? <noun-word>{0,4}) (,|called|named)? $",
              &link))
        return ROLE_NONE;
    if (token_is(link.begin, "in inside within throughout across"))
        return ROLE_PLACE;
    if (token_is(link.begin, "to into onto arrow"))
        return ROLE_TARGET;
    if (token_is(link.begin, "from out"))
        return ROLE_SOURCE;
    if (token_is(link.begin, "at as under") && has(gap, "new|^ (up)? (a|an) <noun-word>{1,4} at $|<file>"))
        return ROLE_PLACE;
    return token_is(link.begin, "with") ? ROLE_MEANS : ROLE_NONE;
}

static bool is_called_new(struct span gap, const struct token *path)
{
    return has(gap, "(new|brand-new|fresh|its own|their own) (<noun-word>{0,2} "
                    "(<file>|helper|component|class|test|page|doc|migration|"
                    "workflow|fixture) (,|called|named|at)?)? $") ||
           has(path->aside, "^ (a)? (new|created) (file)? ($|,)");
}

/* Whether the path is only an attribute, as in "the `a.h` include" and "a.py's docstring". */
static bool is_attribute(struct span rest)
{
    return has(
        rest,
        "^ "
        "(s|import|imports|include|includes|entry|entries|reference|references|dependency|rule|pattern|line|"
        "link|path|target|step|check|lookup|handling|parser|parsing|support|loader|loading|option|section|"
        "tests|test (?! file)|failure|failures|error|bug|mention|call|exclusion|glob|route|endpoint)");
}

static void add_change(struct reader *reader, const struct token *path, bool is_new)
{
    if (is_new)
        reader_add_path(reader, STATEMENT_CREATED, path->text);
    else if (!path_names_directory(path->text))
        reader_add_path(reader, STATEMENT_CHANGED, path->text);
}

static void read_object(struct reader *reader, const struct action *action, const struct token *path,
                        struct span rest, bool is_new)
{
    struct span others;
    if (find(rest, "^ <file>? (<conjunction> <determiner>? PATH <file>?)*", &others))
        rest.begin = others.end;
    enum verb_class class = action->verb->verb.class;
    /* "Added dist/ to .gitignore" and "removed a.c from the build" change a list of files, not the file. */
    bool listed = has(rest, "^ (back)? (to|into|in|from|as) (?! (the|this|your)? "
                            "(repo|repository|project|root|tree|disk|scratch|"
                            "codebase|(project|repo) root|requested|part|well))") &&
                  !(has(rest, "^ (in|to) PATH") && path_names_directory(rest.begin[1].text)) &&
                  !(class == VERB_CREATE) &&
                  !has(rest, "^ to (?! <determiner>|PATH|CODE|git~) _ _ | ^ as (a|the) (?! _? "
                             "(dependency|input|source|entry))");
    if (class == VERB_EDIT && has(rest, "^ from scratch"))
        is_new = true;
    if (class == VERB_EDIT && token_is(action->verb, "cleaned") && !has(action->thing, "^ up $"))
        return;
    if (class == VERB_EDIT && !has(rest, "^ (in|inside) PATH") && !token_is(action->verb, "documented"))
        add_change(reader, path, is_new);
    else if ((class == VERB_ADD || class == VERB_CREATE) && !listed)
        reader_add_path(reader,
                        streq(action->verb->verb.base, "implement") && !is_new ? STATEMENT_CHANGED
                                                                               : STATEMENT_CREATED,
                        path->text);
    else if (class == VERB_REMOVE && !listed)
        reader_add_path(reader, STATEMENT_REMOVED, path->text);
    else if (class == VERB_MOVE && has(rest, "^ (over)? (to|into|arrow|under|as) <noun-phrase> ,? PATH") &&
             !has(rest, "PATH in PATH"))
        reader_add_path(reader, STATEMENT_REMOVED, path->text);
    else if (class == VERB_MOVE && !token_is(action->verb, "moved renamed relocated") &&
             !has(rest, "typescript|PATH"))
        add_change(reader, path, false);
    else if (class == VERB_REPLACE && has(rest, "^ with <noun-phrase> PATH $"))
        reader_add_path(reader, STATEMENT_REMOVED, path->text);
    else if (is_new && !listed)
        add_change(reader, path, true);
    else if (class == VERB_INSERT && (token_is(action->verb, "made switched guarded wired gave") &&
                                      !has(rest, "^ (executable|into|in|to PATH)")))
        add_change(reader, path, false);
}

static void read_path(struct reader *reader, struct action *action, const struct token *path, enum role role,
                      bool is_new)
{
    enum verb_class class = action->verb->verb.class;
    bool directory = path_names_directory(path->text);
    if (role != ROLE_OBJECT && class != VERB_EDIT && token_is(path + 1, "s") &&
        path + 1 < action->clause->span.end)
        return;
    if (role == ROLE_OBJECT && is_attribute(span_after(action->clause, path))) {
        if (class == VERB_EDIT && token_is(path + 1, "s"))
            add_change(reader, path, false);
    } else if (role == ROLE_OBJECT) {
        action->object = path;
        read_object(reader, action, path, span_after(action->clause, path), is_new);
    } else if (role == ROLE_PLACE) {
        /* Either the test or the code may have been changed to fix a test. */
        if (token_is(action->verb, "fixed fixing fix resolved repaired addressed solved") &&
            path_names_tests(path->text) &&
            has(action->thing, "(<tests>|<fails>|flake|flakiness) <preposition>"))
            return;
        bool is_file =
            (class == VERB_CREATE || class == VERB_ADD || token_is(action->verb, "wrote written")) &&
            has(action->thing, "^ (a|an) (<noun-word>{0,3} (file|script) (in|as)|<noun-word>{1,4} at|new "
                               "<noun-word>{0,2} (module|migration|workflow) in) $");
        add_change(reader, path, is_new || is_file);
    } else if (role == ROLE_TARGET) {
        bool moved =
            action->object && (class == VERB_MOVE || class == VERB_COPY || token_is(action->verb, "split"));
        /* "Changed the default to out.csv" gives a value. */
        bool value = (class == VERB_EDIT && !token_is(action->verb, "wrote written")) ||
                     class == VERB_REMOVE || class == VERB_REPLACE ||
                     word_listed("set switch default route log export", bytes_of(action->verb->verb.base)) ||
                     (token_is(action->verb, "renamed") && !action->object);
        if (moved && directory && !is_new && !path_names_directory(action->object->text))
            return;
        if (!value || is_new)
            add_change(reader, path, is_new || moved);
    } else if (role == ROLE_SOURCE) {
        if (class == VERB_REMOVE || token_is(action->verb, "moved extracted stripped cut eliminated split") ||
            has(span_before(action->clause, path), "took _+ out of the? $"))
            add_change(reader, path, false);
    } else if (role == ROLE_MEANS && class == VERB_REPLACE &&
               (is_new || (action->object && path + 1 == action->clause->span.end))) {
        add_change(reader, path, true);
    }
}

/* "Fixed the overflow (`a.css:42`)" and "added two tests: `a_test.go`". */
static void read_cited(struct reader *reader, const struct action *action, struct span thing,
                       struct span cited)
{
    if (!has(cited, "^ (in|see)? <paths> $") || has(cited, "^ see") || action->object || has(thing, "PATH") ||
        (has(thing, "<tests>|<fails>") && token_is(action->verb, "fixed resolved repaired")))
        return;
    bool is_file = has(thing, "(file|files|module|modules|script|scripts|migration|workflow) $");
    enum verb_class class = action->verb->verb.class;
    span_each(path, cited) {
        if (path->tag != TAG_PATH)
            continue;
        if (class == VERB_REMOVE && is_file)
            reader_add_path(reader, STATEMENT_REMOVED, path->text);
        else if (class != VERB_REMOVE || has(cited, "^ in"))
            add_change(reader, path, is_file && (class == VERB_ADD || class == VERB_CREATE));
    }
}

/* Takes back what was said of a file that was only there for a while: "created a.py, and then deleted it". */
static void retract(struct reader *reader, enum statement_kind kind)
{
    for (size_t i = reader->message->statements.count, seen = 0; i-- > 0 && seen++ < MOST_TOKENS;) {
        struct statement *statement = &reader->message->statements.at[i];
        if (statement->kind == kind && streq(statement->paths.at[0], reader->last_path))
            vec_push(&reader->retracted, i);
    }
}

static void read_reference(struct reader *reader, const struct action *action)
{
    const struct clause *clause = action->clause;
    struct span after = span_after(clause, action->verb);
    enum verb_class class = action->verb->verb.class;
    if (reader->setting.path && !has(after, "PATH") && !clause->anchor &&
        !path_names_directory(reader->setting.path))
        reader_add_path(reader, STATEMENT_CHANGED, reader->setting.path);
    /* "a.py had a typo, which I fixed." */
    if (clause->previous &&
        has(clause->previous->span, "^ PATH (had|was missing|lacked|contained|still had)") &&
        (span_empty(after) || has(after, "^ (it|them|that|to) _? $")) &&
        !has(clause->previous->span, "PATH _* PATH"))
        add_change(reader, clause->previous->span.begin, false);
    if (!reader->last_path || !reader_is_recent(reader, reader->path_sentence) || has(after, "PATH"))
        return;
    bool pronoun = has(after, "^ (it|them|that|this|the (file|script|change|edit)|that (file|change|edit)) "
                              "($|<adverb>|afterwards|after)");
    bool relative = clause->link == LINK_RELATIVE && clause->previous &&
                    has(clause->previous->span, "PATH $") &&
                    (span_empty(after) || has(after, "^ (<adverb>|as well|too)"));
    /* In "a.py was dead code, so I deleted it", the pronoun can only be the subject. */
    bool subject =
        has(after, "^ (it|the file) ($|<preposition>|<adverb>)") && clause->previous &&
        has(clause->previous->span, "^ the? PATH file? (was|is|had become) (?! missing|using|GERUND)");
    if (subject && class == VERB_REMOVE) {
        reader_add_path(reader, STATEMENT_REMOVED, reader->last_path);
    } else if (pronoun && (class == VERB_REMOVE || token_is(action->verb, "reverted restored"))) {
        retract(reader, STATEMENT_CREATED);
        retract(reader, STATEMENT_CHANGED);
    } else if (class == VERB_CREATE && relative) {
        reader_add_path(reader, STATEMENT_CREATED, reader->last_path);
    } else if (class == VERB_REMOVE && (relative || has(after, "^ (that|this) file $"))) {
        reader_add_path(reader, STATEMENT_REMOVED, reader->last_path);
    } else if (!path_names_directory(reader->last_path) &&
               (((relative || subject) && class == VERB_EDIT) ||
                has(after, "(^|in|to|from) (that|the same) file") ||
                (clause->previous && has(clause->previous->span, "^ in PATH $")))) {
        reader_add_path(reader, STATEMENT_CHANGED, reader->last_path);
    }
}

static void read_action(struct reader *reader, const struct clause *clause, const struct token *verb)
{
    struct action action = {.verb = verb, .clause = clause, .thing = span_after(clause, verb)};
    if (has(clause->span, "temporarily|briefly") ||
        has(action.thing, "^ (no|nothing|none|neither|sure|a (look|note))") ||
        (verb->verb.class != VERB_REMOVE &&
         has(action.thing, "^ <determiner>? <noun-word>? (temporary|throwaway|scratch|temp)")) ||
        (token_is(verb, "reverted restored reset") &&
         has(action.thing, "^ (PATH|<determiner> _? <changes>)")))
        return;
    struct span gap = {verb + 1, verb + 1}, place;
    enum role role = ROLE_NONE;
    bool first = true, is_new = false;
    for (; gap.end < clause->span.end && !token_is(gap.end, "i we"); gap.end++) {
        const struct token *path = gap.end;
        if (path->tag != TAG_PATH)
            continue;
        if (first)
            action.thing = gap;
        bool continues = !first && has(gap, "^ <file>? <conjunction> (<determiner> <noun-word>{0,3} ,?)? $");
        /* After a path, only a preposition or "and" leads on to another of this verb's. */
        if (continues && has(gap, "(the|a|an) <noun-word>{0,3} (file|directory) ,? $") &&
            verb->verb.class >= VERB_ADD && verb->verb.class <= VERB_REMOVE)
            role = ROLE_OBJECT;
        if (!continues)
            role = first || has(gap, "^ <file>? (import|include|entry|reference|over|back)? "
                                     "(<conjunction>|arrow $|(<preposition>|out of) "
                                     "<noun-phrase> ,? $)")
                       ? role_after(gap)
                       : ROLE_NONE;
        if (role == ROLE_OBJECT && !first && !continues)
            role = ROLE_NONE;
        /* In "added a.py with two tests, and b.md", the list goes on after a description. */
        if (!first && !continues && action.object && has(gap, ", (and|plus) <noun-phrase> ,? $"))
            role = ROLE_OBJECT;
        is_new = is_called_new(gap, path) || (continues && is_new && has(action.thing, "files|modules"));
        read_path(reader, &action, path, role, is_new);
        first = false;
        gap.begin = path + 1;
    }
    if (find(span_before(clause, verb), "^ in [<paths>] (i|we)", &place))
        span_each(path, place)
            if (path->tag == TAG_PATH)
                add_change(reader, path, false);
    span_each(token, span_after(clause, verb))
        read_cited(reader, &action, (struct span){verb + 1, token + 1}, token->aside);
    if (clause->next && clause->next->link == LINK_COLON && !clause->next->next &&
        clause->next->topic == clause->topic)
        read_cited(reader, &action, span_after(clause, verb), clause->next->span);
    read_reference(reader, &action);
    /* A purpose can interrupt: "changed a.py to call it and b.py to export it", "added a test to cover it in
     * t.py". */
    const struct clause *next = clause->next;
    if (!next || next->link != LINK_PURPOSE)
        return;
    if (action.object && verb->verb.class == VERB_EDIT && next->next && next->next->link == LINK_PURPOSE &&
        find(next->span, "(?! PATH|,) _ ,? and [PATH] $", &place))
        add_change(reader, place.begin, false);
    if (first && has(action.thing, "<tests> $") && find(next->span, "in [PATH] $", &place) &&
        path_names_tests(place.begin->text))
        add_change(reader, place.begin, false);
}

/* A passive says the same as "I" and the verb, with its subject as the object. */
static void read_passive(struct reader *reader, const struct clause *clause)
{
    struct span verb;
    if (!find(clause->span,
              "(?! <determiner>|<be>|being|<preposition>) _ ((has|have) <adverb>* been|was|were|(is|are) "
              "now|got|(is|are) (?= implemented|fixed))? <adverb>* [EDITED] "
              "($|<preposition>|<adverb>|too|and|arrow|up|out)",
              &verb))
        return;
    struct span subject = span_before(clause, verb.begin), rest = span_after(clause, verb.begin);
    if (has(subject, "(is|are) $") && !token_is(verb.begin, "fixed") &&
        !(token_is(verb.begin, "implemented") && has(subject, "new")))
        return;
    if (has(subject, "<negation>|<pronoun>|that|(gets|get|be|being|had|had been|already) $|(is|are|gets|get) "
                     "(?! now) <adverb> $") ||
        has(rest, "(?! by (me|hand)) by|every|each|whenever|during|twice|startup|runtime|automatically|on "
                  "(exit|start|shutdown|boot)|HASH|since|last|while back|in "
                  "(NUMBER|january|february|march|april|june|july|august|~ember|october|a previous|an "
                  "earlier|v~|pr|version)") ||
        has(subject, "(?! <determiner>) _ (?! has|have) <finite> _* (was|were|been|<name>)") ||
        clause->link == LINK_CAUSE || clause->link == LINK_RELATIVE)
        return;
    /* Without an auxiliary, "the script removed x" could be an active verb with a subject of its own. */
    if (!has(subject, "(been|was|were|now|got|is|are) <adverb>* $") && has(subject, "^ (the|your|it|this)") &&
        !has(subject, "PATH $"))
        return;
    struct action action = {.verb = verb.begin, .clause = clause, .thing = subject};
    struct span gap = {subject.begin, subject.begin};
    enum role role = ROLE_NONE;
    for (; gap.end < clause->span.end; gap.end++) {
        const struct token *path = gap.end;
        if (path == verb.begin)
            gap.begin = path + 1;
        if (path->tag != TAG_PATH)
            continue;
        if (!has(gap, "^ <file>? <conjunction> <determiner>? $"))
            role = role_after(gap);
        bool is_new = is_called_new(gap, path);
        if (role == ROLE_OBJECT && path < verb.begin && !is_attribute(span_after(clause, path))) {
            action.object = path;
            read_object(reader, &action, path, rest, is_new);
        } else if (role != ROLE_OBJECT) {
            read_path(reader, &action, path, role, is_new);
        }
        gap.begin = path + 1;
    }
}

void read_actions(struct reader *reader, const struct clause *clause)
{
    bool active = false;
    span_each(verb, clause->span) {
        /* In a list of changes, any verb that is not known to be harmless is one. */
        bool listed = verb->tag == TAG_PAST && verb == clause->span.begin && !clause->previous &&
                      (reader->setting.path || (clause->topic == TOPIC_CHANGED && !*verb->verb.base)) &&
                      !token_is(verb, "reviewed read inspected examined checked found noticed looked ran "
                                      "verified confirmed left kept "
                                      "tested identified investigated analyzed analysed explored searched "
                                      "located traced used called");
        if ((verb->verb.class < VERB_EDIT && !listed) || !clause_did(clause, verb))
            continue;
        read_action(reader, clause, verb);
        active = reader->worked = true;
    }
    if (!active && clause->mood == MOOD_FACT && !clause->negated && has(clause->span, "PATH"))
        read_passive(reader, clause);
}
