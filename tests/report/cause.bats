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

@test "a file that was looked for in vain is offered only if the output points to it" {
    echo 'void nope(void); int main(void) { nope(); }' >l.c
    record -- cc l.c
    contains "$(printed)" 'undefined reference'
    lacks "$CAUSE" 'in vain'
    record -- sh -c 'cc l.c 2>log || exit'
    lacks "$CAUSE" 'in vain for -l'

    record -- sh -c 'true 2>/dev/null <app.conf; echo "the port is taken"; exit 1'
    lacks "$CAUSE" 'in vain'
    record -- sh -c 'true 2>/dev/null <app.conf; echo "configuration not found"; exit 1'
    contains "$CAUSE" 'in vain for app.conf'
}

# excerpt_of LINE...: records a failing command that prints these lines among many others.
excerpt_of() {
    printf '%b\n' start "$@" {1..30} >log
    record -- sh -c 'cat log; exit 1'
}

@test "the excerpt has the first error of a build tool" {
    for line in 'CMake Error at CMakeLists.txt:3 (find_package):' './a.go:3:2: undefined: x' 'fatal: bad object' \
        '[ERROR] /src/A.java:[3,5] cannot find symbol' 'a.ts(1,7): error TS2322: no' 'a.c:9:1: error: no'; do
        excerpt_of '[ERROR] COMPILATION ERROR : ' 'a.c:2:1: warning: unused' '    2 | puts("error: x");' "$line"
        same "$(printed | head -n 1)" "$line"
    done
}

@test "the excerpt names the first failed test with its line, and not what a passing test logged" {
    excerpt_of 'error: expected' 'not ok 1 - later # TODO' 'not ok 2 - bad' '  ---' "  location: 'x.test.js:1:67'" \
        '  error: |-' '    1 == 2' 'not ok 3 - worse'
    same "$(printed | head -n 3)" $'not ok 2 - bad\n'"  location: 'x.test.js:1:67'"$'\n    1 == 2'
    excerpt_of '=== RUN   TestBad' '    a_test.go:5: no' '--- FAIL: TestBad (0.00s)' '=== RUN   TestGood' '    a_test.go:9: fine'
    same "$(printed | head -n 2)" $'    a_test.go:5: no\n--- FAIL: TestBad (0.00s)'
    lacks "$CAUSE" fine
    excerpt_of '[ERROR] Tests run: 2, Failures: 1' '[INFO] Results:' '[ERROR] Failures: ' '[ERROR]   AppTest.bad:7 expected:<1>'
    contains "$(printed)" 'AppTest.bad:7'
}

@test "the time does not blame a job that ran beside a deadlock, and ks-ask names the holder" {
    printf '%b\n' 'all: a b' 'a:' '\t@flock l flock l true' 'b:' '\t@sleep 600' >Makefile
    record --stall 1 -- make -j2
    contains "$CAUSE" deadlock
    for format in text markdown html; do
        run -1 grep -E '^(### )?Time|id="time"' <(ks-report --format $format r.ksb)
    done
    lacks "$(ks-prompt r.ksb)" slept
    for question in 'Who holds the lock?' 'What is it waiting for?' 'Is it a deadlock?' 'Why is it stuck?' \
        'Is it blocked on a socket?' 'Why does the write hang?'; do
        contains "$(ks-ask "$question" r.ksb)" "$CAUSE"
    done
}

@test "a prompt without claims begins with the cause, and asks for it to be fixed" {
    record --stall 1 -- flock l flock l true
    same "$(ks-prompt r.ksb | sed -n '1p;4p')" $'# The run did not finish\n## Cause'
    contains "$(ks-prompt r.ksb | tail -n 1)" 'Fix what kept it from finishing'
    record -- ls absent
    same "$(ks-prompt r.ksb | sed -n '1p;4p')" $'# The run failed\n## Cause'
    contains "$(ks-prompt r.ksb | tail -n 1)" 'Fix the cause'
    [ "$(ks-prompt --max-bytes 512 r.ksb | wc -c)" -le 512 ]
}

@test "reports say that the bundle has a core, and how to open it" {
    cp "$WORKLOADS/crash" .
    record --core -- ./crash null
    ks-bundle --unpack unpacked r.ksb
    core=$(cd unpacked && echo cores/core.*)
    for format in text markdown html; do
        contains "$(ks-report --format $format r.ksb)" "$core of crash"
        contains "$(ks-report --format $format r.ksb)" 'ks-bundle --unpack'
    done
    contains "$(ks-ask 'Is there a core dump?' r.ksb)" "$core"
    record -- ./crash null
    lacks "$(ks-report r.ksb)" ks-bundle
}

@test "failures that a successful run went past are shown only if asked for, or if a claim fails" {
    record -- sh -c 'readlink absent; true'
    lacks "$(ks-report r.ksb)" 'status 1'
    lacks "$(ks-report --format markdown r.ksb)" 'status 1'
    contains "$(ks-ask 'What failed?' r.ksb)" 'status 1: readlink absent'
    contains "$(ks-report --claim 'wrote result' r.ksb)" 'status 1: readlink absent'
}

@test "the memory plot says why it can exceed the peak" {
    record -- sh -c 'sleep 1.2 | cat'
    contains "$(ks-report --format html r.ksb | grep 'id="memory"')" 'shared pages'
}
