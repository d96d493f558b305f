/* Resolves the user's grants, and adds those that every command needs. */
#include "run/jail/grants.h"

#include <glob.h>
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

#define GRANT_LIMIT 500

/* The system's programs and libraries, and the few settings without which they do not work. None holds a
 * secret. */
static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/perl",
    "/etc/python3*",
    "/etc/java*",
    "/sys/devices/system/cpu",
};
static const char *const system_devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                             "/dev/random", "/dev/urandom", "/dev/tty"};

const struct path_grant *grants_find(const struct grants *grants, const char *path)
{
    const struct path_grant *found = NULL;

    vec_each(grant, &grants->paths) {
        if (!path_below(path, grant->path))
            continue;
        /* Of two grants for the same path, the writable one wins. */
        if (!found || strlen(grant->path) > strlen(found->path) ||
            (streq(grant->path, found->path) && grant->writable))
            found = grant;
    }
    return found;
}

enum grant_mode {
    GRANT_READ,
    GRANT_WRITE,
};

static int add_path(struct grants *grants, const char *given, enum grant_mode mode)
{
    struct stat status;
    AUTO_FREE char *path = realpath(given, NULL);
    if (!path || stat(path, &status) < 0)
        return -1;

    bool device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
    vec_push(&grants->paths, (struct path_grant){.path = TAKE(path),
                                                 .given_path = path_absolute(grants->directory, given),
                                                 .writable = mode == GRANT_WRITE,
                                                 .directory = S_ISDIR(status.st_mode),
                                                 .device = device});
    return 0;
}

static int add_overlay(struct grants *grants, const char *given)
{
    if (add_path(grants, given, GRANT_WRITE) < 0)
        return fail_errno("--overlay %s", given);

    struct path_grant *added = &grants->paths.at[grants->paths.count - 1];
    if (!added->directory || streq(added->path, "/"))
        return fail("--overlay %s: it must be a directory other than /", given);
    added->overlay = true;

    /* Any mount inside it would come from the host's directory, so that writes there would last. */
    for (const struct path_grant *other = grants->paths.at; other < added; other++)
        if (!other->overlay && !streq(other->path, added->path) && path_below(other->path, added->path))
            return fail("--overlay %s holds another grant, %s", given, other->given_path);
        else if (!other->overlay && other->writable && streq(other->path, added->path))
            return fail("%s is granted with both --overlay and --write", given);
    return 0;
}

/* Adds a grant that the user did not ask for. A path that does not exist is skipped. */
static void add_implied(struct grants *grants, const char *given, enum grant_mode mode)
{
    if (add_path(grants, given, mode) < 0)
        return;

    /*
     * It must not make a part of a writable grant read-only. It is taken off the list while we look for a
     * grant that covers it.
     */
    struct path_grant *added = &grants->paths.at[--grants->paths.count];
    const struct path_grant *covering = grants_find(grants, added->path);
    added->writable |= covering && covering->writable;
    added->overlay = covering && covering->overlay;
    added->implied = true;
    grants->paths.count++;
}

static void add_system(struct grants *grants)
{
    glob_t found = {0};
    for (size_t i = 0; i < LENGTH(system_paths); i++)
        glob(system_paths[i], GLOB_NOMAGIC | (i ? GLOB_APPEND : 0), NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_implied(grants, found.gl_pathv[i], GRANT_READ);
    globfree(&found);

    for (size_t i = 0; i < LENGTH(system_devices); i++)
        add_implied(grants, system_devices[i], GRANT_WRITE);
}

static char *find_program(const char *command)
{
    AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");
    struct stat status;
    if (strstr(command, "/../")) /* the directories that it passes through may not exist in the jail */
        return file_resolve(command);
    if (strchr(command, '/'))
        return xstrdup(command);

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xprintf("%s/%s", *directory ? directory : ".", command);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

static int add_socket(struct grants *grants, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return fail("--connect unix:%s: there is no socket with that path", path);
    vec_push(&grants->sockets, (struct socket_file){status.st_dev, status.st_ino});
    add_implied(grants, path, GRANT_READ);
    return 0;
}

static int add_named_peer(struct grants *grants, const char *text)
{
    const char *colon = strchr(text, ':');
    int64_t port;
    struct addrinfo *found;
    if (!colon || colon == text || parse_number(colon + 1, &port) < 0 || !port || port > UINT16_MAX)
        return fail("--connect %s: write IP:PORT, [IPV6]:PORT, HOST:PORT or unix:PATH", text);

    AUTO_FREE char *host = xmemdup(text, (size_t)(colon - text));
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return fail("--connect %s: %s", text, gai_strerror(error));

    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        struct address address;
        address_from_sockaddr(each->ai_addr, each->ai_addrlen, &address);
        address.port = (uint16_t)port;
        if (!grants_allow_peer(grants, &address))
            vec_push(&grants->peers, address);
        buf_printf(&grants->hosts, "%s %s\n", show_ip(address).text, host);
    }
    freeaddrinfo(found);
    return 0;
}

static int add_peer(struct grants *grants, const char *text)
{
    struct address address;
    if (starts_with(text, UNIX_PREFIX))
        return add_socket(grants, text + strlen(UNIX_PREFIX));
    if (!address_parse(text, &address) || !address.port)
        return add_named_peer(grants, text);
    if (!grants_allow_peer(grants, &address))
        vec_push(&grants->peers, address);
    return 0;
}

static int outer_first(const void *left, const void *right)
{
    const struct path_grant *a = left, *b = right;
    int order = COMPARE(strlen(a->path), strlen(b->path)) ?: strcmp(a->path, b->path);
    return order ?: COMPARE(b->writable, a->writable);
}

int grants_resolve(const struct grant_options *options, const char *command, struct grants *grants)
{
    struct stat status;
    if (options->reads.count + options->writes.count + options->overlays.count + options->peers.count >
        GRANT_LIMIT)
        return fail("there can be at most %d grants; grant a directory that holds several", GRANT_LIMIT);

    grants->directory = getcwd(NULL, 0);
    if (!grants->directory)
        return fail_errno("cannot find the working directory");

    vec_each(path, &options->reads)
        if (add_path(grants, *path, GRANT_READ) < 0)
            return fail_errno("--read %s", *path);
    vec_each(path, &options->writes) {
        if (add_path(grants, *path, GRANT_WRITE) == 0)
            continue;
        if (errno == ENOENT)
            return fail("--write %s: it does not exist; make it first, or grant its directory", *path);
        return fail_errno("--write %s", *path);
    }

    vec_each(path, &options->overlays)
        if (add_overlay(grants, *path) < 0)
            return -1;

    buf_puts(&grants->hosts, "127.0.0.1 localhost\n::1 localhost\n");
    vec_each(peer, &options->peers)
        if (add_peer(grants, *peer) < 0)
            return -1;

    add_system(grants);
    grants->program = find_program(command);
    if (grants->program && stat(grants->program, &status) == 0 && S_ISREG(status.st_mode))
        add_implied(grants, grants->program, GRANT_READ);

    vec_sort(&grants->paths, outer_first);
    return 0;
}

bool grants_allow_peer(const struct grants *grants, const struct address *peer)
{
    vec_each(granted, &grants->peers)
        if (memcmp(granted, peer, sizeof(*peer)) == 0)
            return true;
    return false;
}

void grants_cleanup(struct grants *grants)
{
    vec_each(grant, &grants->paths) {
        free(grant->path);
        free(grant->given_path);
    }
    free(grants->paths.at);
    free(grants->peers.at);
    free(grants->sockets.at);
    buf_cleanup(&grants->hosts);
    free(grants->directory);
    free(grants->program);
}
