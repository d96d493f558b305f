/* The matcher finds every 64-byte piece at any offset, nothing shorter, and all of a source inside framing.
 */
#include "matching.h"

#include <unistd.h>

#include "base/file.h"
#include "content/match/statistics.h"

static void check_pieces(struct anchor_index *index, struct bytes source)
{
    for (int i = 0; i < 3000; i++) {
        AUTO(buf) struct buf data = {0};
        size_t size = 63 + draw(2), start = 1 + draw(source.size - size - 1);
        draw_bytes(&data, draw(2000));
        buf_char(&data, (char)~source.data[start - 1]);
        buf_add(&data, source.data + start, size);
        buf_char(&data, (char)~source.data[start + size]);
        draw_bytes(&data, draw(2) * 700);
        uint64_t found = found_in(index, buf_bytes(&data));
        CHECK(size == 64 ? found >= 64 : found == 0);
    }
}

static void check_framing(struct anchor_index *index, struct bytes source)
{
    for (int i = 0; i < 50; i++) {
        AUTO(buf) struct buf data = {0};
        for (size_t at = 0, size; at < source.size; at += size) {
            size = MIN(source.size - at, 5000);
            draw_bytes(&data, 1 + draw(20));
            buf_add(&data, source.data + at, size);
        }
        CHECK(found_in(index, buf_bytes(&data)) == source.size);
        buf_text(&data)[100 + draw(4000)] ^= 1;
        CHECK(found_in(index, buf_bytes(&data)) < source.size);
    }
}

static void check_randomness(void)
{
    for (int i = 0; i < 3000; i++) {
        AUTO(buf) struct buf data = {0};
        struct byte_histogram noise = {0}, letters = {0};
        draw_bytes(&data, 16 + draw(i % 2 ? 100 : 20000));
        histogram_add(&noise, buf_bytes(&data));
        for (size_t at = 0; at < data.size; at++)
            data.data[at] = (char)('a' + (data.data[at] & 15));
        histogram_add(&letters, buf_bytes(&data));
        CHECK(histogram_looks_random(&noise) && (data.size < 64 || !histogram_looks_random(&letters)));
    }
}

int main(void)
{
    AUTO(buf) struct buf source = {0};
    AUTO_CLOSE int fd = file_scratch(NULL);
    draw_bytes(&source, 100003);
    CHECK(fd_write(fd, source.data, source.size) == 0);
    struct original *original = NEW(struct original);
    *original = (struct original){.fd = dup(fd), .size = source.size};
    struct anchor_index *index = index_new(original);
    CHECK(piece_for(source.size) == 64);
    check_pieces(index, buf_bytes(&source));
    check_framing(index, buf_bytes(&source));
    check_randomness();
    index_free(index);
    original_free(original);
    return 0;
}
