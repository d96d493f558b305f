/* What prose takes for granted about programs: which names are programs, and which commands test or build. */
#include "judge/statements/names.h"

#include <ctype.h>

#define MOST_WORDS 32

static const char programs[] =
    "actionlint alembic ansible ansible-lint ansible-playbook ant apt apt-get autoreconf awk bandit bash "
    "bats bazel biome black brew buf bun bundle c++ cabal cargo cat cc checkstyle chmod clang clang++ "
    "clang-format clang-tidy clippy cmake composer conda coverage cp cppcheck ctest curl cypress dart "
    "deno diff django-admin docker docker-compose dotnet eslint find flake8 flutter g++ gcc gdb gh git "
    "gmake go gofmt goimports golangci-lint gradle gradlew grep hadolint hatch helm hugo hyperfine isort "
    "java javac jest jq just kubectl ls lua make markdownlint maturin meson mix mkdocs mocha mv mvn mvnw "
    "mypy next ng nginx ninja nix node nox npm npx nx pdm perf perl php phpstan phpunit pip pip3 pipenv "
    "playwright pnpm podman poetry pre-commit prettier prisma protoc prove psql py.test pylint pyright "
    "pytest python python3 rails rake rg rm rspec rubocop ruby ruff rustc rustfmt sbt sed sh shellcheck "
    "shfmt sphinx-build sqlite3 stack staticcheck strace stylelint sudo swift systemctl task terraform "
    "time timeout tox ts-node tsc tsx turbo twine uv uvx valgrind vite vitest webpack wget xcodebuild "
    "yamllint yarn zig autoconf automake bundler cabal-fmt codespell cpplint credo dbt doxygen flask "
    "gosec govulncheck gprof ktlint lcov mage mkdir nasm ocamlfind dune opam openssl pip-audit "
    "pip-compile py-spy rustup scons semgrep shellspec sqlfluff sqlx swiftlint tar tflint touch trivy "
    "wasm-pack wc wrk ab xmllint ceedling pio mdbook lerna lein rebar3 tree-sitter checkbashisms nm ldd "
    "objdump readelf";
/* Alone in a code span, these are more likely to be identifiers. */
static const char common_words[] = "find time timeout next task stack diff coverage bundle cat just node cc";
/* These are commands even in plain prose: the first alone, and most other programs before an argument. */
static const char bare_programs[] = "pytest tox ctest mypy ruff eslint tsc flake8 shellcheck rspec gofmt";
static const char not_bare_drivers[] =
    "next just time timeout task stack diff coverage find touch cat black prove";
static const char subcommands[] =
    "test check build vet fmt clippy lint install ci run mod tidy verify package compile clean typecheck "
    "generate validate audit update unittest discover exec format migrate";
static const char keywords[] = "set return let const import from use mod def fn func pub package class";
/* These run the command that follows. */
static const char wrappers[] =
    "sudo time env npx uvx uv poetry pipenv pdm hatch bundle exec run python python3 -m coverage "
    "xvfb-run bunx php bash sh";
static const char test_programs[] =
    "pytest py.test unittest tox nox ctest bats jest vitest mocha rspec phpunit prove ava run_tests.sh "
    "run-tests.sh test.sh runtests.py run_tests.py";
static const char test_scripts[] =
    "./tests/run.sh ./test/run.sh tests/run.sh test/run.sh ./run_tests ./run-tests scripts/test script/test";
static const char test_drivers[] =
    "make gmake ninja meson go cargo npm pnpm yarn bun deno mvn mvnw gradle gradlew dotnet mix bazel "
    "swift zig just rake rails sbt manage.py node flutter dart stack cabal composer artisan task ng "
    "ceedling pio tree-sitter lein rebar3 dune xcodebuild hatch pdm turbo nx";
static const char build_programs[] = "make gmake ninja gcc g++ cc c++ clang clang++ javac rustc tsc webpack";
static const char narrowing_options[] =
    "-k -m -t -g -R -L -E -run --run -pl --package --test --tests --lib --doc --bin --filter --grep --lf "
    "--deselect --ignore --testNamePattern --testPathPattern --test-name-pattern -Dtest -short "
    "--last-failed -bench --project";
static const char valued_options[] =
    "-j -n -C -e -s --test-dir --build --features --cov --tb --timeout -count --config -c --preset "
    "--reporter -W --target --maxfail -timeout -tags -f";
static const char whole_operands[] =
    ". ./... //... ... test tests test/ tests/ ./tests ./test ./tests/ ./test/ testing/ __tests__ spec "
    "spec/ run discover clean all build test:all distcheck check verify lint nextest install package";

struct words {
    struct bytes at[MOST_WORDS];
    size_t count;
};

/* Splits one command of a list or pipeline at its spaces, and returns the rest. */
static const char *split_command(const char *text, struct words *words)
{
    words->count = 0;
    for (text += strspn(text, " &;|"); *text && !strchr("&;|", *text); text += strspn(text, " ")) {
        size_t length = strcspn(text, " ;|");
        if (words->count < MOST_WORDS)
            words->at[words->count++] = (struct bytes){text, length};
        text += length;
    }
    return text;
}

static struct bytes program_name(struct bytes word)
{
    const char *slash = memrchr(word.data, '/', word.size);
    return slash ? (struct bytes){slash + 1, (size_t)(word.data + word.size - slash - 1)} : word;
}

static bool is_assignment(struct bytes word)
{
    return isupper((uint8_t)word.data[0]) && memchr(word.data, '=', word.size);
}

static bool has_word(const struct words *words, size_t from, const char *list)
{
    for (size_t i = from; i < words->count; i++)
        if (word_listed(list, words->at[i]))
            return true;
    return false;
}

static size_t find_program(const struct words *words)
{
    size_t i = 0;
    while (i + 1 < words->count &&
           (is_assignment(words->at[i]) || word_listed(wrappers, program_name(words->at[i]))))
        i++;
    return i;
}

bool name_is_command(const char *name)
{
    struct words words;
    split_command(name, &words);
    size_t first = 0;
    while (first < words.count && is_assignment(words.at[first]))
        first++;
    if (first == words.count)
        return false;
    struct bytes program = words.at[first];
    if (memchr(program.data, '(', program.size) || has_word(&words, first, "= := == => { +="))
        return false;
    if (words.count == 1)
        return starts_with(name, "./") ||
               (word_listed(programs, program) && !word_listed(common_words, program));
    if (word_listed(programs, program_name(program)) || word_listed("cd env", program) ||
        starts_with(program.data, "python") || memchr(program.data + 1, '/', program.size - 1))
        return true;
    /* An unknown program is known by its arguments. */
    if (!islower((uint8_t)program.data[0]) || word_listed(keywords, program) ||
        memchr(program.data, ':', program.size) || strstr(name, " - ") || strstr(name, " ->"))
        return false;
    return strstr(name, " -") || (strchr(name, '/') && !strstr(name, " / ") && !strpbrk(name, "('\"<")) ||
           word_listed(subcommands, words.at[MIN(first + 1, words.count - 1)]) ||
           (words.count == first + 2 && path_names_code(name));
}

/* The word at `prose`, without the punctuation that follows it. */
static struct bytes prose_word(const char *prose)
{
    size_t length = 0;
    while (prose[length] > ' ' && !strchr(",;()!?", prose[length]))
        length++;
    struct bytes word = {prose, length};
    bool dots = word_listed(". ./... //...", word) ||
                (length > strlen("/...") && starts_with(prose + length - strlen("/..."), "/..."));
    if (length && !dots && strchr(".:", prose[length - 1]))
        word.size--;
    return word;
}

static bool is_bare_argument(struct bytes word, struct bytes previous)
{
    if (!word.size || word_listed("- -- -> =>", word))
        return false;
    return word.data[0] == '-' || word.data[0] == '.' || memchr(word.data, '/', word.size) ||
           memchr(word.data, '.', word.size) || memchr(word.data, '_', word.size) ||
           word_listed(subcommands, word) ||
           word_listed("run -m -k -p -C -e -w -t -run --filter --package --workspace --target --preset "
                       "--test --bin npx",
                       previous);
}

/* Whether a word is in camel case. */
static bool is_identifier(struct bytes word)
{
    for (size_t i = 1; i < word.size; i++)
        if (isupper((uint8_t)word.data[i]) && islower((uint8_t)word.data[i - 1]))
            return true;
    return false;
}

size_t bare_command_length(const char *prose)
{
    if (!islower((uint8_t)prose[0]) && prose[0] != '.')
        return 0;
    struct bytes program = prose_word(prose), word = program;
    bool alone = word_listed(bare_programs, program);
    bool script = starts_with(prose, "./") &&
                  (word_listed(programs, program_name(program)) || starts_with(prose + program.size, " -"));
    if (!alone && !script && (!word_listed(programs, program) || word_listed(not_bare_drivers, program)))
        return 0;
    for (size_t count = 0; count < MOST_WORDS && word.data[word.size] == ' '; count++) {
        struct bytes next = prose_word(word.data + word.size + 1);
        if (!is_bare_argument(next, word) || isdigit((uint8_t)next.data[0]))
            break;
        word = next;
    }
    /* When a line is only "yarn test Login", the last word is an argument too. */
    if (word.data != prose && word.data[word.size] == ' ') {
        struct bytes last = prose_word(word.data + word.size + 1);
        if (last.size && !last.data[last.size] && is_identifier(last))
            word = last;
    }
    return alone || word.data != prose ? (size_t)(word.data + word.size - prose) : 0;
}

static bool is_narrowed(const struct words *words, size_t program)
{
    bool cargo = word_listed("cargo", words->at[program]);
    bool node = word_listed("node", words->at[program]);
    for (size_t i = program + 1; i < words->count; i++) {
        struct bytes word = words->at[i];
        struct bytes option = {word.data, MIN(word.size, strcspn(word.data, "= "))};
        if (node && word_listed("--test", word))
            continue;
        bool selects =
            is_assignment(word) && word_listed("TEST TESTS WHAT T FILTER RUN PKG PKGS TESTNAME SPEC", option);
        if (selects || word_listed(narrowing_options, option) || (cargo && word_listed("-p", option)))
            return true;
        if (word_listed(valued_options, word) || word_listed("-p", word))
            i++;
        else if (word.data[0] != '-' && !isdigit((uint8_t)word.data[0]) && !is_assignment(word) &&
                 !word_listed(whole_operands, word))
            return true;
    }
    return false;
}

static bool names_tests(struct bytes word)
{
    AUTO_FREE char *name = xmemdup(word.data, word.size);
    return name[0] != '-' && (path_names_tests(name) || ends_with(name, "e2e"));
}

static bool has_check_target(const struct words *words, size_t program)
{
    for (size_t i = program + 1; i < words->count; i++)
        if (starts_with(words->at[i].data, "check-"))
            return true;
    return false;
}

static bool simple_command_builds(const struct words *words)
{
    size_t first = find_program(words);
    if (first == words->count || has_word(words, first, "--noEmit -n --version -fsyntax-only -E"))
        return false;
    struct bytes program = program_name(words->at[first]);
    if (first && word_listed("build", program))
        return true;
    if (word_listed("turbo nx", program))
        return has_word(words, first, "build");
    if (word_listed(test_drivers, program) ||
        word_listed("colcon cmake vite next build docker podman idf.py west pio lerna mdbook scons",
                    program)) {
        bool maven = word_listed("mvn mvnw", program) && has_word(words, first, "package install");
        if (maven || (has_word(words, first,
                               "build --build compile assemble assembleDebug assembleRelease build:js "
                               "build:prod build:all all") &&
                      !has_word(words, first, "-B -S test setup") &&
                      (!has_word(words, first, "-C") || has_word(words, first, "compile"))))
            return true;
    }
    /* Unlike those of make, the targets of ninja are nearly all files to build. */
    if (word_listed("ninja", program))
        return !has_word(words, first, "clean test check install docs -t") && !has_check_target(words, first);
    if (!word_listed("make gmake", program))
        return word_listed(build_programs, program);
    for (size_t i = first + 1; i < words->count; i++) {
        struct bytes word = words->at[i];
        if (word_listed(valued_options, word))
            i++;
        else if (word.data[0] != '-' && !is_assignment(word) && !word_listed("all debug release build", word))
            return false;
    }
    return true;
}

static bool leaves_out_tests(const struct words *words, size_t program)
{
    for (size_t i = program + 1; i + 1 < words->count; i++)
        if (word_listed("-x", words->at[i]) && word_listed("test", words->at[i + 1]))
            return word_listed("gradle gradlew", program_name(words->at[program]));
    return has_word(words, program, "-DskipTests -DskipTests=true -Dmaven.test.skip=true");
}

static enum command_purpose simple_command_purpose(const struct words *words)
{
    size_t first = find_program(words);
    if (first == words->count || has_word(words, first, "--no-run --collect-only --version --help --list"))
        return COMMAND_OTHER;
    struct bytes program = program_name(words->at[first]);
    if (word_listed("npm pnpm yarn", program) && first + 1 < words->count &&
        word_listed(test_programs, words->at[first + 1]))
        program = words->at[++first];
    if (word_listed("tox nox", program) && has_word(words, first, "lint docs mypy type typecheck flake8"))
        return COMMAND_OTHER;
    if (has_word(words, first, "test:typecheck test:types test:lint test:format test:prettier test:code"))
        return COMMAND_OTHER;
    bool driver = word_listed(test_drivers, program);
    bool tests = word_listed(test_programs, program) || word_listed(test_scripts, words->at[first]) ||
                 (first && word_listed("test", program) && word_listed("run", words->at[first - 1])) ||
                 (driver && has_word(words, first, "test tests test:all --test nextest")) ||
                 (word_listed("make gradle gradlew", program) && has_word(words, first, "check distcheck")) ||
                 (word_listed("mvn mvnw", program) && has_word(words, first, "verify"));
    if (tests && leaves_out_tests(words, first))
        return simple_command_builds(words) ? COMMAND_BUILD : COMMAND_OTHER;
    if (tests)
        return is_narrowed(words, first) ? COMMAND_SOME_TESTS : COMMAND_ALL_TESTS;
    if (driver || word_listed("playwright cypress", program) || !word_listed(programs, program))
        for (size_t i = first; i < (driver || word_listed(programs, program) ? words->count : first + 1); i++)
            if (names_tests(words->at[i]) && !has_word(words, first, "lint vet clippy fmt build"))
                return COMMAND_SOME_TESTS;
    /* These have a name or a subcommand that tells that they test, but not how much. */
    if (first + 1 < words->count && !word_listed(programs, program) &&
        word_listed("test", words->at[first + 1]))
        return COMMAND_SOME_TESTS;
    if (word_listed("test doctest runtest runtests lit llvm-lit", program) ||
        (driver && has_word(words, first, "unit e2e integration spec")) ||
        (word_listed("ninja", program) && has_check_target(words, first)))
        return COMMAND_SOME_TESTS;
    return simple_command_builds(words) ? COMMAND_BUILD : COMMAND_OTHER;
}

enum command_purpose command_purpose(const char *command)
{
    enum command_purpose most = COMMAND_OTHER;
    while (*command) {
        struct words words;
        command = split_command(command, &words);
        enum command_purpose purpose = simple_command_purpose(&words);
        most = MAX(most, purpose);
    }
    return most;
}

bool command_builds(const char *command)
{
    while (*command) {
        struct words words;
        command = split_command(command, &words);
        if (simple_command_builds(&words))
            return true;
    }
    return false;
}
