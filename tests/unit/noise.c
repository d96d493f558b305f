/*
 * Random bytes stand for ciphertext. Now and then they begin like some format, or decode for a while as one,
 * and they must still count as random, sound and free of the source.
 *
 * usage: noise SOURCE FIRST_SEED COUNT
 */
#include "check.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/hash/comparer.h"

#define NOISE_FILE "noise"

struct trial {
    struct sink sink;
    uint64_t seed;
    unsigned comparisons, alarms;
};

static int check_comparison(struct sink *sink, const struct event *event)
{
    struct trial *trial = CONTAINER_OF(sink, struct trial, sink);
    const struct comparison_fields *facts = &event->comparison;
    trial->comparisons++;
    if (facts->random && !facts->matched && !*facts->problem && !*facts->broken && !*facts->unsearched)
        return 0;

    trial->alarms++;
    printf("seed %" PRIu64 ": ", trial->seed);
    printf("random %d, format '%s', problem '%s', broken '%s', unsearched '%s'\n", (int)facts->random,
           facts->format, facts->problem, facts->broken, facts->unsearched);
    return 0;
}

static void write_noise(uint64_t seed)
{
    static const size_t sizes[] = {48, 1000, 6000, 20000, 70000, 300000};
    AUTO(buf) struct buf noise = {0};
    AUTO_CLOSE int fd = open(NOISE_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    draw_from(seed);
    draw_bytes(&noise, sizes[seed % LENGTH(sizes)]);
    CHECK(fd_write(fd, noise.data, noise.size) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    AUTO(hash_plan) struct hash_plan plan = {0};
    struct trial trial = {.sink = {.take = check_comparison}, .seed = strtoull(argv[2], NULL, 10)};
    unsigned count = (unsigned)strtoul(argv[3], NULL, 10);
    plan_pairing(&plan, argv[1], NOISE_FILE);

    struct comparer *comparer = comparer_new(&plan);
    for (unsigned i = 0; i < count; i++, trial.seed++) {
        write_noise(trial.seed);
        CHECK(comparer_report(comparer, false, &trial.sink) == 0);
    }
    comparer_free(comparer);
    CHECK(trial.comparisons == count && trial.alarms == 0);
    return 0;
}
