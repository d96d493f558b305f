/* The table of test runners. To support another, add an entry; the first whose command matches is taken. */
#include "judge/work/runners.h"

#include "base/expression.h"

/* An option with one of these names, with or without a value. */
#define OPTION(names) "^(?:" names ")(?:=|$)"
#define HELP "--help|--version|"
/* Any words, and then one of these. */
#define THEN(words) "(?: \\S*)*? (?:" words ")(?: |$)"
/* The same if only options, each perhaps with a value, come between. */
#define SUBCOMMAND(words) "(?: [-+]\\S*(?: [^-\\s]\\S*)?)*? (?:" words ")(?: |$)"

#define JAVASCRIPT "\\.[cm]?[jt]sx?$"
#define MAKE_TARGETS "tests?|check|(?:run|unit|all)[-_]?tests?|(?:test|check)[-_]all"

/* What the small frameworks print, and what people write themselves. */
#define PLAIN_SUMMARY \
    "^\\W{0,3}(?i:(?:(?:all|ok|results?|summary|tests?):? )*(?<passed>\\d+)(?:(?: ?/ ?| of " \
    ")(?<total>\\d+))?" \
    "(?: tests?| checks?)? pass(?:ed|ing)\\b(?:.*?(?<failed>\\d+) failed)?" \
    "|(?<total>\\d+) tests?,? (?:run, )?(?<failed>\\d+) fail(?:ures?|ed)(?:,? (?<skipped>\\d+) " \
    "(?:ignored|skipped))?)" \
    "|^\\[  PASSED  \\] (?<passed>\\d+) tests?|^# (?:PASS: +(?<passed>\\d+)|FAIL: +(?<failed>\\d+))$"
#define TAP_TALLY \
    "^(?:ok \\d+\\b.*# (?i:skip)(?<skipped>)|not ok \\d+\\b.*# (?i:todo)(?<skipped>)|ok \\d+\\b(?<passed>)|" \
    "not ok \\d+\\b(?<failed>))"

const struct runner runners[] = {
    {
        .name = "pytest",
        .command = "^py\\.?test(?:-3[\\d.]*)?(?: |$)",
        .with_value =
            OPTION("-[kmcporWn]|--(?:deselect|ignore|ignore-glob|rootdir|confcutdir|basetemp|maxfail|tb|"
                   "color|capture|durations|junit-?xml|override-ini|import-mode|log-[\\w-]*level|"
                   "log-file|cov-[\\w-]*(?:report|config|under)|dist|numprocesses|timeout|config-file)"),
        .narrows =
            "^-[km]=.|::|^(?:-o|--override-ini)=(?:testpaths|python_|norecursedirs|addopts=.*(?:-k|-m|--"
            "deselect|--ignore))|" OPTION("--(?:deselect|ignore|ignore-glob|lf|last-failed|sw|stepwise|"
                                          "sw-skip|stepwise-skip|testmon|picked|splits)"),
        .ignores = OPTION("--suppress-tests-failed-exit-code"),
        .runs_none =
            OPTION(HELP "-[hV]|--(?:co|collect-?only|fixtures|markers|setup-only|setup-plan|cache-show)"),
        .loads = OPTION("-[pc]|--config-file"),
        .operands = OPERANDS_PATHS,
        .option_variables = "PYTEST_ADDOPTS",
        .test_files = "(?:^|/)(?:test_[^/]*|[^/]*_test)\\.py$",
        .summary = "^=* ?(?=\\d+ [a-z]+(?:, \\d+ [a-z ]+)* in [\\d.]+s)(?=(?:.*?\\b(?<passed>\\d+) passed)?)"
                   "(?=(?:.*?\\b(?<failed>\\d+) (?:failed|error))?)(?=(?:.*?\\b(?<skipped>\\d+) "
                   "(?:skipped|xfailed))?)"
                   "|^(?:\\S+\\.py )?[sxX]*\\.[.sxX]* +\\[ *\\d+%\\]$(?<some>)",
    },
    {
        .name = "unittest",
        .command = "^unittest(?: |$)",
        .with_value = OPTION("-[kspt]|--(?:start-directory|pattern|top-level-directory|durations)"),
        .narrows = "^-k=|^(?:-p|--pattern)=(?!(?:test_?\\*|\\*_?test\\*?|\\*)(?:\\.py)?$)",
        .runs_none = OPTION(HELP "-h"),
        .starts_at = OPTION("-s|--start-directory"),
        .subcommand = "^discover$",
        .operands = OPERANDS_MODULES,
        .test_files = "(?:^|/)test[^/]*\\.py$",
        .summary = "^Ran (?<total>\\d+) tests? in |^OK \\(.*?(?:skipped|expected failures)=(?<skipped>\\d+)|"
                   "^FAILED \\((?:failures|errors)=(?<failed>\\d+)",
    },
    {
        .name = "make",
        .command = "^g?make" THEN(MAKE_TARGETS),
        .with_value = OPTION("-[CfIoW]|--(?:directory|file|makefile|include-dir|old-file|assume-old)"),
        .narrows = "^(?:\\w*_)?(?:TESTS?|TESTSUITEFLAGS|SUITES?|FILTER|ONLY|SKIP|PATTERN|CASES?|[TK])=.|"
                   "^\\w*(?:ARGS|OPTS|FLAGS)=.*(?:-[kmRE] |::|--(?:deselect|ignore|filter|grep))|" OPTION(
                       "-o|--old-file|--assume-old"),
        .ignores = "-DNDEBUG|^\\w+=(?:/\\S*/)?(?:true|:|echo)$|" OPTION("-i|--ignore-errors"),
        .runs_none = OPTION(HELP "-[hvnqt]|--(?:dry-run|just-print|recon|question|touch)"),
        .moves = OPTION("-C|--directory"),
        .loads = OPTION("-f|--file|--makefile"),
        .option_variables = "MAKEFLAGS GNUMAKEFLAGS",
        .narrowing_variables = "TESTS MAKEFILES",
        .wraps = true,
        .builds = true,
        .out_of_tree = true,
        .summary = PLAIN_SUMMARY,
        .reporter = REPORTER_RELAYED,
    },
    {
        .name = "ctest",
        .command = "^ctest(?: |$)",
        .with_value =
            OPTION("-(?:[RELICOTD]|LE)|--(?:tests-regex|exclude-regex|label-regex|label-exclude|test-dir|"
                   "build-config|timeout|preset|repeat|output-junit|output-log)"),
        .narrows = OPTION("-(?:[REL]|LE|I)|--(?:tests-regex|exclude-regex|label-regex|label-exclude|"
                          "tests-information|rerun-failed|tests-from-file|exclude-from-file)"),
        .runs_none = OPTION(HELP "-[hN]|--(?:show-only|print-labels|list-presets)"),
        .moves = OPTION("--test-dir"),
        .single_dash = true,
        .narrowing_variables = "GTEST_FILTER CK_RUN_CASE CK_RUN_SUITE",
        .out_of_tree = true,
        .tally =
            "^ *\\d+/\\d+ Test +#\\d+: .*(?:   Passed(?<passed>)|\\*\\*\\*(?:Skipped|Not Run \\(Disabled\\))"
            "(?<skipped>)|\\*\\*\\*(?<failed>))",
    },
    {
        .name = "bats",
        .command = "^bats(?: |$)",
        .with_value =
            OPTION("-[fFjo]|--(?:filter|negative-filter|filter-tags|filter-status|formatter|jobs|output|"
                   "report-formatter|setup-suite-file|gather-test-outputs-in|code-quote-style)"),
        .narrows = OPTION("-f|--(?:filter|negative-filter|filter-tags|filter-status)"),
        .runs_none = OPTION(HELP "-[hvc]|--count"),
        .loads = OPTION("--setup-suite-file"),
        .operands = OPERANDS_PATHS,
        .test_files = "\\.bats$",
        .tally = TAP_TALLY,
        .reporter = REPORTER_RELAYED,
    },
    {
        .name = "cargo",
        .command = "^cargo" SUBCOMMAND("test|t"),
        .with_value =
            OPTION("-[pjFZ]|--(?:package|exclude|test|bin|example|bench|features|target|target-dir|jobs|"
                   "manifest-path|profile|color|message-format|config|skip|test-threads|format)"),
        .narrows = OPTION("--(?:exclude|test|bin|example|bench|doc|skip|ignored)"),
        .selects = OPTION("-p|--(?:package|lib|bins)"),
        .ignores = "^--config=.*runner",
        .runs_none = OPTION(HELP "-h|--no-run|--list"),
        .moves = OPTION("--manifest-path"),
        .subcommand = "^(?:test|t|\\+.*)$",
        .operands = OPERANDS_FILTERS,
        .narrowing_variables = "CARGO_TARGET_*_RUNNER",
        .test_files = "(?:^|/)tests/[^/]*\\.rs$",
        .builds = true,
        .tally =
            "^test result: \\w+\\. (?<passed>\\d+) passed; (?<failed>\\d+) failed; (?<skipped>\\d+) ignored",
        .reporter = REPORTER_EACH,
    },
    {
        .name = "go",
        .command = "^go" SUBCOMMAND("test"),
        .with_value =
            OPTION("--?(?:C|run|skip|count|timeout|tags|p|parallel|cpu|bench|benchtime|coverprofile|"
                   "covermode|coverpkg|exec|list|mod|ldflags|gcflags|shuffle|vet|o|overlay)"),
        .narrows = "^--?(?:test\\.)?run=(?!\\.\\*?$|$)|" OPTION("--?(?:test\\.)?(?:skip|short)"),
        .ignores = OPTION("--?exec"),
        .runs_none = "^--?count=0$|" OPTION("--?(?:h|help|c|n|list)"),
        .moves = OPTION("-C"),
        .loads = OPTION("--?overlay"),
        .subcommand = "^test$",
        .operands = OPERANDS_PACKAGES,
        .single_dash = true,
        .option_variables = "GOFLAGS",
        .test_files = "_test\\.go$",
        .builds = true,
        .tally = "^--- (?:PASS(?<passed>)|FAIL(?<failed>)|SKIP(?<skipped>)): |^ok  \\t(?!.*no tests to "
                 "run)(?<some>)|"
                 "^(?:ok  |\\?   )\\t.*\\[no test(?<none>)|"
                 "^\\{\"Time\".*\"Action\":\"(?:pass(?<passed>)|fail(?<failed>)|skip(?<skipped>))\".*"
                 "\"Test\":\"[^/\"]*\"",
    },
    {
        .name = "node",
        .command = "^node(?:js)?" SUBCOMMAND("--test"),
        .with_value =
            OPTION("-r|--(?:require|import|loader|test-name-pattern|test-skip-pattern|test-reporter|"
                   "test-reporter-destination|test-concurrency|test-shard|test-timeout|env-file)"),
        .narrows = OPTION("--test-(?:name-pattern|skip-pattern|only|shard)"),
        .runs_none = OPTION(HELP "-[hv]"),
        .loads = OPTION("-r|--(?:require|import|loader)"),
        .operands = OPERANDS_PATHS,
        .option_variables = "NODE_OPTIONS",
        .test_files = JAVASCRIPT,
        .summary = "^(?:#|\u2139) (?:pass (?<passed>\\d+)|fail (?<failed>\\d+)|skipped "
                   "(?<skipped>\\d+))$|^\\.+$(?<some>)",
    },
    {
        .name = "jest",
        .command = "^(?:jest|vitest|_?mocha)(?:\\.[cm]?js)?(?: |$)",
        .with_value =
            OPTION("-[tgfcrRw]|--(?:testNamePattern|testPathPatterns?|grep|fgrep|config|require|reporters?|"
                   "maxWorkers|timeout|shard|exclude|ignore)"),
        .narrows =
            OPTION("-[tgfo]|--(?:testNamePattern|testPath\\w*|grep|fgrep|shard|exclude|ignore|onlyChanged|"
                   "onlyFailures|changed\\w*|findRelatedTests|selectProjects)"),
        .ignores = OPTION("-u|--update(?:Snapshot)?|--pass-on-failing-test-suite"),
        .runs_none = OPTION(HELP "-h|--(?:listTests|showConfig|dry-run)"),
        .loads = OPTION("-[cr]|--config|--require"),
        .subcommand = "^run$",
        .operands = OPERANDS_PATHS,
        .test_files = JAVASCRIPT,
        .summary =
            "^ *Tests:? +(?=\\d)(?=(?:.*?\\b(?<passed>\\d+) passed)?)(?=(?:.*?\\b(?<failed>\\d+) failed)?)"
            "(?=(?:.*?\\b(?<skipped>\\d+) skipped)?)|"
            "^  (?:(?<passed>\\d+) passing|(?<failed>\\d+) failing|(?<skipped>\\d+) pending)",
    },
    {
        .name = "npm",
        .command =
            "^(?:npm|pnpm|yarn)(?:-cli)?(?:\\.c?js)?" SUBCOMMAND("(?:run(?:-script)? (?:-\\S+ )*)?test|t"),
        .with_value = OPTION("-[Cw]|--(?:prefix|dir|cwd|workspace|filter|loglevel|script-shell|reporter|"
                             "test-reporter|maxWorkers|timeout)"),
        .narrows = OPTION("-[tgw]|--(?:workspace|filter|grep|testNamePattern|testPath\\w*|shard|onlyChanged|"
                          "test-(?:name-pattern|skip-pattern|only|shard))"),
        .ignores = OPTION("-u|--update(?:Snapshot)?|--script-shell"),
        .runs_none = OPTION(HELP "-[hv]"),
        .moves = OPTION("-C|--(?:prefix|dir|cwd)"),
        .subcommand = "^(?:run|run-script|test|t)$",
        .operands = OPERANDS_PATHS,
        .narrowing_variables = "npm_config_script_shell",
        .test_files = JAVASCRIPT,
        .wraps = true,
        .summary = PLAIN_SUMMARY,
        .reporter = REPORTER_RELAYED,
    },
    {
        .name = "Maven",
        .command = "^mvnw?" THEN("test|verify|package|install|surefire:test"),
        .with_value =
            OPTION("-(?:f|s|P|T|D|pl|rf)|--(?:file|settings|activate-profiles|threads|define|projects|"
                   "resume-from)"),
        .narrows = "^(?:-D=?|--define=)(?:test|it\\.test|groups|excludedGroups|surefire\\.(?:in|ex)cludes\\w*"
                   ")=|" OPTION("-pl|-rf|--projects|--resume-from"),
        .ignores =
            "^(?:-D=?|--define=)(?:maven\\.test\\.failure\\.ignore|testFailureIgnore)(?:=true)?$|" OPTION(
                "-fn|--fail-never"),
        .runs_none = "^(?:-D=?|--define=)(?:skipTests|maven\\.test\\.skip)(?:=true)?$|" OPTION(HELP "-[hv]"),
        .moves = OPTION("-f|--file"),
        .single_dash = true,
        .option_variables = "MAVEN_ARGS MAVEN_OPTS",
        .test_files = "\\.(?:java|kt)$",
        .builds = true,
        .report_files = "/surefire-reports/TEST-", /* with -q, Maven prints nothing */
        .tally = "^(?:\\[\\w+\\] )?Tests run: (?<total>\\d+), Failures: (?<failed>\\d+), Errors: \\d+, "
                 "Skipped: (?<skipped>\\d+)(?:, Flakes: \\d+)?$",
    },
    {
        .name = "another runner",
        .command = "^(?:(?:gradlew?|dotnet|mix|swift|meson|bazel|rake|deno|bun|sbt|stack|cabal|manage\\.py|"
                   "setup\\.py|zig|dart|flutter)" THEN(
                       "test|check") "|cargo nextest run|"
                                     "(?:rspec|phpunit|prove|nose2|nosetests|tap|ava|busted)(?: |$))",
        .runs_none = OPTION(HELP "-h"),
        .builds = true,
        .unfamiliar = true,
    },
    {0},
};

const struct runner test_program = {
    .name = "a test program",
    .command = "^(?:(?:\\S*[-_.])?(?:[Tt]ests?|check|spec|unittests?)(?:[-_.A-Z]\\S*)?|runtests?\\S*|\\S*"
               "Tests?)(?: |$)",
    .narrows = OPTION("-[kR]|--(?:gtest_filter|filter|grep|test-case|only|skip)"),
    .runs_none = OPTION(HELP "-h|--list\\S*|--gtest_list_tests"),
    .operands = OPERANDS_FILTERS,
    .narrowing_variables = "GTEST_FILTER CK_RUN_CASE CK_RUN_SUITE PYTHONOPTIMIZE",
    .wraps = true,
    .out_of_tree = true,
    .summary = PLAIN_SUMMARY,
    .tally = TAP_TALLY,
    .reporter = REPORTER_RELAYED,
};

#define COMPILER "(?:\\S+-)?(?:cc|gcc|g\\+\\+|c\\+\\+|clang(?:\\+\\+)?|tcc|gfortran|nvcc)(?:-[\\d.]+)?"
#define PROGRAM(names) "^(?:" names ")(?: |$)"

/* The first entry that matches decides. */
static const struct {
    const char *command;
    unsigned use;
} tools[] = {
    {"^\\S+ (?:--version|--help|-dump\\w+|--?print-\\S+|-vV)$|^g?make" THEN(
         "-n|-q|--dry-run") "|^g?make(?: -\\S+)* "
                            "(?:\\w*clean|help|lint|format|fmt|docs?)$",
     TOOL_GENERATES | TOOL_TESTS_NONE},
    {PROGRAM(
         COMPILER
         "|g?make|ninja|rustc|javac|tsc|py_compile|compileall|build") "|^cmake --build|"
                                                                      "^(?:cargo|go|meson|dotnet|swift|"
                                                                      "zig)" SUBCOMMAND(
                                                                          "build|b|check|c|clippy|test|t|vet|"
                                                                          "install|compile") "|"
                                                                                             "^(?:npm|pnpm|"
                                                                                             "yarn)(?:-cli)?("
                                                                                             "?:\\.c?js)?(?: "
                                                                                             "run)? "
                                                                                             "(?:build|"
                                                                                             "compile|"
                                                                                             "typecheck)",
     TOOL_GENERATES | TOOL_BUILDS | TOOL_TESTS_NONE},
    /* These compile and test in one process. */
    {"^(?:mvnw?|gradlew?)" THEN("compile|test-compile|test|package|verify|install|build|assemble"),
     TOOL_GENERATES | TOOL_BUILDS},
    {PROGRAM("cc1\\S*|(?:\\S+-)?(?:as|ld(?:\\.\\w+)?|ar|ranlib)|collect2|lto\\S*|ccache|cmake|configure|"
             "autoreconf|"
             "meson|compile|link|vet|asm|cgo|rustfmt|gofmt|clang-(?:format|tidy)|ruff|flake8|pylint|mypy|"
             "black|"
             "eslint|prettier|shellcheck|gcov|lcov|pip[\\d.]*|venv|virtualenv|ensurepip|apt|apt-get|dpkg|"
             "rustup") "|"
                       "^(?:npm|pnpm|yarn|uv|poetry|pipx|conda|mamba|micromamba|cargo|go)(?:-cli)?(?:\\.c?js)"
                       "?" SUBCOMMAND(
                           "install|i|ci|add|sync|lock|venv|pip|update|fetch|mod|fmt|doc|metadata|create"),
     TOOL_GENERATES | TOOL_TESTS_NONE},
    {PROGRAM("git|grep|rg|wc|ls|find|stat|sha\\d+sum|md5sum|cat|head|tail|cp|sed"), TOOL_TESTS_NONE},
};

unsigned tool_use_of(const char *command)
{
    for (size_t i = 0; i < LENGTH(tools); i++)
        if (expression_matches_text(tools[i].command, command))
            return tools[i].use;
    return 0;
}

static void add_names(strings *names, const char *list)
{
    AUTO_FREE char *copy = xstrdup(list ?: "");

    for (char *rest = copy, *name; (name = strsep(&rest, " "));)
        if (*name && !strings_contain(names, name))
            strings_add(names, name);
}

void runners_variables(strings *names)
{
    /* With these, the tests can be run again as they were. */
    add_names(names, "PATH PYTHONPATH NODE_PATH LD_LIBRARY_PATH VIRTUAL_ENV CARGO_TARGET_DIR");

    add_names(names, test_program.narrowing_variables);
    for (const struct runner *runner = runners; runner->name; runner++) {
        add_names(names, runner->option_variables);
        add_names(names, runner->narrowing_variables);
    }
}

static void add_alternative(struct buf *pattern, const char *expression)
{
    if (expression && !strstr(buf_text(pattern), expression))
        buf_printf(pattern, "%s(?:%s)", pattern->size ? "|" : "", expression);
}

char *runners_line_pattern(void)
{
    struct buf pattern = {0};

    for (const struct runner *runner = runners; runner->name; runner++) {
        add_alternative(&pattern, runner->summary);
        add_alternative(&pattern, runner->tally);
    }
    return buf_take(&pattern);
}
