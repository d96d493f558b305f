/* Attaches the user's own files and directories to a bundle. */
#include "evidence/bundle/output.h"

#include <fts.h>

#include "base/error.h"
#include "base/path.h"

static int attach_file(struct output *output, const char *path, const char *name)
{
    AUTO(source) struct source *contents = source_open(path, NULL);
    if (!contents || output_attach(output, name, contents) < 0)
        return -1;
    return contents->problem ? fail("%s: %s", path, contents->problem) : 0;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links inside a directory are refused, not followed: what they lead to may not be meant for sharing. */
static int attach_tree(struct output *output, FTS *walk, const char *root, const char *root_name)
{
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        if (entry->fts_info != FTS_F)
            return fail("cannot attach %s: %s", entry->fts_path,
                        entry->fts_errno ? strerror(entry->fts_errno) : "it is not a regular file");

        AUTO_FREE char *name = xprintf("attachments/%s%s", root_name, path_below(entry->fts_path, root));
        if (attach_file(output, entry->fts_path, name) < 0)
            return -1;
    }
    return 0;
}

int output_attach_path(struct output *output, const char *path)
{
    AUTO_FREE char *root = realpath(path, NULL);
    if (!root)
        return fail_errno("%s", path);

    /* Keep the name that the user gave, even if it is a link. A path such as "." has none of its own. */
    AUTO_FREE char *given = path_absolute("/", path);
    const char *root_name = path_basename(streq(given, "/") ? root : given);

    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
    if (!walk)
        return fail_errno("%s", path);
    int result = attach_tree(output, walk, root, root_name);
    fts_close(walk);
    return result;
}
