#!/usr/bin/env bats
# ks-diff: what counts as a difference between two runs.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

make_project() {
    mkdir -p "$1"
    for name in a b c d; do echo "int $name(void) { return 0; }" >"$1/$name.c"; done
    echo 'int a(void); int main(void) { return a(); }' >"$1/main.c"
    printf 'app: a.o b.o c.o d.o main.o\n\t$(CC) -o $@ $^\n\tt=$$(mktemp -d); cp app $$t/copy; rm -r $$t\n' >"$1/Makefile"
}

# record_build NAME [OPTION]...: records make in the directory NAME, into NAME.ksb.
record_build() {
    (cd "$1" && ks-run -o "../$1.ksb" --claim 'wrote app' -- make -s -j4 "${@:2}" >/dev/null) || true
}

# Records parallel builds of four projects: two equal ones, one with an edited file and one that does not compile.
record_builds() {
    for name in one two edited broken; do make_project $name; done
    echo '#include <stddef.h>' | cat - one/b.c | sed s/0/1/ >edited/b.c
    echo nonsense >broken/c.c
    for name in one two edited broken; do record_build $name; done
}

@test "two parallel builds in different directories are the same" {
    needs_root
    use_fixture record_builds
    run -0 ks-diff one.ksb two.ksb
    contains "$output" 'wall time'
}

@test "an edit shows as the files that were read and changed" {
    needs_root
    use_fixture record_builds
    run -1 ks-diff --format json one.ksb edited.ksb
    same "$(jq -r 'select(.weight == "differs") | "\(.category):\(.name | sub(".*/"; ""))"' <<<"$output" | xargs)" 'read:stddef.h change:app change:b.o'
}

@test "--ignore leaves files out of the comparison" {
    needs_root
    use_fixture record_builds
    ks-diff --ignore '*.[oh]' --ignore app one.ksb edited.ksb
}

@test "a broken build shows as a failed command and a changed verdict" {
    needs_root
    use_fixture record_builds
    run -1 ks-diff one.ksb broken.ksb
    contains "$output" '~ command  cc -c -o c.o c.c: exit 0 -> exit 1'
    contains "$output" '~ verdict  wrote app: pass -> fail'
}

@test "a run's own listener on another port is no difference" {
    needs_root
    own='import socket; s = socket.create_server(("127.0.0.1", 0)); c = socket.create_connection(s.getsockname()); s.accept()'
    ks-run -o a.ksb -- python3 -c "$own"
    ks-run -o b.ksb -- python3 -c "$own"
    ks-diff a.ksb b.ksb
}

@test "a new peer is a difference" {
    needs_root
    serve http
    echo 'url = file:///dev/null' >config
    ks-run -o a.ksb -- curl -s -o /dev/null -K config
    echo "url = 127.0.0.1:$PORT" >config
    ks-run -o b.ksb -- curl -s -o /dev/null -K config
    run -1 ks-diff a.ksb b.ksb
    contains "$output" "+ peer     127.0.0.1:$PORT"
}

# Records the same command on inputs of two sizes, into 100000.ksb and 900000.ksb.
record_two_sizes() {
    for size in 100000 900000; do
        head -c $size /dev/zero >input
        ks-run -o $size.ksb -- sha256sum input
    done
}

@test "figures count only past the threshold" {
    needs_root
    use_fixture record_two_sizes
    ks-diff 100000.ksb 900000.ksb
    run -1 ks-diff --threshold 50% 100000.ksb 900000.ksb
    contains "$output" '~ figure   bytes read'
}

@test "files that were written and not hashed leave the comparison undecided" {
    needs_root
    ks-record -o a.kse -- sh -c 'date +%N >out'
    ks-record -o b.kse -- sh -c 'date +%N >out'
    run -3 ks-diff a.kse b.kse
}

@test "a filtered stream leaves the comparison undecided" {
    needs_root
    use_fixture record_two_sizes
    ks-cat -t exec -o filtered.kse 100000.ksb
    run -3 ks-diff 100000.ksb filtered.kse
}
