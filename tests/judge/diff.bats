#!/usr/bin/env bats
# ks-diff, and the replay side of ks-cat.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

make_project() {
    mkdir -p "$1"
    for name in a b c d; do echo "int $name(void) { return 0; }" >"$1/$name.c"; done
    echo 'int a(void); int main(void) { return a(); }' >"$1/main.c"
    printf 'app: a.o b.o c.o d.o main.o\n\t$(CC) -o $@ $^\n\tt=$$(mktemp -d); cp app $$t/copy; rm -r $$t\n' >"$1/Makefile"
}

build() { # NAME [OPTION]...
    (cd "$1" && ks-run -o "../$1.ksb" --claim 'wrote app' -- make -s -j4 "${@:2}" >/dev/null) || true
}

@test "two parallel builds in different directories are the same, and each kind of change shows" {
    needs_root
    for name in one two edited broken; do make_project $name; done
    echo '#include <stddef.h>' | cat - one/b.c | sed s/0/1/ >edited/b.c
    echo nonsense >broken/c.c
    for name in one two edited broken; do build $name; done
    run -0 ks-diff one.ksb two.ksb
    contains "$output" 'wall time'
    run -1 ks-diff --format json one.ksb edited.ksb
    same "$(jq -r 'select(.weight == "differs") | "\(.category):\(.name | sub(".*/"; ""))"' <<<"$output" | xargs)" 'read:stddef.h change:app change:b.o'
    ks-diff --ignore '*.[oh]' --ignore app one.ksb edited.ksb
    run -1 ks-diff one.ksb broken.ksb
    contains "$output" '~ command  cc -c -o c.o c.c: exit 0 -> exit 1'
    contains "$output" '~ verdict  wrote app: pass -> fail'
}

@test "a new peer is a difference; a run's own listener on another port is not" {
    needs_root
    own='import socket; s = socket.create_server(("127.0.0.1", 0)); c = socket.create_connection(s.getsockname()); s.accept()'
    ks-run -o a.ksb -- python3 -c "$own"
    ks-run -o b.ksb -- python3 -c "$own"
    ks-diff a.ksb b.ksb
    serve http
    echo 'url = file:///dev/null' >config
    ks-run -o a.ksb -- curl -s -o /dev/null -K config
    echo "url = 127.0.0.1:$PORT" >config
    ks-run -o b.ksb -- curl -s -o /dev/null -K config
    run -1 ks-diff a.ksb b.ksb
    contains "$output" "+ peer     127.0.0.1:$PORT"
}

@test "figures count only past the threshold, and gaps leave it undecided" {
    needs_root
    for size in 100000 900000; do
        head -c $size /dev/zero >input
        ks-run -o $size.ksb -- sha256sum input
    done
    ks-diff 100000.ksb 900000.ksb
    run -1 ks-diff --threshold 50% 100000.ksb 900000.ksb
    contains "$output" '~ figure   bytes read'
    ks-record -o a.kse -- sh -c 'date +%N >out'
    ks-record -o b.kse -- sh -c 'date +%N >out'
    run -3 ks-diff a.kse b.kse
    ks-cat -t exec -o filtered.kse 100000.ksb
    run -3 ks-diff 100000.ksb filtered.kse
}

@test "replay keeps the events and waits between them" {
    needs_root
    ks-record -o r.kse -- sh -c 'echo first; until grep -q first shown; do sleep 0.05; done; sleep 0.3; echo second' >shown
    ks-cat r.kse >events
    ks-cat --replay=4 --format events r.kse | ks-cat | diff - events

    # The slow replay starts at the first line, so that our own start-up is not slowed with it. The second is five minutes later.
    first=$(query r.kse 'map(select(.type == "output"))[0].time')
    background sh -c "exec ks-cat --since $first --replay=0.001 --output r.kse >slow"
    eventually grep -q first slow
    eventually grep -q nanosleep "/proc/$PID/wchan"
    same "$(cat slow)" first
}

@test "--output plays back exact bytes, but only colours reach a terminal" {
    needs_root
    { head -c 200000 /dev/urandom; printf '\x89KSE'; } >noise
    ks-run -o r.ksb -- cat noise >/dev/null
    cmp noise <(ks-cat --output r.ksb)
    ks-run -o r.ksb -- printf '\033[31mred\033]0;title\007\033[2J\n' >/dev/null
    shown=$(TERM=xterm script -qec 'ks-cat --output r.ksb' /dev/null)
    contains "$shown" $'\e[31mred\\x1b]0;title\\x07\\x1b[2J'
}

@test "--at shows what /proc showed at that moment" {
    needs_root
    serve sink
    ks-record -o r.kse -- bash -c "cat /etc/passwd >closed; exec 7>kept 8<>/dev/tcp/127.0.0.1/$PORT; sleep 600 >redirected &
        until grep -q nanosleep /proc/\$!/wchan; do sleep 0.05; done
        date -u +%FT%T.%NZ >moment; echo \$! >pid; ls -l /proc/\$!/fd >theirs; sleep 0.1; kill \$!; wait"
    ks-cat --at "$(cat moment)" --pid "$(cat pid)" --format json r.kse >ours
    same "$(jq -c 'select(.type == "exec").argv' ours)" '["sleep","600"]'
    same "$(jq -r 'select(.path // "" | startswith("/")) | select(.fd) | "\(.fd) \(.path)"' ours)" "$(awk '$NF ~ /^\// { print $(NF - 2), $NF }' theirs | sort -n)"
    same "$(jq -r 'select(.type == "connect") | "\(.fd) \(.address)"' ours)" "8 127.0.0.1:$PORT"
    same "$(ks-cat --at 1h r.kse)" ''
}

@test "the Perfetto trace is JSON with a slice for each program" {
    needs_root
    ks-record -o r.kse -- sh -c 'true | cat "$0"; echo "\"<\\"' /etc/passwd >/dev/null
    ks-cat --format perfetto r.kse >trace.json
    same "$(jq -c '.traceEvents | [map(select(.ph == "B")), map(select(.ph == "E"))] | map(length) | .[0] == .[1] and .[0] >= 4' trace.json)" true
    same "$(jq -c '[.traceEvents[] | select(.ph == "M").args.name] | index("cat") != null' trace.json)" true
    same "$(ks-cat --format perfetto /dev/null | jq -c .traceEvents)" '[]'
}
