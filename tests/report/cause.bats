#!/usr/bin/env bats
# The cause of a failure or a hang, with which every kind of report begins.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# record [OPTION]... -- COMMAND: records into r.ksb, and leaves the text report's first section in $CAUSE.
record() {
    needs_root
    ks-run -o r.ksb --timeout 1m "$@" >stdout 2>stderr 3>&- || true
    CAUSE=$(ks-report r.ksb | awk 'NR > 1 && /^[^ ]/ { done = 1 } !done')
}

headline_is() {
    same "$(head -n 1 <<<"$CAUSE")" "Cause     $1"
}

printed() {
    sed -n 's/^ *| //p' <<<"$CAUSE"
}

@test "a parallel make is not blamed for its job, nor are its probes, and the job's own lines are shown" {
    printf '%b\n' 'X := $(shell grep -q x /dev/null)' 'all: noisy bad' 'bad:' '\t-@rm nothing' '\t@cat absent' \
        'noisy:' '\t@until grep -q unfinished stderr; do sleep 0.05; done; seq 500 >&2' >Makefile
    record -- make -j2
    headline_is 'cat absent exited with status 1'
    same "$(printed)" 'cat: absent: No such file or directory'
}

@test "make is blamed for a missing rule, whatever failed before" {
    printf '%b\n' 'X := $(shell grep -q x /dev/null)' 'all: first absent' 'first:' '\t-@ls nothing' '\t@sleep 0.3' '\t@true' >Makefile
    record -- make
    headline_is 'make exited with status 2'
    lacks "$CAUSE" grep
}

@test "make -k and --output-sync still lead to the job and its words" {
    printf '%b\n' 'all: bad good' 'bad:' '\t-@rm nothing' '\t@cat absent' 'good:' '\t@sleep 0.2' '\t@true' >Makefile
    record -- make -k -j2 --output-sync=line
    headline_is 'cat absent exited with status 1'
    contains "$(printed)" 'cat: absent: No such file or directory'
}

@test "a script that fails by itself is not excused by a condition that was false" {
    printf '%s\n' 'if grep -q x /dev/null; then exit 0; fi' 'echo "no x" >&2' 'exit 1' >check.sh
    record -- sh check.sh
    headline_is 'sh check.sh exited with status 1'
    same "$(printed)" 'no x'
}

@test "a failure is followed through a trap that cleans up, and through a pipeline" {
    record -- bash -ec 'set -o pipefail; trap "rm -f log" EXIT; echo start; ls absent 2>&1 | tee log'
    headline_is 'ls absent exited with status 2'
    contains "$CAUSE" 'its output went to tee'
    same "$(printed)" "ls: cannot access 'absent': No such file or directory"
}

@test "the cause says where redirected output went, and which file was missing" {
    record -- sh -c 'cat app.conf 2>errors.log || exit'
    contains "$CAUSE" 'its output went to errors.log'
    contains "$CAUSE" 'looked in vain for app.conf (ENOENT)'
}

@test "a program that examined a failed child and then failed by itself is blamed" {
    record -- python3 -c 'import subprocess as s; s.run(["ls", "absent"], capture_output=True); assert 0'
    contains "$(head -n 1 <<<"$CAUSE")" 'Cause     python3 -c'
    same "$(printed | tail -n 1)" AssertionError
}

@test "a crash is the cause, with its stack" {
    cp "$WORKLOADS/crash" .
    record -- sh -c './crash null; exit $?'
    headline_is 'crash null was killed by SIGSEGV'
    contains "$CAUSE" 'inner < middle'
}

@test "a crash below a Python script names the script's line" {
    printf '%s\n' 'import ctypes' 'def poke():' '    ctypes.string_at(1)' 'poke()' >script.py
    record -- python3 script.py
    headline_is 'python3 script.py was killed by SIGSEGV'
    contains "$CAUSE" 'poke (script.py:3)'
}

@test "a missing prerequisite is named as a race" {
    printf '%b\n' 'all: make use' 'use:' '\t@cat made' 'make:' '\t@until grep -q made stderr; do sleep 0.05; done; echo x >made' >Makefile
    record -- make -j2
    contains "$CAUSE" 'a race: `cat made` looked for made before'
}

@test "every kind of report begins with the same cause, and the failed claim follows" {
    record --claim 'wrote result' -- sh -ec 'grep -q x /dev/null || true; ls "<absent>"'
    wanted='ls "<absent>" exited with status 2'
    headline_is "$wanted"
    same "$(ks-report r.ksb | grep -o '^[A-Z][a-z]*' | head -n 2 | xargs)" 'Cause Claims'
    same "$(ks-report --format markdown r.ksb | sed -n '3p;5p')" "### Cause"$'\n'"    $wanted"
    same "$(ks-prompt r.ksb | sed -n 4,6p)" $'## Cause\n```untrusted\n'"cause: $wanted"
    same "$(ks-ask 'Why did it fail?' r.ksb | head -n 1)" "Cause     $wanted"
    same "$(ks-report --format html r.ksb | grep -m 1 -o '<section[^>]*>')" '<section id="cause">'
    same "$(echo '{"id":1,"method":"tools/call","params":{"name":"summary","arguments":{"bundle":"r.ksb"}}}' | ks-mcp . |
        jq -r '.result.content[0].text' | head -n 1)" "Cause     $wanted"
    for limit in 512 700 1000; do
        ks-prompt --max-bytes $limit r.ksb >short
        [ "$(wc -c <short)" -le $limit ]
        contains "$(cat short)" 'wrote result'
    done
}

@test "the wait chain of a hang comes first and whole, and the threads are behind an option" {
    lock=$(printf 'long-name-%.0s' {1..12}).lock
    record --stall 1 -- flock "$lock" flock "$lock" true
    contains "$(head -n 1 <<<"$CAUSE")" 'Cause '
    contains "$CAUSE" "$lock"
    contains "$(ks-prompt r.ksb | sed -n '4,/^```$/p')" "$lock"
    contains "$(ks-ask 'Why did it hang?' r.ksb)" "$CAUSE"

    threads=$(ks-report --threads r.ksb)
    contains "$threads" __libc_start
    contains "$(ks-report --format markdown r.ksb | sed 's/^    //')" "$threads"
    contains "$(ks-report --format html r.ksb)" '<section id="threads">'
}

@test "a timed-out run without a snapshot names the commands that were running, and not their parents" {
    record --timeout 2 -- sh -c 'ls; sleep 600 | cat'
    ks-cat -t collector,run,end,fork,exec,exit,deliver -o old.ksb r.ksb
    run -0 ks-report old.ksb
    same "${lines[0]}" 'Cause     The run reached its timeout with 2 commands still running'
    contains "${lines[1]}" 'sleep 600, pid'
    contains "${lines[2]}" 'cat, pid'
    contains "$(ks-report --threads old.ksb)" 'no snapshot'
}

@test "output that cannot be told apart is not presented as the culprit's own" {
    record -- sh -ec 'echo first >&2; ls absent'
    ks-cat -t collector,run,end,fork,exec,exit,output -o partial.ksb r.ksb
    contains "$(ks-report partial.ksb)" 'perhaps in part by others'
    lacks "$CAUSE" first
}

@test "the cause is found below 100,000 levels of processes" {
    "$BUILD/tests/bench/generate" nested 100000 >deep.kse
    same "$(ks-report deep.kse | head -n 1)" 'Cause     make level100000 exited with status 2'
}
