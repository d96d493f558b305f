#include "check.h"

#include "base/address.h"
#include "base/glob.h"
#include "base/map.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

static bool matches(const char *pattern, const char *path)
{
    AUTO(globs) globs set = {0};
    globs_add(&set, "/w[o]rk", pattern);
    return globs_match(&set, path);
}

static void check_globs(void)
{
    CHECK(matches("*.c", "/w[o]rk/.hidden.c") && !matches("*.c", "/w[o]rk/a/b.c") &&
          !matches("*.c", "/work/a.c"));
    CHECK(matches("**/*.c", "/w[o]rk/b.c") && matches("**/*.c", "/w[o]rk/a/b/c.c") &&
          !matches("**/*.c", "/w[o]rk/a.c/b"));
    CHECK(matches("out/**", "/w[o]rk/out") && matches("out/**", "/w[o]rk/out/a/b") &&
          !matches("out/**", "/w[o]rk/outer"));
    CHECK(matches("out", "/w[o]rk/out/a/b") && matches("../x/./y/", "/x/y") &&
          matches("/**/a/**/a", "/a/a/b/a"));
    CHECK(matches("*.[ch]", "/w[o]rk/a.h") && matches("[id]/x", "/w[o]rk/[id]/x"));
    AUTO(globs) globs set = {0};
    globs_add(&set, "/", "a/**");
    globs_add(&set, "/", "!a/tmp/**");
    CHECK(globs_match(&set, "/a/b") && !globs_match(&set, "/a/tmp/b"));
    CHECK(globs_reach_below(&set, "/") && !globs_reach_below(&set, "/a/tmp") &&
          !globs_reach_below(&set, "/b"));
}

static void check_units(void)
{
    int64_t value;
    CHECK(parse_size("1.5M", &value) == 0 && value == 1572864);
    CHECK(parse_size("64 kb", &value) == 0 && value == 65536);
    CHECK(parse_duration("250ms", &value) == 0 && value == 250000000);
    CHECK(parse_duration("2m", &value) == 0 && value == 120 * SECOND);
    CHECK(parse_size("-1", &value) < 0 && parse_size("1,5M", &value) < 0 &&
          parse_size("99999999999999G", &value) < 0);
    CHECK(parse_date("2001-09-09T03:46:40.5+02:00", &value) == 0 &&
          value == 1000000000 * SECOND + SECOND / 2);
    CHECK(streq(show_count(10485760).text, "10,485,760"));
    for (int i = 0; i < 1000; i++) {
        int64_t date = (int64_t)draw(4000000000 * SECOND);
        CHECK(parse_date(show_date(date).text, &value) == 0 && value == date);
    }
}

static void check_map_against_array(void)
{
    static char present[500];
    struct map map = {0};
    for (int i = 0; i < 200000; i++) {
        uint64_t key = draw(LENGTH(present));
        CHECK(map_get(&map, KEY(key)) == (present[key] ? &present[key] : NULL));
        present[key] = (char)draw(2);
        if (present[key])
            map_put(&map, KEY(key))->value = &present[key];
        else
            map_remove(&map, KEY(key));
    }
    map_clear(&map, NULL);
}

static void check_escaping_of_anything(void)
{
    for (int i = 0; i < 5000; i++) {
        AUTO(buf) struct buf raw = {0};
        AUTO(buf) struct buf shown = {0};
        draw_bytes(&raw, 1 + draw(40));
        text_markup(&shown, buf_bytes(&raw));
        CHECK(!strpbrk(buf_text(&shown), "<>\"'"));
        text_quote(&shown, buf_bytes(&raw));
        text_json(&shown, buf_bytes(&raw));
        CHECK(utf8_valid(buf_bytes(&shown)));
        for (size_t at = 0; at < shown.size; at++)
            CHECK((uint8_t)shown.data[at] >= ' ' && shown.data[at] != 0x7f);
    }
}

static void check_addresses(void)
{
    struct address address;
    CHECK(address_parse("[::ffff:127.0.0.9]:80", &address) &&
          streq(show_address(address).text, "127.0.0.9:80"));
    CHECK(address_is_loopback(&address));
    CHECK(address_parse("2001:db8::1", &address) && address.port == 0 && !address_is_loopback(&address));
    CHECK(!address_parse("192.0.2.1:65536", &address) && !address_parse("192.0.2", &address) &&
          !address_parse("[::1", &address));
}

static char *random_path(const char *const *components, size_t count)
{
    struct buf path = {0};

    for (uint64_t depth = draw(5); depth > 0; depth--)
        buf_printf(&path, "/%s", components[draw(count)]);
    if (!path.size)
        buf_char(&path, '/');
    return buf_take(&path);
}

static void check_normal_paths(void)
{
    static const char *const components[] = {"a", ".", "..", "...", ".a", "..a", ""};

    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *path = random_path(components, LENGTH(components));
        AUTO_FREE char *normal = path_absolute("/", path);
        CHECK(path_is_normal(path) == streq(path, normal));
    }
}

/* What a set says of a path must follow from what each of its globs says, however large the set is. */
static void check_set_against_its_globs(const globs *set, const char *path)
{
    bool included = false, excluded = false, starts_below = false;
    bool covered = false, partly_excluded = false, reached = false, wholly_excluded = false;

    vec_each(glob, set) {
        bool recursive = !*glob->rest || ends_with(glob->rest, "**");

        if (glob->exclude) {
            excluded |= glob_match(glob, path);
            partly_excluded |= glob_reaches_below(glob, path);
            wholly_excluded |= recursive && glob_match(glob, path);
        } else {
            included |= glob_match(glob, path);
            reached |= glob_reaches_below(glob, path);
            covered |= recursive && glob_match(glob, path);
            starts_below |= path_below(glob->root, path) != NULL;
        }
    }
    CHECK(globs_match(set, path) == (included && !excluded));
    CHECK(globs_exclude(set, path) == excluded);
    CHECK(globs_cover_below(set, path) == (covered && !partly_excluded));
    CHECK(globs_reach_below(set, path) == (reached && !wholly_excluded));
    CHECK(globs_start_below(set, path) == starts_below);
}

static void check_large_sets_of_globs(void)
{
    static const char *const components[] = {"a", "b", "c", "d", "ab", "e", "*", "**", "?b"};
    const size_t literals = 6;

    for (int round = 0; round < 500; round++) {
        AUTO(globs) globs set = {0};

        for (uint64_t count = draw(40); count > 0; count--) {
            AUTO_FREE char *rest = random_path(components, LENGTH(components));
            AUTO_FREE char *pattern =
                xprintf("%s%s%s", draw(8) ? "" : "!", draw(20) ? components[draw(literals)] : ".", rest);
            globs_add(&set, "/", pattern);
        }
        for (int i = 0; i < 40; i++) {
            AUTO_FREE char *path = random_path(components, literals);
            check_set_against_its_globs(&set, path);
        }
    }
}

int main(void)
{
    AUTO_FREE char *normal = path_absolute("/a/b", "../../../c//./d/");
    CHECK(streq(normal, "/c/d") && !path_below("/ab", "/a") && streq(path_below("/a/b", "/"), "/a/b"));
    check_globs();
    check_large_sets_of_globs();
    check_normal_paths();
    check_units();
    check_map_against_array();
    check_escaping_of_anything();
    check_addresses();
    return 0;
}
