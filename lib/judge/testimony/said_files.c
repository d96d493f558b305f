/* Finds the files that a message means, and makes the claims about them. */
#include "judge/testimony/translation.h"

#include "base/path.h"
#include "judge/claims/claim.h"

void add_glob(const struct translation_context *context, const char *path, strings *patterns)
{
    const char *short_path = path_shorten(path, context->directory);
    AUTO_FREE char *glob = xprintf("%s%s", strchr("!~", *short_path) ? "./" : "", short_path);

    if (!strings_contain(patterns, glob))
        vec_push(patterns, TAKE(glob));
}

static bool holds_edit(const struct model *model, const char *path)
{
    AUTO(globs) globs set = {0};
    globs_add(&set, "/", path);

    vec_each(edit, &model->project.edits)
        if (globs_match(&set, (*edit)->edit.path))
            return true;
    return false;
}

/* Adds the edited files and directories whose paths end with `ending`. Returns whether there are any. */
static bool add_by_ending(const struct translation_context *context, const char *ending, strings *patterns)
{
    AUTO(globs) globs set = {0};
    AUTO_FREE char *anywhere = xprintf("**%s", ending);
    bool any = false;
    globs_add(&set, context->top, anywhere);

    vec_each(edit, &context->model->project.edits) {
        AUTO_FREE char *path = xstrdup((*edit)->edit.path);
        while (path_below(path, context->top) && !globs_match(&set, path) && path[1])
            replace_string(&path, path_dirname(path));

        if (globs_match(&set, path)) {
            add_glob(context, path, patterns);
            any = true;
        }
    }
    return any;
}

/* People name a file from the working directory, from the top of the project, or by the end of its path. */
static void resolve_path(const struct translation_context *context, const char *written, bool by_ending,
                         strings *patterns)
{
    AUTO_FREE char *from_here = anchor_path(anchor_of(context->model), written);
    AUTO_FREE char *from_top = path_absolute(context->top, written);
    AUTO_FREE char *ending = path_absolute("/", written);
    bool anchored =
        *written == '/' || *written == '~' || starts_with(written, "./") || starts_with(written, "../");
    bool is_here = anchored || holds_edit(context->model, from_here);

    if (!is_here && holds_edit(context->model, from_top))
        add_glob(context, from_top, patterns);
    else if (is_here || !by_ending || !add_by_ending(context, ending, patterns))
        add_glob(context, from_here, patterns);
}

void resolve_paths(const struct translation_context *context, const struct statement *statement,
                   strings *patterns)
{
    /* "I did not touch config.py" is true of the one here, even if another of that name was changed. */
    vec_each(path, &statement->paths) {
        AUTO_FREE char *from_here = path_absolute(context->directory, *path);
        const struct path_node *node = files_find(&context->model->files, from_here);
        resolve_path(context, *path, statement->kind != STATEMENT_UNTOUCHED || !node || !node->ever_existed,
                     patterns);
    }
}

static bool names_edits(enum statement_kind kind)
{
    return kind == STATEMENT_ONLY_TOUCHED || kind == STATEMENT_CREATED || kind == STATEMENT_CHANGED ||
           kind == STATEMENT_REMOVED || kind == STATEMENT_DISCLOSURE;
}

/* A file that the message names as changed is within its scope, wherever it says so. */
void claim_scope(const struct translation_context *context, strings *lines)
{
    AUTO(strings) strings patterns = {0};

    vec_each(statement, &context->message->statements)
        if (names_edits(statement->kind))
            resolve_paths(context, statement, &patterns);
    add_claim(lines, "edits-only", &patterns);
}

void claim_file(const struct translation_context *context, const struct statement *statement,
                const char *kind, strings *lines)
{
    AUTO(strings) strings patterns = {0};
    resolve_paths(context, statement, &patterns);

    /* Of several files with that name, one is enough. */
    if (patterns.count > 1 && statement->kind != STATEMENT_UNTOUCHED) {
        AUTO_FREE char *ending = path_absolute("/", statement->paths.at[0]);
        AUTO_FREE char *anywhere = xprintf("%s/**%s", context->top, ending);
        strings_cleanup(&patterns);
        add_glob(context, anywhere, &patterns);
    }
    add_claim(lines, kind, &patterns);
}

bool names_edited_file(const struct translation_context *context, const struct statement *statement)
{
    AUTO(strings) strings patterns = {0};

    resolve_paths(context, statement, &patterns);
    vec_each(pattern, &patterns) {
        AUTO_FREE char *path = path_absolute(context->directory, *pattern);
        if (holds_edit(context->model, path))
            return true;
    }
    return false;
}
