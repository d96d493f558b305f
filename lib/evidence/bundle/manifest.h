/* A bundle's table of contents. */
#pragma once

#include "base/digest.h"
#include "base/units.h"

#define MANIFEST_NAME "manifest.json"
#define SIGNATURE_NAME "manifest.sig"
#define MANIFEST_LIMIT (4 * MIB)
#define CLAIMS_LIMIT MIB

enum member_role {
    ROLE_CLAIMS,
    ROLE_STREAM,
    ROLE_ATTACHMENT, /* also stands for any role from a later release */
};

struct member {
    char *name;
    enum member_role role;
    uint64_t size;
    struct digest sha256;
};

struct manifest {
    VEC(struct member) members;
    strings defines; /* NAME=VALUE, for the claims */
};

const char *role_name(enum member_role role);
/* Refuses a name that could reach outside a directory or that clashes with a member already listed. */
int manifest_check_name(const struct manifest *manifest, const char *name);
/* These convert from and to the JSON text of MANIFEST_NAME. */
int manifest_parse(struct bytes text, struct manifest *manifest);
int manifest_print(const struct manifest *manifest, struct buf *text);
void manifest_cleanup(struct manifest *manifest);
