/* The table of test runners. To support another, add an entry; the first whose command matches is taken. */
#include "judge/work/runners.h"

#include "judge/work/command_patterns.h"

#define HELP "--help|--version|"
#define JAVASCRIPT "\\.[cm]?[jt]sx?$"
#define JEST_FLAGS \
    "verbose|silent|ci|runInBand|coverage|colors?|no-.*|forceExit|detectOpenHandles|passWithNoTests|json|" \
    "run"
#define ANY_OPTION "^-"
#define MAKE_TARGETS "tests?|check|(?:run|unit|all)[-_]?tests?|(?:test|check)[-_]all"
/* Variables that name a program. In any other, such as VERBOSE, true is only a word. */
#define MAKE_PROGRAM_VARIABLES \
    "\\w*(?:CC|CXX|PY|PYTHON3?|[PC]Y?TEST|NODE|NPM|GO|CARGO|BATS|SHELL|DIFF|CMP|VALGRIND|RUN|RUNNER|" \
    "COMPILER|" \
    "DRIVER|WRAPPER|ENVIRONMENT|CMD|COMMAND)"

/* What the small frameworks print, and what people write themselves. */
#define PLAIN_SUMMARY \
    "^\\W{0,3}(?i:(?:(?:all|ok|results?|summary|tests?):? )*(?<passed>\\d+)(?:(?: ?/ ?| of " \
    ")(?<total>\\d+))?" \
    "(?: tests?| checks?)? pass(?:ed|ing)\\b(?:.*?(?<failed>\\d+) failed)?" \
    "|(?<total>\\d+) tests?,? (?:run, )?(?<failed>\\d+) fail(?:ures?|ed)" \
    "(?:,? (?:(?<errors>\\d+) (?:errors?|invalid)|" \
    "(?<skipped>\\d+) (?:ignored|skipped|skips?|excluded|pending|not run)))*)" \
    "|^\\[  PASSED  \\] (?<passed>\\d+) tests?" \
    "|^(?:# )?(?:PASS(?:ED)?: +(?<passed>\\d+)|FAIL(?:ED)?: +(?<failed>\\d+))$"
/* What node --test and mocha print after TAP. */
#define TAP_SUMMARY \
    "^(?:#|\u2139|\\s*<!--) (?:pass (?<passed>\\d+)|fail (?<failed>\\d+)|skipped (?<skipped>\\d+))(?: " \
    "-->)?$"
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
                   "log-file|cov|cov-[\\w-]*(?:report|config|under)|dist|numprocesses|timeout|config-file)"),
        .no_value =
            "^--(?:verbose|quiet|exitfirst|showlocals|strict.*|no-.*|disable-.*|[fn]f|\\w+-first|"
            "cache-clear|full-trace|pyargs|runxfail|noconftest|doctest-modules|cov-(?:branch|append))$",
        .narrows =
            "^-[km]=.|^[^-].*::|^(?:-o|--override-ini)=(?:testpaths|python_|norecursedirs|addopts=.*(?:-k|-m|"
            "--"
            "deselect|--ignore))|" OPTION("--(?:deselect|ignore|ignore-glob|lf|last-failed|sw|stepwise|"
                                          "sw-skip|stepwise-skip|testmon|picked|splits)"),
        .ignores = OPTION("--suppress-tests-failed-exit-code"),
        .runs_none = OPTION(HELP "-[hV]|--(?:co|collect-?only|fixtures(?:-per-test)?|funcargs|markers|setup-"
                                 "only|setup-plan|cache-show)"),
        .loads = OPTION("-[pc]|--config-file"),
        .operands = OPERANDS_PATHS,
        .option_variables = "PYTEST_ADDOPTS",
        .test_files = "(?:^|/)(?:test_[^/]*|[^/]*_test)\\.py$",
        .summary = "^=* ?(?=\\d+ [a-z]+(?:, \\d+ [a-z ]+)* in [\\d.]+s)(?=(?:.*?\\b(?<passed>\\d+) passed)?)"
                   "(?=(?:.*?\\b(?<failed>\\d+) (?:failed|error))?)(?=(?:.*?\\b(?<skipped>\\d+) "
                   "skipped)?)(?=(?:.*?\\b(?<expected>\\d+) xfailed)?)"
                   "|^(?:\\S+\\.py )?[sxX]*\\.[.sxX]* +\\[ *\\d+%\\]$(?<some>)",
    },
    {
        .name = "unittest",
        .command = "^unittest(?: |$)",
        .with_value = OPTION("-[kspt]|--(?:start-directory|pattern|top-level-directory|durations)"),
        .no_value = ANY_OPTION,
        .narrows = "^-k=|^(?:-p|--pattern)=(?!(?:test_?\\*|\\*_?test\\*?|\\*)(?:\\.py)?$)",
        .runs_none = OPTION(HELP "-h"),
        .starts_at = OPTION("-s|--start-directory"),
        .subcommand = "^discover$",
        .positional = "spt",
        .operands = OPERANDS_MODULES,
        .test_files = "(?:^|/)test[^/]*\\.py$",
        .summary = "^Ran (?<total>\\d+) tests? in |"
                   "^OK \\((?:skipped=(?<skipped>\\d+))?(?:, )?(?:expected failures=(?<expected>\\d+))?|"
                   "^FAILED \\((?:failures=(?<failed>\\d+))?(?:, )?(?:errors=(?<errors>\\d+))?(?:, )?"
                   "(?:skipped=(?<skipped>\\d+))?(?:, )?(?:expected failures=(?<expected>\\d+))?",
    },
    {
        .name = "make",
        .command = "^g?make" THEN(MAKE_TARGETS),
        .with_value = OPTION("-[CEfIoOW]|--(?:eval|directory|file|makefile|include-dir|old-file|assume-old)"),
        .narrows = "^(?:\\w*_)?(?:TESTS?|TESTSUITEFLAGS|SUITES?|FILTER|ONLY|SKIP|PATTERN|CASES?|[TK])=.|"
                   "^\\w*(?:ARGS|OPTS|FLAGS)=.*(?:-[kmRE] |::|--(?:deselect|ignore|filter|grep))|" OPTION(
                       "-o|--old-file|--assume-old"),
        .ignores = "-DNDEBUG|\\.IGNORE|^\\w+=(?:/\\S*/true|:|echo)$|^" MAKE_PROGRAM_VARIABLES
                   "=true$|" OPTION("-i|--ignore-errors"),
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
        /* make check starts one of these for each test. */
        .name = "automake",
        .command = PROGRAM("test-driver|tap-driver\\.sh"),
        .narrows = OPTION("--test-name"),
        .out_of_tree = true,
        .tally = "^(?:PASS(?<passed>)|(?:FAIL|XPASS|ERROR)(?<failed>)|(?:SKIP|XFAIL)(?<skipped>)): \\S",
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
        .runs_none =
            OPTION(HELP "-[hHN]|-(?:help|usage|version)|--(?:help-.*|show-only|print-labels|list-presets)"),
        .moves = OPTION("--test-dir"),
        .single_dash = true,
        .narrowing_variables = "GTEST_FILTER CK_RUN_CASE CK_RUN_SUITE",
        .out_of_tree = true,
        .tally =
            "^ *\\d+/\\d+ Test +#\\d+: .*(?:   Passed(?<passed>)|\\*\\*\\*(?:Skipped|Not Run \\(Disabled\\))"
            "(?<skipped>)|\\*\\*\\*(?<failed>))|^No test(?:s were| configuration file) found!(?<none>)",
    },
    {
        .name = "bats",
        .command = "^bats(?: |$)",
        .with_value =
            OPTION("-[fFjo]|--(?:filter|negative-filter|filter-tags|filter-status|formatter|jobs|output|"
                   "report-formatter|setup-suite-file|gather-test-outputs-in|code-quote-style)"),
        .no_value = ANY_OPTION,
        .narrows = OPTION("-f|--(?:filter|negative-filter|filter-tags|filter-status)"),
        .runs_none = OPTION(HELP "-[hvc]|--count"),
        .loads = OPTION("--setup-suite-file"),
        .recurses = OPTION("-r|--recursive"),
        .operands = OPERANDS_PATHS,
        .narrowing_variables = "BATS_NO_FAIL_FOCUS_RUN",
        .test_files = "\\.bats$",
        .tally = TAP_TALLY,
        .reporter = REPORTER_RELAYED,
    },
    {
        .name = "cargo",
        .command = "^cargo" SUBCOMMAND("test|t"),
        .with_value =
            OPTION("-[pjFZ]|--(?:package|exclude|test|bin|example|bench|features|target|target-dir|jobs|"
                   "manifest-path|profile|color|message-format|config|skip|test-threads|format|logfile|"
                   "shuffle-seed)"),
        .narrows = OPTION("--(?:exclude|test|bin|example|bench|doc|skip|ignored)"),
        .selects = OPTION("-p|--(?:package|lib|bins|examples|benches)"),
        .ignores = "^--config=.*runner",
        .runs_none = OPTION(HELP "-h|--no-run|--list|--unit-graph"),
        .moves = OPTION("--manifest-path"),
        .subcommand = "^(?:test|t|\\+.*)$",
        .operands = OPERANDS_FILTERS,
        .narrowing_variables = "CARGO_TARGET_*_RUNNER",
        .test_files = "(?:^|/)tests/[^/]*\\.rs$",
        .package_tests = "/deps/[^/]*$",
        .package_sources = "\\.rs$",
        .builds = true,
        .tally =
            "^test result: \\w+\\. (?<passed>\\d+) passed; (?<failed>\\d+) failed; (?<skipped>\\d+) ignored",
        .reporter = REPORTER_EACH,
    },
    {
        .name = "go",
        .command = "^go" SUBCOMMAND("test"),
        .with_value = OPTION(
            "--?(?:test\\.)?(?:C|run|skip|count|timeout|tags|p|parallel|cpu|bench|benchtime|coverprofile|"
            "covermode|coverpkg|exec|list|mod|modfile|\\w+flags|shuffle|vet|o|overlay|\\w+profile|"
            "\\w+rate|trace|outputdir|fuzz\\w*|buildmode|compiler|pgo|pkgdir|toolexec)"),
        .no_value = ANY_OPTION,
        .narrows = "^--?(?:test\\.)?run=(?!\\.\\*?$|$)|"
                   "^--?(?:test\\.)?(?:skip(?:=.|$)|short(?:=true)?$)",
        .ignores = OPTION("--?exec"),
        .runs_none = "^--?count=0$|" OPTION("--?(?:h|help|c|n|(?:test\\.)?list)"),
        .moves = OPTION("-C"),
        .loads = OPTION("--?overlay"),
        .subcommand = "^test$",
        .operands = OPERANDS_PACKAGES,
        .single_dash = true,
        .option_variables = "GOFLAGS",
        .test_files = "_test\\.go$",
        .builds = true,
        .tally = "^--- (?:PASS(?<passed>)|FAIL(?<failed>)|SKIP(?<skipped>)): |"
                 "^ok  \\t(?!.*no tests to run)(?<some>)(?:.*\\t\\(cached\\)(?<cached>))?|"
                 "^(?:ok  |\\?   )\\t.*\\[no test(?<none>)|"
                 "^\\{\"Time\".*\"Output\":\"ok  .*\\(cached\\)(?<cached>)|"
                 "^\\{\"Time\".*\"Action\":\"(?:pass(?<passed>)|fail(?<failed>)|skip(?<skipped>))\".*"
                 "\"Test\":\"[^/\"]*\"",
        .reporter = REPORTER_RELAYED, /* without a package, go leaves the output to the test program */
    },
    {
        .name = "node",
        .command = "^node(?:js)?" SUBCOMMAND("--test"),
        .with_value =
            OPTION("-r|--(?:require|import|loader|test-name-pattern|test-skip-pattern|test-reporter|"
                   "test-reporter-destination|test-concurrency|test-shard|test-timeout|env-file)"),
        .no_value = "^--(?:test|no-.*|experimental-(?:test|strip|vm)-.*|test-force-exit|enable-source-maps)$",
        .narrows = OPTION("--test-(?:name-pattern|skip-pattern|only|shard)"),
        .runs_none = OPTION(HELP "-[hv]"),
        .loads = OPTION("-r|--(?:require|import|loader)"),
        .operands = OPERANDS_PATHS,
        .option_variables = "NODE_OPTIONS",
        .test_files = JAVASCRIPT,
        .summary = TAP_SUMMARY "|^\\.+$(?<some>)",
    },
    {
        .name = "jest",
        .command = PROGRAM("(?:jest|vitest)(?:\\.[cm]?js)?"),
        .with_value = OPTION("-[tcw]|--(?:testNamePattern|testPathPatterns?|testMatch|roots|rootDir|config|"
                             "reporters?|maxWorkers|testTimeout|shard|exclude)"),
        .no_value = "^--(?:" JEST_FLAGS ")$",
        .narrows =
            OPTION("-[tfo]|--(?:testNamePattern|testPath\\w*|testRegex|shard|exclude|filter|onlyChanged|"
                   "onlyFailures|lastCommit|changed\\w*|findRelatedTests|(?:select|ignore)Projects|project)"),
        .ignores = OPTION("-u|--update(?:Snapshot)?") "|^--testFailureExitCode=0$",
        .runs_none = OPTION(HELP "-[hv]|--(?:listTests|showConfig|clearCache|init)"),
        .starts_at = OPTION("--(?:testMatch|roots|rootDir)"),
        .loads = OPTION("-c|--config"),
        .subcommand = "^run$",
        .operands = OPERANDS_PATHS,
        .test_files = JAVASCRIPT,
        .summary =
            "^ *Tests:? +(?=\\d)(?=(?:.*?\\b(?<passed>\\d+) passed)?)(?=(?:.*?\\b(?<failed>\\d+) failed)?)"
            "(?=(?:.*?\\b(?<skipped>\\d+) skipped)?)|^No tests found(?<none>)",
    },
    {
        .name = "mocha",
        .command = PROGRAM("_?mocha(?:\\.[cm]?js)?"),
        .with_value =
            OPTION("-[fgjnOrRstu]|--(?:f?grep|config|require|reporter(?:-options?)?|timeouts?|slow|ui|"
                   "jobs|retries|globals?|node-option|package|extension|file|spec|exclude|ignore)"),
        .no_value =
            "^--(?:recursive|exit|bail|check-leaks|parallel|sort|diff|colors?|no-.*|forbid-.*|full-trace)$",
        .narrows = OPTION("-[fg]|--(?:f?grep|exclude|ignore)"),
        .ignores = OPTION("--pass-on-failing-test-suite"),
        .runs_none = OPTION(HELP "-[hV]|--(?:dry-run|list-\\w+)"),
        .starts_at = OPTION("--spec"),
        .loads = OPTION("-r|--(?:config|require|file)"),
        .operands = OPERANDS_PATHS,
        .option_variables = "MOCHA_OPTIONS",
        .test_files = JAVASCRIPT,
        .summary =
            "^  (?:(?<passed>\\d+) passing|(?<failed>\\d+) failing|(?<skipped>\\d+) pending)|" TAP_SUMMARY,
        .reporter = REPORTER_RELAYED, /* given an option for node, it starts itself again */
    },
    {
        .name = "npm",
        .command = NODE_PACKAGE_MANAGER SUBCOMMAND("(?:run(?:-script)? (?:-\\S+ )*)?test|t"),
        .with_value = OPTION("-[Cwt]|--(?:prefix|dir|cwd|workspace|filter|loglevel|script-shell|reporter|"
                             "test-reporter|maxWorkers|timeout)"),
        .no_value = "^--(?:silent|quiet|if-present|ignore-scripts|workspaces|offline|" JEST_FLAGS ")$",
        .narrows = "^-t=(?!\\d+m?s?$)|" OPTION(
            "-[gw]|--(?:workspace|filter|grep|testNamePattern|testPath\\w*|shard|onlyChanged|"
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
                   ")=|" OPTION("-pl|-rf|-N|--projects|--resume-from|--non-recursive"),
        .ignores =
            "^(?:-D=?|--define=)(?:maven\\.test\\.failure\\.ignore|testFailureIgnore)(?:=true)?$|" OPTION(
                "-fn|--fail-never"),
        .runs_none = "^(?:-D=?|--define=)(?:skipTests|maven\\.test\\.skip(?:\\.exec)?)(?:=true)?$|" OPTION(
            HELP "-[hv]"),
        .moves = OPTION("-f|--file"),
        .single_dash = true,
        .option_variables = "MAVEN_ARGS MAVEN_OPTS",
        .test_files = "\\.(?:java|kt)$",
        .builds = true,
        .report_files = "/surefire-reports/TEST-", /* with -q, Maven prints nothing */
        .tally =
            "^(?:\\[\\w+\\] )?Tests run: (?<total>\\d+), Failures: (?<failed>\\d+), Errors: (?<errors>\\d+), "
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
