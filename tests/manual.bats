#!/usr/bin/env bats
# The manual, the README and installing, held to the tools.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/support/common.bash"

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
    while read -r kind; do
        grep -A1 '^\.TP' "$ROOT/man/ks-claims.5" | sed 's/\\-/-/g' | grep -qE "fB$kind( |\\\\)"
    done < <(sed -n 's/^ *{"\([a-z-]*\)", ".*/\1/p' "$ROOT/lib/claims/kinds.c")
}

@test "install and uninstall" {
    make -s -C "$ROOT" install BUILD="$BUILD" DESTDIR="$WORK/root" PREFIX=/usr
    root/usr/bin/ks-cat --version
    [ -s root/usr/share/man/man5/ks-events.5 ]
    make -s -C "$ROOT" uninstall BUILD="$BUILD" DESTDIR="$WORK/root" PREFIX=/usr
    same "$(find root -type f)" ''
}
