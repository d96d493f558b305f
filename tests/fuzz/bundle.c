/* The manifest and the bundle reader. The input is members, each a line with its name and then its contents,
 * between form feeds; they are put in a tar with the right checksums. */
#include "tests/fuzz/fuzz.h"

#include "judge/claims/load.h"

#define BLOCK 512

/* The linker puts this in the place of SHA-256, so that a manifest of zeros fits any contents. */
struct digest digest_of_anything(struct hasher *hasher) __asm__("__wrap_hasher_finish");

struct digest digest_of_anything(struct hasher *hasher)
{
    return (struct digest){0};
}

static void add_member(struct buf *tar, struct bytes part)
{
    static const char padding[BLOCK];
    const char *line_end = memchr(part.data, '\n', part.size);
    size_t name_size = line_end ? (size_t)(line_end - part.data) : part.size,
           size = part.size - name_size - (line_end != NULL);
    char header[BLOCK] = {[156] = '0', [257] = 'u', 's', 't', 'a', 'r', 0, '0', '0'};
    unsigned sum = 8 * ' ';
    memcpy(header, part.data, MIN(name_size, 99));
    snprintf(header + 124, 12, "%011o", (unsigned)size);
    for (size_t i = 0; i < BLOCK; i++)
        sum += (uint8_t)header[i];
    snprintf(header + 148, 8, "%06o", sum & 0777777);
    buf_add(tar, header, BLOCK);
    buf_add(tar, part.data + part.size - size, size);
    buf_add(tar, padding, (BLOCK - size % BLOCK) % BLOCK);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const char ending[2 * BLOCK];
    AUTO(buf) struct buf tar = {0};
    AUTO(claim_set) struct claim_set set = {0};
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *end = memchr(data + at, '\f', size - at);
        length = end ? (size_t)(end - data) - at : size - at;
        add_member(&tar, (struct bytes){data + at, length});
    }
    buf_add(&tar, ending, sizeof(ending));
    char *path = (char *)as_file(buf_bytes(&tar));
    AUTO(input) struct input *input = input_open(&(strings){.at = &path, .count = 1});
    if (input && input_drain(input, &(struct sink){render_event}) == 0)
        claims_load(&(struct claim_options){0}, input_claims(input), &set);
    return 0;
}
