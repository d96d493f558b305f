/* Writes a bundle. */
#pragma once

#include "base/file.h"
#include "evidence/bundle/manifest.h"
#include "evidence/bundle/signature.h"

struct packer;

/* A NULL path writes to standard output. A file appears only when packer_finish() succeeds. */
struct packer *packer_open(const char *path);
/* Starts a member and returns its number. Writes to different members may alternate. */
int packer_add(struct packer *packer, const char *name, enum member_role role);
int packer_write(struct packer *packer, int member, struct bytes data);
/* Adds NAME=VALUE to the manifest's definitions for the claims. */
void packer_define(struct packer *packer, const char *definition);
/* Signs with `key` unless that is NULL. */
int packer_finish(struct packer *packer, const struct key *key);
/* The file that it writes, or NULL for standard output. */
const struct atomic_file *packer_file(const struct packer *packer);
void packer_free(struct packer *packer);
DEFINE_CLEANUP(packer)
