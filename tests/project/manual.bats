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
    sed -n 's/^ *{\? *\.name = "\([a-z-]*\)",.*/\1/p' "$ROOT/lib/claims/kinds.c" >kinds
    [ "$(wc -l <kinds)" -ge 25 ]
    while read -r kind; do
        echo "$kind"
        grep -A1 '^\.TP' "$ROOT/man/ks-claims.5" | sed 's/\\-/-/g' | grep -qE "fB$kind( |\\\\)"
    done <kinds
}

@test "each action is in ks-agent(1), and each signal in ks-signal(1)" {
    for pair in remedy/catalogue.c:ks-agent.1 signal/detectors.c:ks-signal.1; do
        sed -n 's/^ *{"\([a-z_]*\)",.*/\1/p' "$ROOT/lib/${pair%:*}" >names
        [ "$(wc -l <names)" -ge 15 ]
        while read -r name; do
            grep -qE "^(\\\\fB)?$name\\b" "$ROOT/man/${pair#*:}"
        done <names
    done
}

@test "the folders of lib depend on each other one way only" {
    cd "$ROOT/lib"
    grep -oE '^#include "[a-z]+/' ./*/*.[ch] | sed -E 's|^\./([a-z]+)/.*"([a-z]+)/|\1 \2|' | sort -u >"$WORK/edges"
    grep -qx 'stream base' "$WORK/edges"
    tsort "$WORK/edges"
}
