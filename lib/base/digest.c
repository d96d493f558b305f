#include "base/digest.h"

#include <openssl/evp.h>

/* A hasher is OpenSSL's context under a name that keeps its headers out of ours. */
static EVP_MD_CTX *context(struct hasher *hasher)
{
    return (EVP_MD_CTX *)hasher;
}

struct hasher *hasher_new(void)
{
    EVP_MD_CTX *fresh = EVP_MD_CTX_new();
    if (!fresh || !EVP_DigestInit_ex(fresh, EVP_sha256(), NULL))
        abort(); /* every provider has SHA-256, and a made-up digest could pass a claim */
    return (struct hasher *)fresh;
}

void hasher_add(struct hasher *hasher, const void *data, size_t size)
{
    EVP_DigestUpdate(context(hasher), data, size);
}

struct digest hasher_finish(struct hasher *hasher)
{
    struct digest digest;
    EVP_DigestFinal_ex(context(hasher), (unsigned char *)digest.bytes, NULL);
    EVP_DigestInit_ex(context(hasher), NULL, NULL);
    return digest;
}

void hasher_free(struct hasher *hasher)
{
    EVP_MD_CTX_free(context(hasher));
}

char *digest_text(const struct digest *digest)
{
    struct buf text = {0};
    buf_hex(&text, digest_bytes(digest));
    return buf_take(&text);
}
