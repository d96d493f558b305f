/* Paths as text. Nothing here looks at a file system. */
#include "base/path.h"

bool path_next(const char **rest, struct bytes *component)
{
    for (const char *at = *rest;;) {
        while (*at == '/')
            at++;
        const char *end = strchrnul(at, '/');
        if (end - at == 1 && *at == '.') {
            at = end;
            continue;
        }

        *component = (struct bytes){at, (size_t)(end - at)};
        *rest = end;
        return end > at;
    }
}

void path_append(struct buf *path, struct bytes component)
{
    if (bytes_equal(component, bytes_of(".."))) {
        const char *slash = path->size ? memrchr(path->data, '/', path->size) : NULL;
        path->size = slash ? (size_t)(slash - path->data) : 0;
        return;
    }

    buf_char(path, '/');
    buf_add(path, component.data, component.size);
}

char *path_absolute(const char *base, const char *path)
{
    struct buf result = {0};
    struct bytes component;
    if (*path != '/')
        while (path_next(&base, &component))
            path_append(&result, component);
    while (path_next(&path, &component))
        path_append(&result, component);

    if (!result.size)
        buf_char(&result, '/');
    return buf_take(&result);
}

bool path_is_normal(const char *path)
{
    if (*path != '/')
        return false;

    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *end = slash + 1;
        while (*end == '.' && end - slash <= 2)
            end++;

        /* The component is empty, "." or "..". */
        if (!*end || *end == '/')
            return streq(path, "/");
    }
    return true;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_library(const char *path)
{
    return ends_with(path, ".so") || strstr(path_basename(path), ".so.");
}

char *path_dirname(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xmemdup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_below(const char *path, const char *root)
{
    if (streq(root, "/")) {
        if (*path != '/')
            return NULL;
        return streq(path, "/") ? path + 1 : path;
    }

    size_t length = strlen(root);
    bool inside = strncmp(path, root, length) == 0 && (path[length] == '/' || path[length] == '\0');
    return inside ? path + length : NULL;
}

const char *path_shorten(const char *path, const char *directory)
{
    const char *rest = *directory && !streq(directory, "/") ? path_below(path, directory) : NULL;
    if (!rest)
        return path;
    return *rest ? rest + 1 : ".";
}
