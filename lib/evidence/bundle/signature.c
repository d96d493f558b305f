/* Ed25519 keys and signatures, through OpenSSL. A `struct key` is an EVP_PKEY. */
#include "evidence/bundle/signature.h"

#include <openssl/pem.h>

#include "base/error.h"

enum key_half {
    PRIVATE_KEY,
    PUBLIC_KEY,
};

static void md_context_cleanup(EVP_MD_CTX **context)
{
    EVP_MD_CTX_free(*context);
}

static struct key *load_key(const char *path, enum key_half half)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(errno, "%s", path);
        return NULL;
    }

    EVP_PKEY *key = half == PRIVATE_KEY ? PEM_read_PrivateKey(file, NULL, NULL, NULL)
                                        : PEM_read_PUBKEY(file, NULL, NULL, NULL);
    fclose(file);
    if (key && EVP_PKEY_is_a(key, "ED25519"))
        return (struct key *)key;

    EVP_PKEY_free(key);
    if (half == PRIVATE_KEY)
        error_set(0,
                  "%s: not an Ed25519 private key in PEM; make one with: openssl genpkey -algorithm ed25519 "
                  "-out key.pem",
                  path);
    else
        error_set(0, "%s: not an Ed25519 public key in PEM; make one with: openssl pkey -in key.pem -pubout",
                  path);
    return NULL;
}

struct key *key_load_private(const char *path)
{
    return load_key(path, PRIVATE_KEY);
}

struct key *key_load_public(const char *path)
{
    return load_key(path, PUBLIC_KEY);
}

int key_sign(const struct key *key, struct bytes message, struct buf *signature)
{
    AUTO(md_context) EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = SIGNATURE_SIZE;
    if (EVP_DigestSignInit(context, NULL, NULL, NULL, (EVP_PKEY *)key) != 1 ||
        EVP_DigestSign(context, (uint8_t *)buf_reserve(signature, size), &size, (const uint8_t *)message.data,
                       message.size) != 1)
        return fail("OpenSSL could not sign the manifest");
    signature->size += size;
    return 0;
}

bool key_verifies(const struct key *key, struct bytes message, struct bytes signature)
{
    AUTO(md_context) EVP_MD_CTX *context = EVP_MD_CTX_new();
    return EVP_DigestVerifyInit(context, NULL, NULL, NULL, (EVP_PKEY *)key) == 1 &&
           EVP_DigestVerify(context, (const uint8_t *)signature.data, signature.size,
                            (const uint8_t *)message.data, message.size) == 1;
}

void key_free(struct key *key)
{
    EVP_PKEY_free((EVP_PKEY *)key);
}
