/* Files and directories of the user's own, carried in a bundle. */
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

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links inside a directory are refused, not followed: what they lead to may not be meant for sharing. */
int output_attach_path(struct output *output, const char *path)
{
    AUTO_FREE char *root = realpath(path, NULL);
    AUTO_FREE char *given = path_absolute("/", path);
    if (!root)
        return fail_errno("%s", path);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    int result = walk ? 0 : fail_errno("%s", path);
    for (FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        AUTO_FREE char *name = xprintf("attachments/%s%s", path_basename(given[1] ? given : root),
                                       path_below(entry->fts_path, root));
        if (entry->fts_info == FTS_F)
            result = attach_file(output, entry->fts_path, name);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            result = fail("cannot attach %s: %s", entry->fts_path,
                          entry->fts_errno ? strerror(entry->fts_errno) : "it is not a regular file");
    }
    if (walk)
        fts_close(walk);
    return result;
}
