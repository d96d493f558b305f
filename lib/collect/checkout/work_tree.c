/*
 * Reads the project through libgit2. The git command will not do, because it runs programs that the
 * repository's configuration names, and the recorded command can write that configuration.
 *
 * Like git status, a listing reads only the files whose metadata differs from that in the index.
 */
#include "collect/checkout/work_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/units.h"
#include "evidence/file_role.h"

#define FILE_COUNT_LIMIT 1000000
#define DEPTH_LIMIT 200
#define CONTENTS_LIMIT (8 * MIB)
/* Once a listing has read this much, any further file but code is compared by its metadata. */
#define HASHING_LIMIT (256 * MIB)
#define ABBREVIATED_LENGTH 12
/* A file that was modified this shortly before a listing can change again without getting a new time. */
#define TIMESTAMP_GRANULARITY (20 * MILLISECOND)

struct listing_walk {
    const struct work_tree *tree;
    const struct listing_options *options;
    git_index *index; /* may be NULL */
    int64_t index_time;
    int64_t hashed;                 /* in bytes */
    struct map earlier_directories; /* a set of those that hold files of the earlier listing */
    struct map *files;
};

static int fail_git(const char *what)
{
    return fail("%s: %s", what, git_error_last() ? git_error_last()->message : "unknown error");
}

static int note_tip(const char *name, void *context)
{
    struct work_tree *tree = context;
    git_oid id;

    if (git_reference_name_to_id(&id, tree->repository, name) == 0)
        vec_push(&tree->first_tips, id);
    return 0;
}

int work_tree_open(const char *directory, const char *home, struct work_tree *tree)
{
    git_libgit2_init();
    /* That check guards against a stranger's configuration running programs, which libgit2 never does. */
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);

    /* Under sudo our own HOME is root's, and the user's list of files to ignore is in theirs. */
    if (*home && !streq(home, getenv("HOME") ?: "")) {
        AUTO_FREE char *settings = xprintf("%s/.config/git", home);
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_GLOBAL, home);
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_XDG, settings);
    }

    tree->top = xstrdup(directory);
    tree->opened_at = host_now();

    int error = git_repository_open_ext(&tree->repository, directory, 0, NULL);
    if (error == GIT_ENOTFOUND)
        return 0;
    if (error < 0)
        return fail_git("cannot read the git repository");

    /* A directory that the repository above it ignores is a project of its own. */
    const char *top = git_repository_workdir(tree->repository);
    AUTO_FREE char *resolved = top ? file_resolve(top) : NULL;
    const char *below = resolved ? path_below(directory, resolved) : NULL;
    int ignored = 0;
    if (!below ||
        (*below && git_ignore_path_is_ignored(&ignored, tree->repository, below + 1) == 0 && ignored)) {
        git_repository_free(TAKE(tree->repository));
        return 0;
    }

    replace_string(&tree->top, TAKE(resolved));
    note_tip("HEAD", tree);
    git_reference_foreach_name(tree->repository, note_tip, tree);
    return 0;
}

bool work_tree_read(const struct work_tree *tree, const char *path, struct buf *out)
{
    AUTO_FREE char *absolute = path_absolute(tree->top, path);
    AUTO_FREE char *target = file_link_target(absolute);
    if (target) {
        buf_puts(out, target);
        return true;
    }

    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(absolute, &status);
    if (fd < 0 || status.st_size > CONTENTS_LIMIT)
        return false;

    ssize_t size = fd_read_at(fd, buf_reserve(out, (size_t)status.st_size), (size_t)status.st_size, 0);
    out->size += (size_t)MAX(size, 0);
    return size >= 0;
}

static bool is_same_state(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           file_time(a->st_mtim) == file_time(b->st_mtim) && file_time(a->st_ctim) == file_time(b->st_ctim);
}

static bool is_same_time(git_index_time indexed, struct timespec time)
{
    return indexed.seconds == (int32_t)time.tv_sec && indexed.nanoseconds == (uint32_t)time.tv_nsec;
}

static bool is_as_indexed(const struct listing_walk *walk, const git_index_entry *entry,
                          const struct stat *status)
{
    return is_same_time(entry->mtime, status->st_mtim) && is_same_time(entry->ctime, status->st_ctim) &&
           entry->file_size == (uint32_t)status->st_size && file_time(status->st_ctim) < walk->index_time;
}

static void hash_file(struct listing_walk *walk, const char *path, struct tree_file *file)
{
    const struct work_tree *tree = walk->tree;
    AUTO_FREE char *absolute = path_absolute(tree->top, path);
    AUTO_FREE char *text = file_link_target(absolute);

    if (!text && (file->status.st_size <= HASHING_LIMIT - walk->hashed || file_is_code(path))) {
        walk->hashed += file->status.st_size;

        /* The repository's own hashing converts line endings as git add would. */
        int error = tree->repository ? git_repository_hashfile(&file->id, tree->repository, absolute,
                                                               GIT_OBJECT_BLOB, path)
                                     : git_odb_hashfile(&file->id, absolute, GIT_OBJECT_BLOB);
        if (error == 0)
            return;
    }

    if (!text)
        text = xprintf("%jd %jd", (intmax_t)file->status.st_size, (intmax_t)file_time(file->status.st_ctim));
    git_odb_hash(&file->id, text, strlen(text), GIT_OBJECT_BLOB);
}

static bool is_left_out(const struct listing_walk *walk, const char *path)
{
    AUTO_FREE char *absolute = path_absolute(walk->tree->top, path);
    int ignored = 0;

    if (file_role_of(path) == ROLE_CACHE || globs_match(&walk->tree->left_out, absolute))
        return true;
    return walk->tree->repository &&
           git_ignore_path_is_ignored(&ignored, walk->tree->repository, path) == 0 && ignored;
}

static int list_file(struct listing_walk *walk, const char *path, const struct stat *status)
{
    const struct listing_options *options = walk->options;
    const git_index_entry *entry = walk->index ? git_index_get_bypath(walk->index, path, 0) : NULL;
    const struct tree_file *earlier = options->earlier ? map_get(options->earlier, bytes_of(path)) : NULL;
    if (file_is_own(status) || (!entry && !earlier && is_left_out(walk, path)))
        return 0;
    if (walk->files->entries.count == FILE_COUNT_LIMIT)
        return fail("it has more than %s files", show_count(FILE_COUNT_LIMIT).text);

    struct tree_file *file = map_make(walk->files, bytes_of(path), sizeof(*file));
    file->status = *status;
    if (earlier && is_same_state(&earlier->status, status) &&
        file_time(status->st_ctim) < walk->tree->opened_at - TIMESTAMP_GRANULARITY) {
        file->id = earlier->id;
    } else if (entry && is_as_indexed(walk, entry, status)) {
        file->id = entry->id;
    } else {
        hash_file(walk, path, file);
        if (options->keeps_contents && options->keeps_contents(path))
            file->has_contents = work_tree_read(walk->tree, path, &file->contents);
    }
    return 0;
}

/* `path` ends in a slash. */
static bool is_worth_entering(const struct listing_walk *walk, const char *path)
{
    return (walk->index && git_index_find_prefix(NULL, walk->index, path) == 0) ||
           map_get(&walk->earlier_directories, bytes_of(path)) || !is_left_out(walk, path);
}

/* `prefix` is the directory's relative path with a slash at its end, or "" for the top. */
static int list_directory(struct listing_walk *walk, const char *prefix, int depth)
{
    AUTO_FREE char *absolute = path_absolute(walk->tree->top, prefix);
    if (depth > DEPTH_LIMIT)
        return fail("its directories nest more than %d deep", DEPTH_LIMIT);

    /* Like git, pass over a directory that is gone or belongs to someone else, such as a container's volume.
     */
    DIR *directory = opendir(absolute);
    if (!directory)
        return depth && (errno == EACCES || errno == ENOENT) ? 0 : fail_errno("cannot list %s", absolute);

    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(directory));) {
        struct stat status;
        if (streq(entry->d_name, ".") || streq(entry->d_name, "..") || streq(entry->d_name, ".git") ||
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;

        AUTO_FREE char *path = xprintf("%s%s%s", prefix, entry->d_name, S_ISDIR(status.st_mode) ? "/" : "");
        if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
            result = list_file(walk, path, &status);
        else if (S_ISDIR(status.st_mode) && is_worth_entering(walk, path))
            result = list_directory(walk, path, depth + 1);
    }
    closedir(directory);
    return result;
}

static int open_index(struct listing_walk *walk)
{
    struct stat status;
    if (git_repository_index(&walk->index, walk->tree->repository) < 0 ||
        git_index_read(walk->index, true) < 0)
        return fail_git("cannot read git's index");

    if (stat(git_index_path(walk->index), &status) == 0)
        walk->index_time = file_time(status.st_mtim);
    return 0;
}

int work_tree_list(const struct work_tree *tree, const struct listing_options *options, struct map *files)
{
    struct listing_walk walk = {.tree = tree, .options = options, .files = files};

    for (size_t i = 0; options->earlier && i < options->earlier->entries.count; i++) {
        const char *path = options->earlier->entries.at[i].key;
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            map_put(&walk.earlier_directories, (struct bytes){path, (size_t)(slash + 1 - path)})->value =
                &walk;
    }

    int result = tree->repository && open_index(&walk) < 0 ? -1 : list_directory(&walk, "", 0);
    git_index_free(walk.index);
    map_clear(&walk.earlier_directories, NULL);
    return result;
}

static void free_tree_file(void *value)
{
    buf_cleanup(&((struct tree_file *)value)->contents);
    free(value);
}

void tree_files_cleanup(struct map *files)
{
    map_clear(files, free_tree_file);
}

bool work_tree_earlier_contents(const struct work_tree *tree, const struct tree_file *file, struct buf *out)
{
    git_blob *blob;

    if (file->has_contents) {
        buf_add(out, file->contents.data, file->contents.size);
        return true;
    }
    if (!tree->repository || file->status.st_size > CONTENTS_LIMIT ||
        git_blob_lookup(&blob, tree->repository, &file->id) < 0)
        return false;

    buf_add(out, git_blob_rawcontent(blob), git_blob_rawsize(blob));
    git_blob_free(blob);
    return true;
}

char *work_tree_object_path(const struct work_tree *tree, const struct tree_file *file)
{
    char name[GIT_OID_HEXSZ + sizeof("/")] = "";
    if (!tree->repository)
        return NULL;

    AUTO_FREE char *directory = file_resolve(git_repository_commondir(tree->repository));
    git_oid_pathfmt(name, &file->id);
    return xprintf("%s/objects/%s", directory, name);
}

git_tree *work_tree_head(const struct work_tree *tree, struct buf *name)
{
    git_oid id;
    git_commit *commit;
    git_tree *files = NULL;
    if (!tree->repository || git_reference_name_to_id(&id, tree->repository, "HEAD") < 0 ||
        git_commit_lookup(&commit, tree->repository, &id) < 0)
        return NULL;

    buf_add(name, git_oid_tostr_s(&id), ABBREVIATED_LENGTH);
    git_commit_tree(&files, commit);
    git_commit_free(commit);
    return files;
}

uint64_t work_tree_new_commits(const struct work_tree *tree)
{
    git_revwalk *walk;
    uint64_t count = 0;
    if (!tree->repository || git_revwalk_new(&walk, tree->repository) < 0)
        return 0;

    git_revwalk_push_head(walk);
    git_revwalk_push_glob(walk, "heads");
    vec_each(tip, &tree->first_tips)
        git_revwalk_hide(walk, tip);

    /* A commit that was only fetched during the run is older than the run. */
    for (git_oid id; git_revwalk_next(&id, walk) == 0;) {
        git_commit *commit;
        if (git_commit_lookup(&commit, tree->repository, &id) < 0)
            continue;
        count += git_commit_time(commit) >= tree->opened_at / SECOND;
        git_commit_free(commit);
    }
    git_revwalk_free(walk);
    return count;
}

void work_tree_cleanup(struct work_tree *tree)
{
    if (!tree->top)
        return;

    git_repository_free(tree->repository);
    git_libgit2_shutdown();
    globs_cleanup(&tree->left_out);
    free(tree->first_tips.at);
    free(tree->top);
}
