/*
 * The device stays the root's, since a new directory must not look like a mount point in an old one. So inode
 * numbers are made unique in their high bits, of which git keeps none.
 */
#include "collect/pack/shown_files.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/units.h"

/* These stay below 2^53, which JavaScript can still tell apart. */
#define NEW_FILE_BIT (UINT64_C(1) << 52)
#define DUPLICATE_SHIFT 32
#define BLOCK_SIZE 4096
#define SECTOR_SIZE 512
#define UNCHANGED_ID UINT32_MAX
/* With relatime, a read renews an atime of this age. */
#define ATIME_LIFE (24 * HOUR)

struct shown_file {
    const struct pack_file_fields *recorded;
    uint64_t inode; /* as it is shown */

    /* As the root was built. */
    int64_t ctime, mtime;
    mode_t mode;
    uint32_t links;
};

struct shown_owner {
    uint32_t uid, gid; /* or UNCHANGED_ID */
};

static struct statx_timestamp timestamp_of(int64_t time)
{
    return (struct statx_timestamp){.tv_sec = time / SECOND, .tv_nsec = (uint32_t)(MAX(time, 0) % SECOND)};
}

void shown_files_init(struct shown_files *files, const struct pack *pack)
{
    struct map taken = {0}; /* the set of the recorded inode numbers */
    uint64_t duplicates = 0;
    struct stat status;

    *files = (struct shown_files){.directory = map_get(&pack->files, bytes_of(pack->start->pack.directory))};
    files->device = stat("/", &status) == 0 ? status.st_dev : 0;

    map_each(entry, &pack->files) {
        const struct pack_file *file = entry->value;
        if (!file->fields->inode || file->same_as || lstat(entry->key, &status) < 0 ||
            status.st_dev != files->device)
            continue;

        uint64_t real = status.st_ino, shown = file->fields->inode;
        while (!set_add(&taken, KEY(shown)))
            shown = (uint32_t)shown | ++duplicates << DUPLICATE_SHIFT;
        *(struct shown_file *)map_make(&files->originals, KEY(real), sizeof(struct shown_file)) =
            (struct shown_file){
                .recorded = file->fields,
                .inode = shown,
                .ctime = file_time(status.st_ctim),
                .mtime = file_time(status.st_mtim),
                .mode = status.st_mode,
                .links = (uint32_t)status.st_nlink,
            };
    }
    set_cleanup(&taken);
}

void shown_files_cleanup(struct shown_files *files)
{
    map_cleanup(&files->originals);
    map_cleanup(&files->owners);
}

void shown_files_set_owner(struct shown_files *files, uint64_t inode, uint32_t uid, uint32_t gid)
{
    bool is_first = !map_get(&files->owners, KEY(inode));
    struct shown_owner *owner = map_make(&files->owners, KEY(inode), sizeof(*owner));

    if (is_first || uid != UNCHANGED_ID)
        owner->uid = uid;
    if (is_first || gid != UNCHANGED_ID)
        owner->gid = gid;
}

uint64_t shown_files_inode(const struct shown_files *files, uint64_t inode)
{
    const struct shown_file *file = map_get(&files->originals, KEY(inode));

    return file ? file->inode : inode | NEW_FILE_BIT;
}

static void edit_birth(struct statx *status, bool is_known, struct statx_timestamp time)
{
    status->stx_mask = is_known ? status->stx_mask | STATX_BTIME : status->stx_mask & ~STATX_BTIME;
    status->stx_btime = is_known ? time : (struct statx_timestamp){0};
}

/* On ext4 and its like, a new directory takes one block. */
static void edit_new_file(const struct shown_files *files, struct statx *status)
{
    uint64_t usual_size = files->directory->fields->size;

    edit_birth(status, files->directory->fields->has_btime, status->stx_mtime);
    if (S_ISDIR(status->stx_mode) && usual_size && usual_size % BLOCK_SIZE == 0) {
        status->stx_size = BLOCK_SIZE;
        status->stx_blocks = BLOCK_SIZE / SECTOR_SIZE;
    }
}

static void edit_original(const struct shown_file *file, bool is_unchanged, struct statx *status)
{
    const struct pack_file_fields *recorded = file->recorded;
    bool is_directory = S_ISDIR(status->stx_mode);

    /* cargo knows its compiler by this. */
    edit_birth(status, recorded->has_btime, timestamp_of(recorded->btime));
    status->stx_uid = (uint32_t)recorded->uid;
    status->stx_gid = (uint32_t)recorded->gid;

    /* Some file systems give every directory one link, however many are in it. */
    status->stx_nlink = is_directory && recorded->links == 1
                            ? 1
                            : status->stx_nlink + (uint32_t)recorded->links - file->links;
    if (is_directory)
        status->stx_size = recorded->size;
    if (is_directory || is_unchanged)
        status->stx_blocks = recorded->blocks;
    if (is_unchanged)
        status->stx_ctime = timestamp_of(recorded->ctime);

    /* The root has the user's rights in the place of the owner's. */
    if (status->stx_mode == file->mode &&
        (file->mode & ~(mode_t)(S_IFMT | S_IRWXU)) == (recorded->mode & ~(mode_t)S_IRWXU))
        status->stx_mode = (uint16_t)((file->mode & S_IFMT) | (recorded->mode & ALLPERMS));
}

/* Whether a read left the atime alone in the recording, by the rules of relatime. It never does in the root,
 * where each file has a new ctime. */
static bool kept_atime(const struct pack_file_fields *recorded, const struct shown_clock *clock)
{
    return recorded->atime > MAX(recorded->mtime, recorded->ctime) &&
           recorded->atime > shown_clock_latest(clock) - ATIME_LIFE;
}

void shown_files_edit_statx(const struct shown_files *files, const struct shown_clock *clock,
                            struct statx *status)
{
    if (makedev(status->stx_dev_major, status->stx_dev_minor) != files->device)
        return;

    uint64_t inode = status->stx_ino;
    int64_t atime = statx_time(status->stx_atime), mtime = statx_time(status->stx_mtime);
    const struct shown_file *file = map_get(&files->originals, KEY(inode));
    bool is_unchanged = file && statx_time(status->stx_ctime) == file->ctime && mtime == file->mtime &&
                        status->stx_mode == file->mode;

    /* The other times are the kernel's, and would lie in the command's future. */
    if (!is_unchanged && shown_clock_has_stamped(clock, mtime))
        status->stx_mtime = timestamp_of(shown_clock_convert(clock, mtime));
    status->stx_ctime = status->stx_mtime;
    if (is_unchanged && kept_atime(file->recorded, clock))
        status->stx_atime = timestamp_of(file->recorded->atime);
    else if (shown_clock_has_stamped(clock, atime))
        status->stx_atime = timestamp_of(shown_clock_convert(clock, atime));

    if (file)
        edit_original(file, is_unchanged, status);
    else
        edit_new_file(files, status);
    status->stx_ino = shown_files_inode(files, inode);

    const struct shown_owner *owner = map_get(&files->owners, KEY(inode));
    if (owner && owner->uid != UNCHANGED_ID)
        status->stx_uid = owner->uid;
    if (owner && owner->gid != UNCHANGED_ID)
        status->stx_gid = owner->gid;
}

static struct statx_timestamp timestamp_from(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

static struct timespec timespec_from(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

void shown_files_edit_stat(const struct shown_files *files, const struct shown_clock *clock,
                           struct stat *status)
{
    struct statx shown = {
        .stx_dev_major = major(status->st_dev),
        .stx_dev_minor = minor(status->st_dev),
        .stx_ino = status->st_ino,
        .stx_mode = (uint16_t)status->st_mode,
        .stx_nlink = (uint32_t)status->st_nlink,
        .stx_uid = status->st_uid,
        .stx_gid = status->st_gid,
        .stx_size = (uint64_t)status->st_size,
        .stx_blocks = (uint64_t)status->st_blocks,
        .stx_atime = timestamp_from(status->st_atim),
        .stx_mtime = timestamp_from(status->st_mtim),
        .stx_ctime = timestamp_from(status->st_ctim),
    };

    shown_files_edit_statx(files, clock, &shown);
    status->st_ino = shown.stx_ino;
    status->st_mode = shown.stx_mode;
    status->st_nlink = shown.stx_nlink;
    status->st_uid = shown.stx_uid;
    status->st_gid = shown.stx_gid;
    status->st_size = (off_t)shown.stx_size;
    status->st_blocks = (blkcnt_t)shown.stx_blocks;
    status->st_atim = timespec_from(shown.stx_atime);
    status->st_mtim = timespec_from(shown.stx_mtime);
    status->st_ctim = timespec_from(shown.stx_ctime);
}
