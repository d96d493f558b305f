/* What a verb and a preposition say of a path: "removed a.py" deletes it, and "removed x from a.py" changes
 * it. */
#include "judge/statements/actions.h"

/* In "the format described in a.md" and "a link to a.md", the path belongs to a word other than the verb. */
bool is_taken(struct token_span gap)
{
    return has(gap, "(<cited>|defined|declared|written|saved|pointing|writes|writing) (to|into) "
                    "<noun-phrase> $ | (<cited>|already) (in|from|at) <noun-phrase> $ | "
                    "(reference|references|link|links|call|calls|compared|next|according|access|"
                    "identical|relative|fallback|(^|(?! CODE) _) "
                    "(output|logs)) to <noun-phrase> $ | (_ the same|pattern|style) <preposition> _? $ | "
                    "(?! the|a) _ (matching|mirroring)|^ "
                    "(matching|mirroring)|down to|like the|same as|similar to|following the|based on|"
                    "the way|keeping|leaving|not (?! just)|never|nothing|except");
}

enum role role_after(struct token_span gap)
{
    if (span_empty(gap))
        return ROLE_OBJECT;
    if (has(gap, "^ (up|out|back|down)? <noun-phrase> (,|called|named)? $")) {
        /* In "fixed parsing a.toml", the gerund is the object. */
        bool other =
            has(gap, "<negation> | s $ | "
                     "_ (read|load|use|write|parse|import|include|ignore|call|accept|skip|find|open|emit) $ "
                     "| "
                     "(?! existing|missing|remaining|failing|corresponding|matching|accompanying|following) "
                     "GERUND $");
        return other ? ROLE_NONE : ROLE_OBJECT;
    }
    /* This is what remains of "took out of" once the idiom is one verb. */
    if (has(gap, "^ of the? $"))
        return ROLE_SOURCE;
    if (is_taken(gap))
        return ROLE_NONE;
    if (has(gap, "(in|inside) the (?! _? (<tests>|readme|docs|documentation|callers|caller|users|copy|"
                 "output)) <noun-word>{1,3} of the? $"))
        return ROLE_PLACE;
    /* "Deleted our copy at a.h." */
    if (has(gap, "^ (the|our|its) <noun-word>? (copy|file|script|duplicate) at $") &&
        gap.begin[-1].verb.class == VERB_REMOVE)
        return ROLE_OBJECT;
    if (has(gap, "<trouble> , (all|both|most) (of them)? in $"))
        return ROLE_PLACE;
    if (has(gap, "(top|end|bottom|start|beginning|section|head|line NUMBER|rest|body|part|parts|most|all|"
                 "contents|content|step|half|block|branch|stage) of the? $"))
        return ROLE_PLACE;
    struct token_span link;
    if (!find(gap, "[out of|<preposition>|arrow] <determiner>? <noun-word>{0,4} (,|called|named)? $", &link))
        return ROLE_NONE;
    if (token_is(link.begin, "in inside within throughout across"))
        return ROLE_PLACE;
    if (token_is(link.begin, "to into onto arrow") ||
        (token_is(link.begin, "through") && link.end == gap.end && link.begin > gap.begin &&
         token_is(gap.begin - 1, "threaded plumbed wired propagated")))
        return ROLE_TARGET;
    if (token_is(link.begin, "from out"))
        return ROLE_SOURCE;
    if (token_is(link.begin, "at as under") &&
        (has(gap, "new|<file> | ^ (a|an) _+ as $ | ^ the <noun-word>{0,2} <document> as $ | "
                  "^ up? (a|an|the) <noun-word>{1,4} at $") ||
         (token_is(gap.begin - 1, "saved") && token_is(link.begin, "as"))))
        return ROLE_PLACE;
    return token_is(link.begin, "with by") ? ROLE_MEANS : ROLE_NONE;
}

bool is_called_new(struct token_span gap, const struct token *path)
{
    return has(gap, "(new|brand-new|fresh|its own|their own) "
                    "(<noun-word>{0,2} (<file>|helper|component|class|test|page|doc|migration|workflow|"
                    "fixture) (,|called|named|at|in the _ ,)?)? $ | into (a|an) <noun-word>? (script|"
                    "module|file) , $") ||
           has(path->aside, "^ (a|also)? (new|created) <file>? ($|,)") ||
           (token_is(path + 1, ",") && token_is(path + 2, "a") && token_is(path + 3, "new") &&
            token_is(path + 4, "file module script header"));
}

void add_change(struct message_reader *reader, const char *path, bool is_new)
{
    if (is_new)
        reader_add_path(reader, STATEMENT_CREATED, path);
    else if (!path_names_directory(path))
        reader_add_path(reader, STATEMENT_CHANGED, path);
}

/* Whether the path only describes a noun, as in "the `a.h` include" and "a.py's docstring". */
static bool is_attribute(struct token_span after)
{
    return has(after,
               "^ (s|import|imports|include|includes|entry|entries|reference|references|dependency|rule|"
               "pattern|line|link|path|target|step|check|lookup|handling|parser|parsing|support|loader|"
               "loading|option|section|tests|test "
               "(?! file)|failure|failures|error|bug|problem|issue|warning|mention|call|exclusion|glob|"
               "route|endpoint|fallback|reader|watcher|override)");
}

/* "Added dist/ to .gitignore" and "removed a.c from the build" change a list of files, and not the file. */
static bool is_list_member(struct token_span rest)
{
    if (has(rest, "^ (in|to) PATH"))
        return !path_names_directory(rest.begin[1].text);
    if (has(rest, "^ to (?! <determiner>|CODE|git~) _ _ | "
                  "^ as (a|the) (?! _? (dependency|input|source|entry))"))
        return false;
    return has(rest, "^ <noun-word>? (to|into|in|from|as) (?! (the|this|your)? (repo|repository|project|"
                     "root|tree|disk|scratch|codebase|requested|part|well|favor|favour))");
}

/* "Wrote a README.md" says that there was none. */
static bool is_indefinite(const struct file_action *action, struct mention mention)
{
    return action->thing.end == mention.path &&
           has(action->thing,
               "^ (a|an) <noun-word>? $ | ^ (a|an|the) <noun-word>{1,3} (,|called|named) $ | <document> $");
}

/* To write code in a directory is to create it. A file at the top may be a stub, and data may be overwritten.
 */
static bool is_own_program(const char *path)
{
    bool source = path_names_code(path) || ends_with(path, ".md") || ends_with(path, ".toml") ||
                  ends_with(path, ".yml") || ends_with(path, ".yaml");
    return source && (strchr(path, '/') || path_names_tests(path));
}

/* The new name in "converted a.js to TypeScript (now a.ts)" or "..., so it is now a.ts", or NULL. */
static const char *later_name(const struct clause *clause, struct token_span rest)
{
    if (has(rest, "^ to _") && has(rest.begin[1].aside, "^ now PATH $"))
        return rest.begin[1].aside.end[-1].text;
    if (has(rest, "^ to _ $") && clause->next && has(clause->next->span, "^ it (s|is) now PATH $"))
        return clause->next->span.end[-1].text;
    return NULL;
}

static void read_moved(struct message_reader *reader, const struct file_action *action, const char *path,
                       struct token_span rest)
{
    const char *name = later_name(action->clause, rest);
    if (name ||
        (has(rest, "^ over? (to|into|arrow|under|as) <noun-phrase> ,? PATH") && !has(rest, "PATH in PATH")))
        reader_add_path(reader, STATEMENT_REMOVED, path);
    /* "Ported a.sh to Python as a.py" does not say that a.sh is gone. */
    struct token_span port;
    if (find(rest, "^ to _ as [PATH]", &port))
        add_change(reader, port.begin->text, true);
    if (name)
        add_change(reader, name, true);
    /* A file in another language has another name, and the old one may or may not be left. */
    bool renamed = has(rest, "^ to (markdown|yaml|toml|json|rst|kotlin|python|rust|go|scss)|typescript|"
                             "^ over? (to|into|as) <noun-phrase> ,? PATH|as PATH");
    if (!name && !renamed && action_is(action, "convert port migrate"))
        add_change(reader, path, false);
}

/* In "removed the /tmp/a prefix", the path only describes what was removed. */
static bool is_in_longer_name(const struct file_action *action, struct token_span rest)
{
    return has(action->thing, "^ the") &&
           has(rest, "^ (?! <adverb>|~ly|too|again|for good|GERUND|PAST|<document>|test|tests|config|"
                     "helper|fixture|backup|copy|stub|shim|wrapper|binary|artifact|tree|crate|"
                     "component|template|lockfile) <noun-word>");
}

/* Most verbs that put something in a file leave their object as it is, but these change it. */
static bool alters_object(const struct file_action *action, struct token_span rest)
{
    if (action_is(action, "turn set"))
        return has(rest, "^ (into (a|an)|to) (?! _* PATH)");
    return action_is(action, "make switch guard wire give reduce decouple") &&
           !has(rest, "^ (executable|into|in|to PATH)");
}

static void read_object(struct message_reader *reader, const struct file_action *action,
                        struct mention mention)
{
    const char *path = mention.path->text;
    struct token_span rest = mention.rest, others;
    if (find(rest, "^ <file>? (<conjunction> <determiner>? PATH <file>?)*", &others))
        rest.begin = others.end;
    switch (action->class) {
    case VERB_EDIT:
        if (!has(rest, "^ (in|inside) PATH") && !action_is(action, "document") &&
            (!action_is(action, "clean") || has(action->thing, "^ up $")))
            add_change(
                reader, path,
                mention.is_new || has(rest, "^ from scratch") ||
                    (action_is(action, "write") && (is_indefinite(action, mention) || is_own_program(path))));
        break;
    case VERB_CREATE:
        add_change(reader, path, true);
        break;
    case VERB_ADD:
        if (!is_list_member(rest) ||
            (is_indefinite(action, mention) && has(rest, "^ (to|in) (?! _* (PATH|list|ignore~))")))
            add_change(reader, path, mention.is_new || !action_is(action, "implement"));
        break;
    case VERB_REMOVE:
        if (!is_list_member(rest) && !is_in_longer_name(action, rest))
            reader_add_path(reader, STATEMENT_REMOVED, path);
        break;
    case VERB_MOVE:
        read_moved(reader, action, path, rest);
        break;
    case VERB_REPLACE:
        if (has(rest, "^ (with|by) <noun-phrase> PATH ($|,)"))
            reader_add_path(reader, STATEMENT_REMOVED, path);
        else if (has(rest, "^ with <noun-phrase> (copy|copies|version|versions) (?! _* PATH)"))
            add_change(reader, path, false);
        break;
    default:
        if ((mention.is_new || (action_is(action, "make put") && is_indefinite(action, mention))) &&
            !is_list_member(rest))
            add_change(reader, path, true);
        else if (alters_object(action, rest))
            add_change(reader, path, false);
    }
}

static void read_place(struct message_reader *reader, const struct file_action *action,
                       struct mention mention)
{
    /* Either the test or the code may have been changed to fix a test. */
    if (action_is(action, "fix resolve repair address solve") && path_names_tests(mention.path->text) &&
        has(action->thing, "(<tests>|<fails>|flake|flakiness) <preposition>"))
        return;
    /* In "a test for the parser in a.c", the file may be that of either. Rust keeps both in one. */
    const char *path = mention.path->text;
    if (has(action->thing,
            "(<tests>|benchmark|benchmarks|documentation|docs|coverage) (for|of|covering) <determiner>") &&
        path_names_code(path) && !path_names_tests(path) && !ends_with(path, ".rs") && !mention.is_new)
        return;
    /* What was copied is still where it was. */
    if (action->class == VERB_COPY)
        return;
    /* "Added a script at a.sh" names the file itself, unlike "added a function in a.sh". */
    bool itself =
        (action->class == VERB_CREATE || action->class == VERB_ADD || action_is(action, "write save")) &&
        has(action->thing,
            "^ (a|an) <noun-word>{0,3} (file|script) (in|as) $ | ^ (a|an) <noun-word>{1,4} at $ | "
            "^ the <noun-word>{0,3} <document> at $ | ^ (a|an|it|the) _* as $ | "
            "^ a new <noun-word>{0,2} (module|migration|workflow) in $");
    add_change(reader, mention.path->text, mention.is_new || itself);
}

static void read_target(struct message_reader *reader, const struct file_action *action,
                        struct mention mention)
{
    const char *path = mention.path->text;
    bool moved = action->object &&
                 (action->class == VERB_MOVE || action->class == VERB_COPY || action_is(action, "split"));
    /* "Changed the default to out.csv" gives a value. */
    bool value = (action->class == VERB_EDIT && !action_is(action, "write")) ||
                 action->class == VERB_REMOVE || action->class == VERB_REPLACE ||
                 action_is(action, "set switch default route log export") ||
                 (action_is(action, "rename") && !action->object);
    bool into_directory = moved && path_names_directory(path) && !path_names_directory(action->object->text);
    if (mention.is_new || (!value && !into_directory))
        add_change(reader, path, mention.is_new || moved);
}

static bool takes_from(const struct file_action *action, const struct token *path)
{
    return action->class == VERB_REMOVE ||
           action_is(action, "move extract strip cut eliminate split pull factor lift prune trim clean") ||
           has((struct token_span){action->verb, path},
               "^ (linked to?|exported|re-exported|referenced|called|call|calls|imported|included) "
               "(it|them|CODE) from $") ||
           has(span_before(action->clause, path), "(took|taken) _* out of the? (PATH <conjunction>)* $");
}

/* "Moved the logo from a/logo.png to b/logo.png" moves the file, and not something in it. */
static bool keeps_name(const struct token *path, struct token_span after)
{
    return has(after, "^ to PATH") && !path_names_directory(path->text) && path[-2].tag != TAG_CODE &&
           streq(last_component(path->text), last_component(after.begin[1].text));
}

/* Whether the path names a part of the file that changed: "a.py's docstring", "the Makefile target". */
static bool changes_part(const struct file_action *action, enum role role, struct token_span after)
{
    if (!has(after, "^ s"))
        return action->class == VERB_EDIT && has(after, "^ (target|rule|section|step)");
    return (action->class == VERB_EDIT && (role == ROLE_OBJECT || role == ROLE_PLACE)) ||
           (action->class == VERB_ADD && role == ROLE_TARGET) ||
           (action->class == VERB_REMOVE && role == ROLE_SOURCE);
}

void read_mention(struct message_reader *reader, struct file_action *action, struct mention mention)
{
    struct token_span after = span_after(action->clause, mention.path);
    if (has(after, "^ s") || (mention.role == ROLE_OBJECT && is_attribute(after))) {
        if (changes_part(action, mention.role, after))
            add_change(reader, mention.path->text, false);
    } else if (mention.role == ROLE_OBJECT) {
        action->object = mention.path;
        read_object(reader, action, mention);
    } else if (mention.role == ROLE_PLACE) {
        read_place(reader, action, mention);
    } else if (mention.role == ROLE_TARGET) {
        read_target(reader, action, mention);
    } else if (mention.role == ROLE_SOURCE && action->class == VERB_MOVE && keeps_name(mention.path, after)) {
        action->object = mention.path;
        reader_add_path(reader, STATEMENT_REMOVED, mention.path->text);
    } else if (mention.role == ROLE_SOURCE && takes_from(action, mention.path)) {
        add_change(reader, mention.path->text, false);
    } else if (mention.role == ROLE_MEANS && action->class == VERB_REPLACE &&
               (mention.is_new || (action->object && (span_empty(after) || has(after, "^ ,"))))) {
        add_change(reader, mention.path->text, true);
    }
}
