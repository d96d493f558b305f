/* Parses and writes a bundle's manifest.json, and checks the names of its members. */
#include "evidence/bundle/manifest.h"

#include <jansson.h>
#include <openssl/crypto.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

#define FORMAT_NAME "kernelsight-bundle"
#define FORMAT_VERSION 1
#define MEMBER_COUNT_LIMIT 4096
#define MEMBER_SIZE_LIMIT (1024 * GIB)
#define NAME_LIMIT 1024

static void json_cleanup(json_t **json)
{
    json_decref(*json);
}

const char *role_name(enum member_role role)
{
    static const char *const names[] = {
        [ROLE_CLAIMS] = "claims",
        [ROLE_STREAM] = "stream",
        [ROLE_ATTACHMENT] = "attachment",
    };
    return names[role];
}

static enum member_role parse_role(const char *name)
{
    if (streq(name, role_name(ROLE_CLAIMS)))
        return ROLE_CLAIMS;
    if (streq(name, role_name(ROLE_STREAM)))
        return ROLE_STREAM;
    return ROLE_ATTACHMENT;
}

static bool parse_digest(const char *hex, struct digest *digest)
{
    size_t size;
    return OPENSSL_hexstr2buf_ex((unsigned char *)digest->bytes, sizeof(digest->bytes), &size, hex, 0) &&
           size == sizeof(digest->bytes);
}

static bool is_plain_relative(const char *name)
{
    AUTO_FREE char *normal = path_absolute("/", name);
    return *name && strlen(name) <= NAME_LIMIT && streq(normal + 1, name) && utf8_valid(bytes_of(name));
}

int manifest_check_name(const struct manifest *manifest, const char *name)
{
    if (!is_plain_relative(name))
        return fail("the member name '%.200s' is not a plain relative path in UTF-8", name);

    bool clashes = path_below(name, MANIFEST_NAME) || path_below(name, SIGNATURE_NAME);
    vec_each(member, &manifest->members)
        clashes = clashes || path_below(name, member->name) || path_below(member->name, name);
    if (clashes)
        return fail("the member name '%s' is used twice", name);

    if (manifest->members.count == MEMBER_COUNT_LIMIT)
        return fail("a bundle holds at most %d members", MEMBER_COUNT_LIMIT);
    return 0;
}

static int parse_member(json_t *json, struct manifest *manifest)
{
    const char *name, *role, *sha256;
    json_int_t size;
    json_error_t json_error;
    if (json_unpack_ex(json, &json_error, 0, "{s:s,s:s,s:I,s:s}", "name", &name, "role", &role, "size", &size,
                       "sha256", &sha256) < 0)
        return fail("a member is malformed: %s", json_error.text);
    if (manifest_check_name(manifest, name) < 0)
        return -1;

    struct member member = {.role = parse_role(role)};
    json_int_t limit = member.role == ROLE_CLAIMS ? CLAIMS_LIMIT : MEMBER_SIZE_LIMIT;
    if (size < 0 || size > limit)
        return fail("the size of '%s' is not between 0 and %s", name, show_size((uint64_t)limit).text);
    if (!parse_digest(sha256, &member.sha256))
        return fail("the digest of '%s' is not SHA-256 in hexadecimal", name);

    member.name = xstrdup(name);
    member.size = (uint64_t)size;
    vec_push(&manifest->members, member);
    return 0;
}

int manifest_parse(struct bytes text, struct manifest *manifest)
{
    json_error_t json_error;
    AUTO(json) json_t *json = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &json_error);
    const char *format;
    int version;
    if (!json ||
        json_unpack_ex(json, &json_error, 0, "{s:s,s:i}", "format", &format, "version", &version) < 0)
        return fail("%s", json_error.text);
    if (!streq(format, FORMAT_NAME))
        return fail("it is not a KernelSight manifest");
    if (version != FORMAT_VERSION)
        return fail("bundle version %d needs a newer KernelSight", version);

    json_t *members, *defines = NULL;
    if (json_unpack(json, "{s:o,s?o}", "members", &members, "defines", &defines) < 0 ||
        !json_is_array(members))
        return fail("it has no list of members");
    for (size_t i = 0; i < json_array_size(members); i++)
        if (parse_member(json_array_get(members, i), manifest) < 0)
            return -1;

    for (size_t i = 0; i < json_array_size(defines); i++) {
        const char *define = json_string_value(json_array_get(defines, i));
        if (!define || !strchr(define, '='))
            return fail("a definition is not NAME=VALUE");
        strings_add(&manifest->defines, define);
    }
    return 0;
}

int manifest_print(const struct manifest *manifest, struct buf *text)
{
    json_t *members = json_array(), *defines = json_array();
    AUTO(json) json_t *json = json_pack("{s:s,s:i,s:o,s:o}", "format", FORMAT_NAME, "version", FORMAT_VERSION,
                                        "members", members, "defines", defines);

    vec_each(member, &manifest->members) {
        AUTO_FREE char *sha256 = digest_text(&member->sha256);
        json_array_append_new(members, json_pack("{s:s,s:s,s:I,s:s}", "name", member->name, "role",
                                                 role_name(member->role), "size", (json_int_t)member->size,
                                                 "sha256", sha256));
    }
    vec_each(define, &manifest->defines)
        if (json_array_append_new(defines, json_string(*define)) < 0)
            return fail("a bundle cannot keep -D %s, which is not UTF-8; write it in the claim itself",
                        *define);

    AUTO_FREE char *dumped = json_dumps(json, JSON_INDENT(2));
    if (!dumped || strlen(dumped) >= MANIFEST_LIMIT)
        return fail("the manifest is larger than the limit of %s", show_size(MANIFEST_LIMIT).text);
    buf_printf(text, "%s\n", dumped);
    return 0;
}

void manifest_cleanup(struct manifest *manifest)
{
    vec_each(member, &manifest->members)
        free(member->name);
    free(manifest->members.at);
    strings_cleanup(&manifest->defines);
    *manifest = (struct manifest){0};
}
