#!/usr/bin/env bats
# The source tree, held to ks-architecture(7).

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

PAGE=$ROOT/man/ks-architecture.7

# Prints the layers in the order of the page, the lowest first.
layers() {
    sed -n 's|^\.B lib/||p' "$PAGE"
}

# Prints "FILE HEADER" for each of our own headers that a file in lib/ includes. Both are relative to lib/.
includes() {
    (cd "$ROOT/lib" && grep -rE --include='*.[ch]' '^ *# *include "' .) | sed -E 's|^\./([^:]*):[^"]*"([^"]*)".*|\1 \2|'
}

@test "lib has at most twelve folders, and the page lists exactly those" {
    diff <(layers | sort) <(find "$ROOT/lib" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort)
    [ "$(layers | wc -l)" -le 12 ]
}

@test "the page lists exactly the folders inside each layer" {
    awk -F '\t' '/^\.B lib\// { layer = substr($0, 8) } $2 == "T{" { print layer "/" $1 }' "$PAGE" | sort >listed
    diff listed <(find "$ROOT/lib" -mindepth 2 -maxdepth 2 -type d -printf '%P\n' | sort)
}

@test "every path that the page names exists" {
    grep -oE '\b(lib|bpf|formats|tests)/[a-z_/.]*[a-z]' "$PAGE" >paths
    grep -qx lib/judge/claims/kinds.c paths
    cd "$ROOT"
    xargs ls -d <"$WORK/paths"
}

@test "a file includes only its own layer and those below it" {
    layers >order
    includes >edges
    grep -qx 'judge/model/files.c judge/model/files.h' edges

    # bpf/ and the generated headers are below every layer. Any other folder that is no layer is refused.
    awk 'NR == FNR { rank[$1] = NR; next }
        { split($1, file, "/"); split($2, header, "/") }
        header[1] == "bpf" || header[1] == "generated" { next }
        !(header[1] in rank) || rank[header[1]] > rank[file[1]] || $2 ~ /\.\./' order edges >refused
    same "$(cat refused)" ''
}

@test "no files call each other in a circle" {
    (cd "$ROOT" && find lib -name '*.c') | sed 's/\.c$/.o/' >objects
    (cd "$BUILD" && xargs nm --extern-only --portability --print-file-name) <objects >symbols
    awk 'NR == FNR { if ($3 != "U") definer[$2] = $1; next }
        $3 == "U" && $2 in definer { print $1, definer[$2] }' symbols symbols >calls
    grep -q '^lib/judge/model/files.o: lib/base/' calls
    tsort calls >order
}

@test "no two structs, unions or enums share a tag" {
    grep -rhoE --include='*.[ch]' '\b(struct|union|enum) (DESIGNATED_INIT )?[a-z_0-9]+ \{' "$ROOT"/{lib,cmd,bpf} "$BUILD/generated/events.h" |
        awk '{ print $(NF - 1) }' >tags
    grep -qx event tags
    same "$(sort tags | uniq -d)" ''
}

@test "only tracker.h and the headers that it includes are used outside the tracker" {
    local tracker=collect/record/tracker
    includes >edges
    sort <(echo "$tracker/tracker.h") <(sed -n "s|^$tracker/tracker.h ||p" edges) >public
    grep -v "^$tracker/" edges | grep -o " $tracker/.*" | tr -d ' ' | sort -u >used
    grep -qx "$tracker/tracker.h" used
    same "$(comm -13 public used)" ''
}

@test "every thread is started through base/thread.h" {
    same "$(cd "$ROOT" && grep -rl --include='*.c' pthread_create lib cmd)" lib/base/thread.c
}

@test "the collectors do not know the jail" {
    run -1 grep -rni jail "$ROOT/lib/collect" "$ROOT/bpf"
}
