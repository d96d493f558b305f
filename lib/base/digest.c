/* SHA-256, through OpenSSL's EVP interface. */
#include "base/digest.h"

#include <openssl/evp.h>
#include <pthread.h>

static EVP_MD *sha256;

/* EVP_sha256() would have OpenSSL search its providers, under a lock, for every digest. */
static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

/* A `struct hasher` is an EVP_MD_CTX. The opaque type keeps OpenSSL's headers out of digest.h. */
static EVP_MD_CTX *context(struct hasher *hasher)
{
    return (EVP_MD_CTX *)hasher;
}

struct hasher *hasher_new(void)
{
    static pthread_once_t fetched = PTHREAD_ONCE_INIT;
    pthread_once(&fetched, fetch_sha256);

    /* Every OpenSSL provider has SHA-256. Going on without it would give wrong digests, which could pass a
     * claim. */
    EVP_MD_CTX *new_context = EVP_MD_CTX_new();
    if (!sha256 || !new_context || !EVP_DigestInit_ex(new_context, sha256, NULL))
        abort();
    return (struct hasher *)new_context;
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

struct digest digest_of(struct bytes data)
{
    AUTO(hasher) struct hasher *hasher = hasher_new();
    struct digest digest;

    hasher_add(hasher, data.data, data.size);
    EVP_DigestFinal_ex(context(hasher), (unsigned char *)digest.bytes, NULL);
    return digest;
}

char *digest_text(const struct digest *digest)
{
    struct buf text = {0};
    buf_hex(&text, digest_bytes(digest));
    return buf_take(&text);
}
