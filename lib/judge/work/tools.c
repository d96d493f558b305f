/* The table of tools. */
#include "judge/work/tools.h"

#include "base/expression.h"
#include "judge/work/command_patterns.h"

#define C_COMPILERS "(?:\\S+-)?(?:cc|gcc|g\\+\\+|c\\+\\+|clang(?:\\+\\+)?|tcc|gfortran|nvcc)(?:-[\\d.]+)?"
#define BUILD_VERBS "build|b|check|c|clippy|test|t|vet|install|compile"
#define PACKAGE_VERBS "install|i|ci|add|sync|lock|venv|pip|update|fetch|mod|fmt|doc|metadata|create"

#define HELPS (TOOL_GENERATES | TOOL_TESTS_NONE)
#define BUILDS (HELPS | TOOL_BUILDS)

/* The first entry that matches decides. */
static const struct {
    const char *command;
    unsigned use;
} tools[] = {
    {"^\\S+ (?:--version|--help|-dump\\w+|--?print-\\S+|-vV)$", HELPS},
    {"^g?make" THEN("-n|-q|--dry-run"), HELPS},
    {"^g?make(?: -C \\S+| -\\S+)* (?:\\w*clean|help|lint|format|fmt|docs?)$", HELPS},

    /* The preprocessor, which ccache runs by itself, succeeds on code that does not compile. */
    {"^(?:" C_COMPILERS "|cc1\\S*)" THEN("-E|-MM?"), HELPS},
    {PROGRAM(C_COMPILERS "|rustc|javac|tsc|py_compile|compileall"), BUILDS | TOOL_COMPILES},
    {PROGRAM("g?make|ninja|build|cmake --build"), BUILDS},
    {"^go" SUBCOMMAND(BUILD_VERBS), BUILDS | TOOL_DRIVES},
    {"^(?:cargo|meson)" SUBCOMMAND(BUILD_VERBS), BUILDS},
    {"^(?:dotnet|swift|zig)" SUBCOMMAND(BUILD_VERBS), BUILDS | TOOL_COMPILES},
    {NODE_PACKAGE_MANAGER "(?: run)? (?:build|compile|typecheck)", BUILDS},
    /* These compile and test in one process. */
    {"^(?:mvnw?|gradlew?)" THEN("compile|test-compile|test|package|verify|install|build|assemble"),
     TOOL_GENERATES | TOOL_BUILDS | TOOL_COMPILES},

    {PROGRAM("cc1\\S*|(?:\\S+-)?as|ccache|compile|asm|cgo"), HELPS | TOOL_COMPILES},
    {PROGRAM("(?:\\S+-)?(?:ld(?:\\.\\w+)?|ar|ranlib)|collect2|lto\\S*|link"), HELPS},
    /* It reads the sources for their examples, and links those with the library that is already built. */
    {PROGRAM("rustdoc"), HELPS | TOOL_DRIVES},
    {PROGRAM("cmake|configure|autoreconf|meson|gcov|lcov"), HELPS},
    {PROGRAM("vet|rustfmt|gofmt|clang-(?:format|tidy)|shellcheck"), HELPS},
    {PROGRAM("ruff|flake8|pylint|mypy|black|eslint|prettier"), HELPS},
    {PROGRAM("pip[\\d.]*|venv|virtualenv|ensurepip|apt|apt-get|dpkg|rustup"), HELPS},
    {NODE_PACKAGE_MANAGER SUBCOMMAND(PACKAGE_VERBS), HELPS},
    {"^(?:uv|poetry|pipx|conda|mamba|micromamba|cargo|go)" SUBCOMMAND(PACKAGE_VERBS), HELPS},
    {PROGRAM("git|grep|rg|wc|ls|find|stat|sha\\d+sum|md5sum|cat|head|tail|cp|sed"), TOOL_TESTS_NONE},
};

unsigned tool_use_of(const char *command)
{
    for (size_t i = 0; i < LENGTH(tools); i++)
        if (expression_matches_text(tools[i].command, command))
            return tools[i].use;
    return 0;
}
