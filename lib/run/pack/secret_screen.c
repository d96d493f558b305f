/*
 * What is left out may make a replay diverge, so these rules are narrower than those of ks-redact. A test's
 * own keys and passwords are in source files, and stay.
 */
#include "run/pack/secret_screen.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/path.h"
#include "report/redact/secrets.h"

/* A shorter value, such as "postgres", is in many files that have nothing to do with the secret. */
#define SEARCHED_VALUE_LENGTH 16
#define WHITE_SPACE " \t\r\n"

/* In any directory, since a CI job's home can be anywhere. A directory stands for all that is in it. */
static const char *const credential_names[] = {
    ".ssh",
    ".gnupg",
    ".password-store",
    ".local/share/keyrings",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_ecdsa_sk",
    "id_ed25519_sk",
    ".netrc",
    ".git-credentials",
    ".config/git/credentials",
    "git-credentials-*.config",
    ".config/gh/hosts.yml",
    ".config/glab-cli",
    ".env",
    ".env.local",
    ".env.*.local",
    ".env.production",
    ".envrc",
    ".aws/credentials",
    ".aws/sso",
    ".aws/cli/cache",
    ".azure",
    ".config/gcloud",
    "gha-creds-*.json",
    ".boto",
    ".s3cfg",
    ".config/rclone/rclone.conf",
    ".kube/config",
    ".docker/config.json",
    "containers/auth.json",
    ".vault-token",
    ".terraformrc",
    "credentials.tfrc.json",
    ".config/sops",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    "composer/auth.json",
    ".composer/auth.json",
    ".m2/settings-security.xml",
    ".pgpass",
    ".my.cnf",
    ".mylogin.cnf",
    ".Xauthority",
    ".claude/.credentials.json",
    ".codex/auth.json",
    "huggingface/token",
    "huggingface/stored_tokens",
};

static const char *const credential_paths[] = {
    "/etc/shadow*",         "/etc/gshadow*",    "/etc/ssh/*_key",      "/etc/ssl/private",
    "/etc/pki/tls/private", "/etc/krb5.keytab", "/etc/apt/auth.conf*", "/etc/apt/auth.conf.d",
    "/run/secrets",         "/var/run/secrets", "/run/credentials",    "/tmp/krb5cc_*",
};

/* Settings that a run depends on, and to which CI services and package tools add tokens. */
static const char *const settings_names[] = {
    ".git/config",
    ".git/modules/**/config",
    ".gitconfig",
    ".config/git/config",
    ".npmrc",
    "npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pip.conf",
    "uv.toml",
    ".condarc",
    ".cargo/config",
    ".cargo/config.toml",
    ".bundle/config",
    ".m2/settings.xml",
    "gradle.properties",
    "NuGet.Config",
    ".aws/config",
    ".curlrc",
    ".wgetrc",
    ".env.*",
    "*.env",
};

/* A variable's name has one of the first anywhere, or one of the second as a word. */
static const char *const secret_parts[] = {"TOKEN",      "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE",
                                           "CREDENTIAL", "COOKIE", "APIKEY",   "WEBHOOK"};
static const char *const secret_words[] = {"KEY",   "KEYS", "PASS", "PWD", "AUTH",    "AUTHORIZATION",
                                           "CREDS", "PAT",  "DSN",  "JWT", "SESSION", "SSHPASS"};
static const char *const harmless_variables[] = {"PWD", "XDG_SESSION_*", "DESKTOP_SESSION",
                                                 "DBUS_SESSION_BUS_ADDRESS", "GIT_CONFIG_KEY_*"};
static const char *const harmless_values[] = {"", "0", "1", "true", "false", "yes", "no", "on", "off"};

struct secret_screen {
    struct pack_screen files;
    globs excluded, included, credentials, settings;
    strings values; /* of the secret variables, where they are long enough to search for */
    struct buf environment, hidden_variables;
};

static const struct secret_screen *screen_of(const struct pack_screen *files)
{
    return CONTAINER_OF(files, struct secret_screen, files);
}

/* A pattern that matches a directory covers what is in it. */
static bool matches_or_is_below(const globs *set, const char *path)
{
    AUTO_FREE char *prefix = xstrdup(path);

    for (char *end = strchr(prefix, '\0'); set->count && end && end > prefix; end = strrchr(prefix, '/')) {
        *end = '\0';
        if (globs_match(set, prefix))
            return true;
    }
    return false;
}

static enum omission screen_path(const struct pack_screen *files, const char *path)
{
    const struct secret_screen *screen = screen_of(files);

    if (matches_or_is_below(&screen->excluded, path) && !globs_exclude(&screen->excluded, path))
        return OMISSION_EXCLUDED;
    if (matches_or_is_below(&screen->included, path))
        return OMISSION_NONE;

    /* A Python environment is often called .env, and only a file of that name has secrets. */
    const char *environment = strstr(path, "/.env/");
    return matches_or_is_below(&screen->credentials, environment ? environment + strlen("/.env") : path)
               ? OMISSION_CREDENTIAL
               : OMISSION_NONE;
}

static bool has_recognisable_secret(struct bytes text)
{
    AUTO(secrets) struct secrets *secrets = secrets_new();

    secrets_learn(secrets, text);
    return secrets_count(secrets) > 0 || memmem(text.data, text.size, "<password>", strlen("<password>"));
}

bool secret_screen_finds_value(const struct secret_screen *screen, struct bytes data)
{
    vec_each(value, &screen->values)
        if (data.size && memmem(data.data, data.size, *value, strlen(*value)))
            return true;
    return false;
}

static enum omission screen_contents(const struct pack_screen *files, const strings *names, struct bytes head)
{
    const struct secret_screen *screen = screen_of(files);
    bool is_settings = false;

    vec_each(name, names) {
        if (matches_or_is_below(&screen->included, *name))
            return OMISSION_NONE;
        is_settings |= globs_match(&screen->settings, *name);
    }
    return secret_screen_finds_value(screen, head) || (is_settings && has_recognisable_secret(head))
               ? OMISSION_SECRET
               : OMISSION_NONE;
}

/* Variables. */

static bool matches_name(const strings *patterns, const char *name)
{
    vec_each(pattern, patterns)
        if (glob_match_word(*pattern, name))
            return true;
    return false;
}

/* Returns a copy in which a phrase that only looks like the name of a secret is overwritten. */
static char *without_phrase(const char *text, const char *phrase)
{
    char *copy = xstrdup(text);

    for (char *found; (found = strcasestr(copy, phrase));)
        memset(found, '-', strlen(phrase));
    return copy;
}

static bool has_secret_name(const char *name)
{
    AUTO_FREE char *words = without_phrase(name, "TOKENIZER");

    for (size_t i = 0; i < LENGTH(harmless_variables); i++)
        if (glob_match_word(harmless_variables[i], name))
            return false;
    for (size_t i = 0; i < LENGTH(secret_parts); i++)
        if (strcasestr(words, secret_parts[i]))
            return true;
    for (char *rest = words, *word; (word = strsep(&rest, "_-.:/"));)
        for (size_t i = 0; i < LENGTH(secret_words); i++)
            if (strcasecmp(word, secret_words[i]) == 0)
                return true;
    return false;
}

static bool is_harmless_value(const char *value)
{
    for (size_t i = 0; i < LENGTH(harmless_values); i++)
        if (strcasecmp(value, harmless_values[i]) == 0)
            return true;
    return false;
}

static bool is_worth_searching_for(const char *value)
{
    bool has_digit = false, has_letter = false;

    for (const char *c = value; *c; c++) {
        has_digit |= isdigit((uint8_t)*c) != 0;
        has_letter |= isalpha((uint8_t)*c) != 0;
    }
    return has_digit && has_letter && strlen(value) >= SEARCHED_VALUE_LENGTH;
}

/*
 * Returns the secrets that the value shows by itself, or NULL. `known` has learned from other values too, and
 * would find a test database's password "postgres" in $PATH. It only saves making a set for each variable.
 */
static struct secrets *recognise(struct secrets *known, const char *value)
{
    AUTO_FREE char *text = without_phrase(value, "jobserver-auth");

    secrets_learn(known, bytes_of(text));
    if (!secrets_find(known, bytes_of(text)))
        return NULL;

    AUTO(secrets) struct secrets *own = secrets_new();
    secrets_learn(own, bytes_of(text));
    return secrets_count(own) ? TAKE(own) : NULL;
}

/* A program may use only a part of a value, such as a URL's password, or drop the newline at its end. */
static void add_searched_values(struct secret_screen *screen, const char *value,
                                const struct secrets *recognised)
{
    AUTO_FREE char *whole = xstrdup(value + strspn(value, WHITE_SPACE));
    AUTO_FREE char *parts = xstrdup(value);

    for (size_t size = strlen(whole); size && strchr(WHITE_SPACE, whole[size - 1]); size--)
        whole[size - 1] = '\0';
    if (is_worth_searching_for(whole))
        strings_add(&screen->values, whole);

    for (char *rest = parts, *part; recognised && (part = strsep(&rest, WHITE_SPACE ":@&?;,\"'"));)
        if (is_worth_searching_for(part) && !streq(part, whole) && secrets_find(recognised, bytes_of(part)))
            strings_add(&screen->values, part);
}

/* Returns whether the variable is a secret, and notes what else is to be left out because of it. */
static bool screen_variable(struct secret_screen *screen, struct secrets *known, const char *name,
                            const char *value)
{
    struct stat status;

    /* Such a variable says where the secret is, as GOOGLE_APPLICATION_CREDENTIALS does. */
    if (has_secret_name(name) && !is_harmless_value(value) && stat(value, &status) == 0) {
        if (S_ISREG(status.st_mode)) {
            AUTO_FREE char *path = realpath(value, NULL);
            if (path)
                globs_add_path(&screen->credentials, path);
        }
        if (S_ISREG(status.st_mode) || *value == '/')
            return false;
    }

    AUTO(secrets) struct secrets *recognised = recognise(known, value);
    if (!recognised && (!has_secret_name(name) || is_harmless_value(value)))
        return false;
    add_searched_values(screen, value, recognised);
    return true;
}

static void screen_variables(struct secret_screen *screen, const struct screen_options *options,
                             char *const *environment)
{
    AUTO(secrets) struct secrets *known = secrets_new();
    AUTO(strings) strings candidates = {0};

    for (char *const *variable = environment; *variable; variable++) {
        AUTO_FREE char *name = xmemdup(*variable, strcspn(*variable, "="));
        const char *value = *variable + strlen(name);

        value += *value == '=';
        bool secret = !matches_name(&options->included, name) && screen_variable(screen, known, name, value);
        if (secret || matches_name(&options->excluded, name))
            buf_item(&screen->hidden_variables, name);
        else
            strings_add(&candidates, *variable);
    }

    /* A secret is often a part of another variable too, such as a URL. */
    vec_each(variable, &candidates) {
        AUTO_FREE char *name = xmemdup(*variable, strcspn(*variable, "="));

        if (secret_screen_finds_value(screen, bytes_of(*variable)) && !matches_name(&options->included, name))
            buf_item(&screen->hidden_variables, name);
        else
            buf_item(&screen->environment, *variable);
    }
}

static void add_anywhere(globs *set, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *pattern = xprintf("/**/%s", names[i]);
        globs_add(set, "/", pattern);
    }
}

struct secret_screen *secret_screen_new(const struct screen_options *options, const char *directory,
                                        char *const *environment)
{
    struct secret_screen *screen = NEW(struct secret_screen);

    screen->files = (struct pack_screen){screen_path, screen_contents};
    globs_add_typed(&screen->excluded, directory, &options->excluded);
    globs_add_typed(&screen->included, directory, &options->included);
    add_anywhere(&screen->settings, settings_names, LENGTH(settings_names));
    add_anywhere(&screen->credentials, credential_names, LENGTH(credential_names));
    for (size_t i = 0; i < LENGTH(credential_paths); i++)
        globs_add(&screen->credentials, "/", credential_paths[i]);

    screen_variables(screen, options, environment);
    return screen;
}

void secret_screen_follow(struct secret_screen *screen, const struct pack *pack)
{
    map_each(entry, &pack->files) {
        const struct pack_file *file = entry->value;
        enum omission omitted = omission_of(file->fields->omitted);

        if (omitted == OMISSION_EXCLUDED)
            globs_add_path(&screen->excluded, entry->key);
        else if (omitted == OMISSION_CREDENTIAL || omitted == OMISSION_SECRET)
            globs_add_path(&screen->credentials, entry->key);
        else if (file->blob && screen_path(&screen->files, entry->key))
            globs_add_path(&screen->included, entry->key);
    }
}

static bool matches_any_path(const globs *set, const struct map *files)
{
    map_each(entry, files)
        if (matches_or_is_below(set, entry->key))
            return true;
    return false;
}

bool secret_screen_pattern_matches(const char *pattern, const struct pack *pack)
{
    AUTO(globs) globs set = {0};

    list_each(name, pack->start->pack.hidden_variables)
        if (glob_match_word(pattern, name))
            return true;
    globs_add_typed(&set, pack->start->pack.directory, &(strings){.at = (char **)&pattern, .count = 1});
    return *pattern == '!' || globs_match(&set, "/dev/stdin") || matches_any_path(&set, &pack->files) ||
           matches_any_path(&set, &pack->results);
}

const struct pack_screen *secret_screen_of_files(const struct secret_screen *screen)
{
    return &screen->files;
}

struct bytes secret_screen_environment(const struct secret_screen *screen)
{
    return buf_bytes(&screen->environment);
}

struct bytes secret_screen_hidden_variables(const struct secret_screen *screen)
{
    return buf_bytes(&screen->hidden_variables);
}

void secret_screen_free(struct secret_screen *screen)
{
    if (!screen)
        return;

    globs_cleanup(&screen->excluded);
    globs_cleanup(&screen->included);
    globs_cleanup(&screen->credentials);
    globs_cleanup(&screen->settings);
    strings_cleanup(&screen->values);
    buf_cleanup(&screen->environment);
    buf_cleanup(&screen->hidden_variables);
    free(screen);
}
