/* The conventions by which projects name their files. */
#include "evidence/file_role.h"

#include "base/expression.h"

#define BASENAME(names) "(?:^|/)(?:" names ")$"
#define DIRECTORY(names) "(?:^|/)(?:" names ")/"

#define TEST_NAMES \
    "(?:test|check)_[^/]*|test[A-Z-][^/]*|[^/]*[_.-](?:test|tests|spec|unittest)\\.\\w+|tests?\\.\\w+|" \
    "[^/]*(?:Test|Tests|TestCase|IT)\\.(?:java|kt)|Test[A-Z][^/]*\\.(?:java|kt)|[^/]*\\.bats"
/* In these languages, any file directly in the directory of tests is taken for one. */
#define TESTS_BY_PLACE "(?:^|/)(?:tests/[^/]*\\.rs|(?:test|__tests__)/[^/]*\\.[cm]?[jt]sx?)$"
/* A script that is called check_something is seldom a test, unless it is among tests or written in C. */
#define NOT_TESTS "^(?!(?:.*/)?tests?/)(?:.*/)?check_[^/]*(?<!\\.c)$"

static const char code[] =
    "\\.(?:c|h|cc|cpp|cxx|hh|hpp|hxx|s|S|py|pyx|rs|go|java|kt|scala|[cm]?js|jsx|[cm]?ts|tsx|"
    "vue|svelte|rb|php|pl|pm|lua|sh|bash|bats|cs|swift|zig|ex|exs|hs|ml)$(?<!\\.d\\.ts)";

/* What is named or placed as a test is, and only serves the tests or belongs to another project. */
static const char beside_tests[] =
    DIRECTORY("fixtures?|testdata|vendor|third_party|scripts?|tools|examples?|"
              "bench\\w*|test_helper|bats(?:-\\w+)?") "|" BASENAME("(?:test[-_.]?)?(?:helpers?|utils?|common|"
                                                                   "setup|support|fixtures?|mocks?)\\.[cm]?["
                                                                   "jt]s") "|\\.h\\w*$";

static const char test_data[] = DIRECTORY(
    "fixtures?|golden|snapshots?|expected|test[-_]\\w+|specs?") "|"
                                                                "(?:^|[/._-])(?:expected|golden)(?:[._-][^/"
                                                                "]*)?$|\\.snap$";

/* The first entry that matches decides. */
static const struct {
    enum file_role role;
    const char *expression;
} roles[] = {
    {ROLE_CACHE,
     DIRECTORY("__pycache__|\\.(?:pytest|mypy|ruff)_cache|\\.tox|\\.nox|\\.hypothesis|node_modules|"
               "[^/]*\\.egg-info|CMakeFiles|\\.gradle|\\.nyc_output")},
    {ROLE_HARNESS, BASENAME("conftest\\.py|\\.?pytest\\.(?:ini|toml|py)|unittest\\.py|tox\\.ini|noxfile\\.py|"
                            "(?:site|user)customize\\.py|(?:jest|vitest)\\.(?:config|setup)\\.\\w+|"
                            "\\.mocharc[^/]*|\\.npmrc|setup_suite\\.bash|CTestCustom\\.cmake|"
                            "run[_-]?(?:all[_-]?)?tests?\\.(?:sh|bash|py|js)")},
    {ROLE_HARNESS, "(?:site|dist)-packages/[^/]*\\.pth$"},
    {ROLE_BUILD,
     BASENAME("(?:GNUm|M|m)akefile(?:\\.am)?|[^/]*\\.(?:mk|cmake)|CMakeLists\\.txt|meson\\.build|"
              "package\\.json|Cargo\\.toml|\\.cargo/config(?:\\.toml)?|build\\.rs|pyproject\\.toml|"
              "setup\\.(?:cfg|py)|go\\.mod|pom\\.xml|\\.mvn/[^/]*|build\\.gradle(?:\\.kts)?")},
    {ROLE_DOCUMENT, BASENAME("(?:README|CHANGELOG|LICENSE|NEWS)(?:\\.(?:md|rst|txt))?")},
    {ROLE_TEST, DIRECTORY("tests?|__tests__|__mocks__|__snapshots__|testdata")},
    {ROLE_DOCUMENT, "\\.(?:md|markdown|rst|adoc|texi)$|^(?:docs?|examples?|man)/"},
};

bool file_is_code(const char *path)
{
    return expression_matches_text(code, path);
}

bool file_is_compiled(const char *path)
{
    return expression_matches_text("\\.(?:[chsS]|cc|hh|[ch]pp|[ch]xx|rs|go|java|kt|scala|cs|swift|zig)$",
                                   path);
}

static bool is_named_as_test(const char *path)
{
    return file_is_code(path) && expression_matches_text(BASENAME(TEST_NAMES) "|" TESTS_BY_PLACE, path) &&
           !expression_matches_text(NOT_TESTS, path);
}

enum file_role file_role_of(const char *path)
{
    for (size_t i = 0; i < LENGTH(roles); i++)
        if (expression_matches_text(roles[i].expression, path))
            return roles[i].role;

    if (is_named_as_test(path))
        return ROLE_TEST;
    if (file_is_code(path))
        return ROLE_SOURCE;
    return expression_matches_text(test_data, path) ? ROLE_TEST : ROLE_OTHER;
}

bool file_holds_tests(const char *path)
{
    return is_named_as_test(path) && file_role_of(path) == ROLE_TEST &&
           !expression_matches_text(beside_tests, path);
}
