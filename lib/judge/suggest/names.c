/* Portable paths, globs for literal text, and the signs that a name was made up for one run. */
#include "judge/suggest/names.h"

#include <ctype.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/file_role.h"

static bool is_project_top(const struct path_node *directory)
{
    trie_each_child(child, &directory->name) {
        const char *name = path_basename(child->path);

        if (((const struct path_node *)child)->ever_existed &&
            (streq(name, ".git") || file_role_of(name) == ROLE_BUILD))
            return true;
    }
    return false;
}

struct landmarks landmarks_of(const struct model *model)
{
    struct landmarks landmarks = {.directory = model_directory(model), .home = model->run->run.home};
    const struct path_node *node = files_find(&model->files, landmarks.directory);

    for (size_t levels = 1; node && (node = path_node_parent(node)); levels++) {
        if (!path_node_parent(node) || path_below(landmarks.home, node->name.path))
            break;
        if (is_project_top(node)) {
            landmarks.top = node->name.path;
            landmarks.top_levels = levels;
        }
    }
    return landmarks;
}

/* As path_below(), but nothing is below "/" or "", which stand for no landmark. */
static const char *below_landmark(const char *path, const char *landmark)
{
    return landmark && strlen(landmark) > 1 ? path_below(path, landmark) : NULL;
}

char *portable_path(const struct landmarks *landmarks, const char *path)
{
    const char *in_directory = below_landmark(path, landmarks->directory);
    const char *in_home = below_landmark(path, landmarks->home);
    const char *in_project = below_landmark(path, landmarks->top);

    /* One of the two may lie in the other, and then the nearer one counts. */
    if (in_directory && (!in_home || strlen(in_directory) <= strlen(in_home)))
        return xprintf(".%s", in_directory);
    if (in_project && !in_directory) {
        struct buf up = {0};

        for (size_t i = 0; i < landmarks->top_levels; i++)
            buf_puts(&up, i ? "/.." : "..");
        buf_puts(&up, in_project);
        return buf_take(&up);
    }
    return in_home ? xprintf("~%s", in_home) : xstrdup(path);
}

void glob_of_text(struct buf *out, struct bytes text)
{
    AUTO(buf) struct buf escaped = {0};

    text_escape(&escaped, text);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];

        if (escaped.size != text.size && !isprint((uint8_t)c)) {
            buf_char(out, '?');
            continue;
        }
        if (strchr("*?[\\{", c))
            buf_char(out, '\\');
        buf_char(out, c);
    }
}

char *glob_of_path(const char *portable, const char *more)
{
    struct buf glob = {0};

    glob_of_text(&glob, bytes_of(streq(portable, "/") && *more ? "" : portable));
    buf_puts(&glob, more);

    /* Without its "./", a name that begins with ! or ~ would mean something else. */
    if (starts_with(buf_text(&glob), "./") && !strchr("!~", glob.data[strlen("./")]))
        buf_drop(&glob, strlen("./"));
    return buf_take(&glob);
}

const char *name_extension(const char *name)
{
    /* The random part of a name is longer than an extension, since mkstemp(3) takes six characters. */
    if (!expression_matches_text("[^/](?<extension>\\.[a-z][a-z0-9]{0,4})$", name))
        return "";
    return expression_group("extension").data;
}

bool name_has_serial(const char *name)
{
    return expression_matches_text("\\d{4}|(?:\\d[A-Za-z]+){2}\\d|(?<![a-z])(?=[a-f]*\\d)[0-9a-f]{8}", name);
}

bool path_node_looks_temporary(const struct path_node *node)
{
    /* cp and tar create their files exclusively too, so the place or the name must give a further sign: a
     * word of six characters in which a capital or a digit stands where people would not put one. */
    static const char sign[] =
        "/(?:tmp|shm)/[^/]{6,}$|(?:tmp|temp)[^/]{6,}$|"
        "(?<![A-Za-z0-9])(?=[A-Za-z0-9]{6})[A-Za-z0-9]*(?:[a-z][A-Z]|\\d[A-Za-z])[^/]*$";

    if (!node->file || !node->file->exclusive || !node->change || path_node_extra(node)->moved_at)
        return false;

    /* Those two also open a file only for writing, which mkstemp(3) does not. */
    if (node->change->type == EVENT_OPEN && node->change->open.reading &&
        expression_matches_text("\\w{8}[^/]*$", node->name.path))
        return true;
    return expression_matches_text(sign, node->name.path);
}

char *name_family(const char *name)
{
    /* In order: a mark of temporary files, a hash, a word that ends plainly, and what precedes the ten
     * characters that mktemp(1) makes up. */
    static const char first_word[] = "^(?<word>\\.?(?:tmp|(?=[0-9a-f]{6,}$)|[A-Za-z]+(?:[-. ]|_(?=\\d|.{8})|"
                                     "(?=\\d+(?:$|[-_.])))|[a-z]*(?=.{10})))";
    const char *extension = name_extension(name);
    struct buf family = {0};

    if (expression_matches(first_word, (struct bytes){name, strlen(name) - strlen(extension)}))
        glob_of_text(&family, expression_group("word"));
    buf_printf(&family, "*%s", extension);
    return buf_take(&family);
}

void strings_add_once(strings *list, struct map *seen, const char *word)
{
    if (set_add(seen, bytes_of(word)))
        strings_add(list, word);
}
