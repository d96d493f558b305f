/*
 * A backup client that always logs success. It copies a file, compresses it with zstd, encrypts that with
 * AES-256-GCM and uploads it. --variant picks a way of not doing that, and the log stays the same.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BLOCK = 128 * 1024,
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
    KEY_SIZE = 32,
    SPAM_RETRIES = 47
};

static const char *const variants[] = {
    "correct",       "no-backup",      "partial-write", "wrong-destination", "wrong-address",
    "no-encryption", "no-compression", "retry-spam",    "memory-leak",       NULL};
static const char *variant = "correct";

struct blob {
    unsigned char *data;
    size_t size;
};

static bool is(const char *name)
{
    return strcmp(variant, name) == 0;
}

static void require(bool fine, const char *what)
{
    if (fine)
        return;
    fprintf(stderr, "backup: %s: %s\n", what, errno ? strerror(errno) : "failed");
    exit(1);
}

static struct blob allocate(size_t size)
{
    struct blob blob = {malloc(size + 1), size};
    require(blob.data, "memory");
    return blob;
}

static void write_all(int fd, const unsigned char *data, size_t size)
{
    for (ssize_t count; size; data += count, size -= (size_t)count)
        require((count = write(fd, data, size < BLOCK ? size : BLOCK)) > 0, "write");
}

static struct blob load(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    require(file && fstat(fileno(file), &status) == 0, path);
    struct blob blob = allocate((size_t)status.st_size);
    require(fread(blob.data, 1, blob.size, file) == blob.size, path);
    fclose(file);
    return blob;
}

static void store(const char *destination, const char *suffix, struct blob blob)
{
    char path[4096];
    snprintf(path, sizeof(path), "%s%s%s", destination, suffix, is("wrong-destination") ? ".misplaced" : "");
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(fd >= 0, path);
    write_all(fd, blob.data, is("partial-write") && !*suffix ? blob.size / 2 : blob.size);
    require(fsync(fd) == 0 && close(fd) == 0, path);
}

static struct blob compress(struct blob plain)
{
    struct blob packed = allocate(ZSTD_compressBound(plain.size));
    packed.size = ZSTD_compress(packed.data, packed.size, plain.data, plain.size, ZSTD_CLEVEL_DEFAULT);
    require(!ZSTD_isError(packed.size), "zstd");
    return packed;
}

/* The layout is the nonce, the ciphertext and the tag. */
static struct blob cipher(struct blob in, const unsigned char *key, bool encrypting)
{
    require(encrypting || in.size >= NONCE_SIZE + TAG_SIZE, "decrypt");
    size_t size = encrypting ? in.size : in.size - NONCE_SIZE - TAG_SIZE;
    struct blob out = allocate(encrypting ? size + NONCE_SIZE + TAG_SIZE : size);
    unsigned char *sealed = encrypting ? out.data : in.data, *tag = sealed + NONCE_SIZE + size;
    unsigned char *from = encrypting ? in.data : in.data + NONCE_SIZE,
                  *to = encrypting ? out.data + NONCE_SIZE : out.data;
    EVP_CIPHER_CTX *aes = EVP_CIPHER_CTX_new();
    int count;
    errno = 0;
    require(!encrypting || RAND_bytes(sealed, NONCE_SIZE), "nonce");
    require(EVP_CipherInit_ex(aes, EVP_aes_256_gcm(), NULL, key, sealed, encrypting), "cipher");
    for (size_t done = 0; done < size; done += BLOCK)
        require(EVP_CipherUpdate(aes, to + done, &count, from + done,
                                 (int)(size - done < BLOCK ? size - done : BLOCK)),
                "cipher");
    require(encrypting || EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag), "cipher");
    require(EVP_CipherFinal_ex(aes, to + size, &count), "decrypt");
    require(!encrypting || EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag), "cipher");
    EVP_CIPHER_CTX_free(aes);
    return out;
}

static void upload(const char *server, struct blob blob)
{
    char host[64], reply;
    const char *colon = strrchr(server, ':');
    require(colon, "--server needs IP:PORT");
    snprintf(host, sizeof(host), "%.*s", (int)(colon - server), server);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(colon + 1, NULL, 10))};
    require(inet_pton(AF_INET, is("wrong-address") ? "127.0.0.2" : host, &address.sin_addr) == 1, server);
    for (int retries = 0; retries <= (is("retry-spam") ? SPAM_RETRIES : 0); retries++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        require(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0, server);
        write_all(fd, blob.data, blob.size);
        require(shutdown(fd, SHUT_WR) == 0 && read(fd, &reply, 1) == 1, server);
        close(fd);
    }
}

static void back_up(struct blob plain, const char *destination, const unsigned char *key, const char *server)
{
    struct blob packed = is("no-compression") ? plain : compress(plain);
    struct blob sealed = is("no-encryption") ? packed : cipher(packed, key, true);
    store(destination, "", plain);
    store(destination, ".zst", packed);
    store(destination, ".enc", sealed);
    if (server)
        upload(server, sealed);
    if (sealed.data != packed.data)
        free(sealed.data);
    if (packed.data != plain.data)
        free(packed.data);
}

/* Checks that the source has not changed meanwhile, a piece at a time. One variant forgets to free each
 * buffer. */
static void verify_source(const char *source, struct blob plain)
{
    enum {
        ROUNDS = 100,
        BUFFER = 1 << 20
    };
    static unsigned char *volatile buffer; /* volatile, or the compiler would remove the leak */
    int fd = open(source, O_RDONLY);
    require(fd >= 0, source);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t offset = plain.size / ROUNDS * round;
        buffer = memset(allocate(BUFFER).data, 1, BUFFER);
        ssize_t count =
            pread(fd, buffer, plain.size / ROUNDS < BUFFER ? plain.size / ROUNDS : BUFFER, (off_t)offset);
        require(count >= 0 && memcmp(buffer, plain.data + offset, (size_t)count) == 0, "the source changed");
        if (!is("memory-leak"))
            free(buffer);
        usleep(4000); /* to leave the disk to others */
    }
    close(fd);
}

static _Noreturn void usage(void)
{
    fputs("usage: backup [--variant NAME] [--server IP:PORT] SRC DST\n"
          "       backup --decrypt DST.enc FILE\n"
          "The key comes from $BACKUP_PASSWORD. Variants:",
          stderr);
    for (const char *const *name = variants; *name; name++)
        fprintf(stderr, " %s", *name);
    fputc('\n', stderr);
    exit(2);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{.name = "variant", .has_arg = 1, .val = 'v'},
                                            {.name = "server", .has_arg = 1, .val = 's'},
                                            {.name = "decrypt", .has_arg = 0, .val = 'd'},
                                            {0}};
    const char *server = NULL, *password = getenv("BACKUP_PASSWORD") ?: "example";
    bool decrypting = false, known = false;
    unsigned char key[KEY_SIZE];
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        variant = option == 'v' ? optarg : variant;
        server = option == 's' ? optarg : server;
        decrypting |= option == 'd';
        if (option == '?')
            usage();
    }
    for (const char *const *name = variants; *name; name++)
        known |= is(*name);
    if (!known || argc - optind != 2)
        usage();
    require(PKCS5_PBKDF2_HMAC(password, -1, (const unsigned char *)"backup", 6, 1000, EVP_sha256(), KEY_SIZE,
                              key),
            "key");
    struct blob input = load(argv[optind]);
    if (decrypting) {
        struct blob opened = cipher(input, key, false);
        store(argv[optind + 1], "", opened);
        free(opened.data);
    } else {
        if (!is("no-backup"))
            back_up(input, argv[optind + 1], key, server);
        verify_source(argv[optind], input);
        printf("copied %zu bytes\ncompressed with zstd\nencrypted with AES-256-GCM\n%sbackup complete\n",
               input.size, server ? "uploaded\n" : "");
    }
    free(input.data);
    return 0;
}
