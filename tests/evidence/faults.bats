#!/usr/bin/env bats
# Every tool that writes, against a full disk, a closed pipe, and a failure or a kill -9 at each of its writes.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Each takes -o. The filters can write events and bundles too.
FILTERS=('ks-cat run.ksb' 'ks-verify --claim no-crash run.ksb' 'ks-prompt run.ksb' 'ks-report run.ksb' 'ks-redact run.ksb' 'ks-hash --files tree run.ksb'
    'ks-signal host.kse' 'ks-agent signals.kse' 'ks-notify --textfile metrics --format events signals.kse' 'ks-profile run.ksb' 'ks-pcap flows.kse')
PRINTERS=('ks-diff run.ksb run.ksb' 'ks-report --format html run.ksb' 'ks-cat --format perfetto run.ksb' 'ks-verify --format junit run.ksb'
    'ks-pcap --format pcapng flows.kse' 'ks-profile --format pprof run.ksb' 'ks-bundle run.ksb' 'ks-bundle --list run.ksb')
COLLECTORS=('ks-record --format events -- true' 'ks-profile -- true' 'ks-pcap -- true' 'ks-watch --duration 300ms')

make_inputs() {
    cp "$ROOT/tests/fixtures/1/run.ksb" "$ROOT/tests/fuzz/seeds/stream/flows.kse" .
    make_tree tree
    overloaded hog >host.kse
    ks-signal -o signals.kse host.kse
}

# with_output FILE 'TOOL ARGUMENTS': sets $WORDS to that command, writing to FILE.
with_output() {
    read -ra WORDS <<<"${2/ / -o $1 }"
}

# inject_fault CALL N FAULT COMMAND...: runs the command with a fault in that call. It fails if there was no such call.
inject_fault() {
    run strace -f -qq -o trace -e "trace=$1" -e "inject=$1:$3:when=$2" "${@:4}" 3>&-
    echo "${*:4}: $3 at $1 $2 gave $status"
    grep -qE 'INJECTED|killed by SIGKILL' trace
}

# The exit status of a tool that met this fault.
status_after() {
    if [ "$1" = signal=KILL ]; then echo 137; else echo 2; fi
}

@test "a full disk is an error that says so" {
    needs_root
    make_inputs
    mkdir full
    for command in "${FILTERS[@]}" "${PRINTERS[@]}" "${COLLECTORS[@]}"; do
        echo "$command"
        with_output full/out "$command"
        run ! unshare -m sh -c 'mount -t tmpfs -o size=4k none full && head -c 4096 /dev/zero >full/filler && exec "$@"' - "${WORDS[@]}" 3>&-
        [[ $status == 2 || $status == 125 ]]
        contains "$output" 'No space left on device'
    done
}

@test "standard output that is full, or a pipe that is closed, is never a success" {
    needs_root
    make_inputs
    echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' >request
    for command in "${FILTERS[@]}" "${PRINTERS[@]}" "${COLLECTORS[@]}" 'ks-ask failed run.ksb' 'ks-mcp .' 'ks-verify --suggest run.ksb' \
        'ks-run --doctor' 'ks-run --claim no-crash -- true' 'ks-cat --at 0.21s run.ksb' 'ks-cat --output run.ksb' 'ks-cat --help'; do
        echo "$command"
        run ! sh -c "$command <request >/dev/full" 3>&-
        [[ $status == 2 || $status == 125 ]]
        run ! python3 -c 'import os, subprocess, sys; r, w = os.pipe(); os.close(r); sys.exit(subprocess.call(sys.argv[1], shell=True, stdout=w))' "$command <request" 3>&-
        [[ $status == 2 || $status == 125 || $status == 141 ]]
    done
}

@test "whichever write, sync or rename fails or is killed, a bundle is the old one or a whole new one" {
    needs_root
    make_inputs
    mkdir out
    for command in 'ks-bundle run.ksb' 'ks-redact run.ksb' 'ks-signal host.kse'; do
        with_output out/b.ksb "$command"
        faults=0
        for fault in error=ENOSPC signal=KILL; do
            for call in write fsync rename,renameat,renameat2; do
                for ((n = 1; ; n++)); do
                    echo old >out/b.ksb
                    inject_fault $call $n $fault "${WORDS[@]}" || break
                    faults=$((faults + 1))
                    if [ "$(head -c 3 out/b.ksb | tr -d '\0')" = old ]; then same "$status" "$(status_after $fault)"; else ks-bundle --check out/b.ksb; fi
                    [ $fault = signal=KILL ] || same "$(ls -A out)" b.ksb
                done
            done
        done
        [ "$faults" -ge 6 ]
        rm -r out
        mkdir out
    done
}

@test "whichever write fails or is killed, a stream keeps what came before and is known to be cut" {
    needs_root
    make_inputs
    for command in "${FILTERS[@]}"; do
        with_output out.kse "$command"
        "${WORDS[@]}" 3>&-
        whole=$(ks-cat out.kse | wc -l)
        for fault in error=ENOSPC signal=KILL; do
            kept=0
            for ((n = 1; ; n++)); do
                rm -f out.kse
                inject_fault write $n $fault -P "$PWD/out.kse" "${WORDS[@]}" || break
                same "$status" "$(status_after $fault)"
                run --separate-stderr ks-cat out.kse
                [ "$status" -le 3 ]
                [ "$status" -ne 0 ] || same "${#lines[@]}" "$whole"
                [ "${#lines[@]}" -ge "$kept" ]
                kept=${#lines[@]}
            done
            [ "$n" -gt 1 ]
        done
    done
}

@test "whichever write to the database is killed, it is intact and the next run fills it" {
    needs_root
    make_inputs
    for ((n = 1; ; n += 3)); do
        rm -f a.db*
        inject_fault pwrite64 $n signal=KILL ks-signal --db a.db --keep 100000h -o /dev/null host.kse || break
        ks-signal --db a.db --keep 100000h -o /dev/null host.kse
        same "$(sqlite3 a.db 'PRAGMA integrity_check; SELECT name, culprit FROM signals' | xargs)" 'ok cpu_saturation|hog'
    done
    [ "$n" -gt 10 ]
}

@test "ks-run, killed at any moment, never leaves half a bundle" {
    needs_root
    for delay in 0.02 0.1 0.2 0.3 0.4 0.6 1; do
        echo old >run.ksb
        run timeout -s KILL --foreground $delay ks-run -o run.ksb --claim 'wrote a' -- sh -c 'sleep 0.1; echo >a' 3>&-
        if [ ! -e run.ksb ] || [ "$(head -c 3 run.ksb | tr -d '\0')" = old ]; then same "$status" 137; else ks-verify run.ksb; fi
    done
    ks-run -o run.ksb -- true 3>&- # clears the cgroups that were left
}
