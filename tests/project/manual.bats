#!/usr/bin/env bats
# The manual and the README, held to the tools.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "each tool's options are those of its page" {
    for tool in "$BUILD"/bin/*; do
        name=$(basename "$tool")
        diff <("$tool" --help | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--[a-z-]+' | grep -vE '^--(help|version)$' | sort) \
            <(grep -A1 '^\.TP' "$ROOT/man/$name.1" | sed 's/\\-/-/g' | grep -oE -- '--[a-z-]+' | sort)
        contains "$("$tool" --version)" "$name (KernelSight) "
        contains "$(cat "$ROOT/README.md")" "man/$name.1"
    done
}

@test "each kind of claim is in ks-claims(5)" {
    sed -n 's/^ *{\? *\.name = "\([a-z-]*\)",.*/\1/p' "$ROOT/lib/judge/claims/kinds.c" >kinds
    [ "$(wc -l <kinds)" -ge 25 ]
    while read -r kind; do
        echo "$kind"
        grep -A1 '^\.TP' "$ROOT/man/ks-claims.5" | sed 's/\\-/-/g' | grep -qE "fB$kind( |\\\\)"
    done <kinds
}

# expect_documented TABLE PAGE: each name in the table, a file in lib/, begins a line of the page.
expect_documented() {
    sed -n 's/^ *{\? *\.name = "\([a-z_]*\)",.*/\1/p' "$ROOT/lib/$1" >names
    [ "$(wc -l <names)" -ge 15 ]
    while read -r name; do
        grep -qE "^(\\\\fB)?$name\\b" "$ROOT/man/$2"
    done <names
}

@test "each action is in ks-agent(1)" {
    expect_documented agent/remedy/catalogue.c ks-agent.1
}

@test "each signal is in ks-signal(1)" {
    expect_documented signal/engine/detectors.c ks-signal.1
}

@test "each section that a page refers to exists" {
    for page in "$ROOT"/man/*.[157]; do
        tr '\n' ' ' <"$page" | sed 's/\\f[BR]//g; s/\\-/-/g' |
            grep -oE '\b[Ss]ee [A-Z]{3,}( [A-Z]+)*( in ks[a-z-]*\([157]\)|[.;)])' |
            sed -E "s/^[A-Za-z]+ //; s/([A-Z])[.;)]\$/\1:${page##*/}/; s/ in (.*)\((.)\)/:\1.\2/"
    done >references
    [ "$(wc -l <references)" -ge 10 ]
    while IFS=: read -r section page; do
        echo "$section in $page"
        grep -qE "^\.S[HS] \"?$section" "$ROOT/man/$page"
    done <references
}
