#!/usr/bin/env bats
# Interpreted code with real runtimes: each Python that `make pythons` installs, Node and the JVM, with Go and Rust
# for comparison. The oracles are Python's own headers and frames, py-spy and perf.
# INTERPRETER_ROUNDS repeats the tests that sample.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq and awk
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/scripts.bash
source "$SUPPORT/scripts.bash"

PATH=$PATH:$HOME/.cargo/bin
PROGRAMS=$BATS_TEST_DIRNAME/interpreters
PY_SPY=$BUILD/pythons/py-spy/bin/py-spy
PYTHONS=("$BUILD"/pythons/3.*/bin/python3)
JAVA_FLAGS=(-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer)

# Prints the perf maps that the processes of r.kse have left.
perf_maps() {
    [ -e r.kse ] || return 0
    for pid in $(query r.kse 'map(select(.type == "sample" and (.command | test("^(node|java|python3)$"))).pid) | unique[]'); do
        [ ! -e "/tmp/perf-$pid.map" ] || echo "/tmp/perf-$pid.map"
    done
}

teardown() {
    perf_maps | xargs rm -f
    clean_up
}

@test "every table of offsets agrees with the headers of its version" {
    same "${#PYTHONS[@]}" "$(grep -c '\.minor = ' "$ROOT/lib/collect/symbols/python_layout.c")"
    for python in "${PYTHONS[@]}" /usr/bin/python3; do
        headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
        cc -D_GNU_SOURCE -I"$ROOT/lib" -I"$headers" -o offsets "$PROGRAMS/offsets.c" "$ROOT/lib/collect/symbols/python_layout.c"
        run ./offsets
        same "$python: $status $output" "$python: 0 "
    done
}

@test "in every version, the stacks of threads are those that Python gives" {
    for python in "${PYTHONS[@]}"; do
        check_parked_stacks "$python"
    done
}

@test "py-spy dumps the same files and lines" {
    for version in 3.9 3.10 3.11 3.12 3.13 3.14; do
        check_parked_stacks "$BUILD/pythons/$version/bin/python3"
        "$PY_SPY" dump --json --full-filenames --pid "$PID" |
            jq -r '.[].frames[] | select(.line > 0 and .filename != "__init__") | "\(.filename):\(.line)"' | sort >theirs
        same "$(cut -d' ' -f2 got | sort)" "$(cat theirs)"
    done
}

@test "an interpreter in libpython is read, in a program of any name" {
    needs_root
    echo 'int Py_BytesMain(int, char **); int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }' >host.c
    for version in 3.9 3.14; do
        export PYTHONHOME=$BUILD/pythons/$version
        cc -o host host.c -L"$PYTHONHOME/lib" -Wl,-rpath,"$PYTHONHOME/lib" "-lpython$version"
        check_parked_stacks ./host
        check_crashes ./host bpf segv
        check_crashes ./host ptrace segv
    done
}

@test "a thread in a subinterpreter has the frames of both" {
    background "$BUILD/pythons/3.14/bin/python3" "$PROGRAMS/subinterpreter.py"
    eventually test -e ready
    same "$("$STACKS" "$PID" | awk '{ print $NF }' | xargs)" 'inside <module> Interpreter.exec outside <module>'
}

@test "in every version, a crash has the frames that Python gives, under both backends" {
    needs_root
    for python in "${PYTHONS[@]}"; do
        check_crashes "$python" bpf abort faulthandler thread
        check_crashes "$python" ptrace segv thread
    done
}

@test "in every version, short bursts of work get their true shares" {
    needs_root
    for _ in $(seq "${INTERPRETER_ROUNDS:-1}"); do
        for python in "${PYTHONS[@]}"; do
            ks-profile --format folded -o folded -- "$python" "$SCRIPTS/shares.py" bursts 1.2
            check_shares folded
        done
    done
}

@test "in every version, a sample that is read late has the function and line that were running" {
    for python in "${PYTHONS[@]}" /usr/bin/python3; do
        read -r functions own_lines callers < <("$BUILD/tests/bench/python_accuracy" $((500 * ${INTERPRETER_ROUNDS:-1})) "$python" "$PROGRAMS/library.py")
        echo "# $("$python" -V): $functions% of the functions are right, with $own_lines% of their lines and $callers% of their callers" >&3
        [ "$functions" -ge 75 ]
        [ "$own_lines" -ge 75 ]
        [ "$callers" -ge 50 ]
    done
}

# near OURS THEIRS: two percentages differ by 15 at most.
near() {
    echo "we have $1%, and the oracle has $2%"
    [ "$1" -ge $(($2 - 15)) ]
    [ "$1" -le $(($2 + 15)) ]
}

# top_share: prints the percentage of r.kse's samples that its hottest function has.
top_share() {
    ks-profile r.kse | awk '/ function$/ { getline; print int($1) }'
}

@test "Python: the hot function is on top, with the share that py-spy gives it" {
    needs_root
    for version in 3.9 3.12 3.14; do
        python=$BUILD/pythons/$version/bin/python3
        # py-spy can fail to reap the process after it has written its file.
        rm -f theirs
        "$PY_SPY" record --gil --rate 200 --format raw -o theirs -- "$python" "$PROGRAMS/hot.py" || test -s theirs
        ks-profile -o r.kse -- "$python" "$PROGRAMS/hot.py"
        same "$(hottest r.kse)" 'count_primes (hot.py)'
        near "$(top_share)" "$(awk '{ all += $NF } /;count_primes / { part += $NF } END { printf "%d", 100 * part / all }' theirs)"
    done
}

@test "Python with -X perf has each function once" {
    needs_root
    ks-profile -o r.kse -- "$BUILD/pythons/3.13/bin/python3" -X perf "$PROGRAMS/hot.py"
    grep -q py::count_primes "$(perf_maps)"
    same "$(hottest r.kse)" 'count_primes (hot.py)'
    lacks "$(ks-profile --format folded r.kse)" 'count_primes;count_primes'
}

# agrees_with_perf HOTTEST SYMBOL COMMAND...: samples one run with both tools. perf's name for the function contains SYMBOL.
agrees_with_perf() {
    local name
    needs_root
    name=$(basename "$3")
    for _ in $(seq "${INTERPRETER_ROUNDS:-1}"); do
        perf_maps | xargs rm -f
        ks-profile -o r.kse -- perf record -q -N -B -e cpu-clock -F 997 -o perf.data "${@:3}"
        ks-cat --pid "$(query r.kse "map(select(.type == \"sample\" and .command == \"$name\"))[-1].pid")" -o own.kse r.kse
        mv own.kse r.kse
        perf report -i perf.data --stdio --sort symbol 2>/dev/null | grep '^ *[0-9]' >theirs

        same "$(hottest r.kse)" "$1"
        contains "$(head -n 1 theirs)" "$2"
        near "$(top_share)" "$(grep -F "$2" theirs | awk '{ all += $1 } END { print int(all) }')"
    done
}

@test "Node: the hot function is on top, as perf has it" {
    agrees_with_perf 'countPrimes (hot.js)' countPrimes node --perf-basic-prof "$PROGRAMS/hot.js"
}

@test "Node: a function that is only interpreted is on top, and not V8's handlers" {
    needs_root
    ks-profile -o r.kse -- node --perf-basic-prof --interpreted-frames-native-stack --no-opt --no-sparkplug "$PROGRAMS/hot.js"
    same "$(hottest r.kse)" 'countPrimes (hot.js)'
}

@test "Java: the hot function is on top, as perf has it" {
    javac -d . "$PROGRAMS/Hot.java"
    agrees_with_perf Hot.countPrimes Hot.countPrimes java "${JAVA_FLAGS[@]}" Hot
}

@test "Java: a map that jcmd asks for names the samples before it" {
    javac -d . "$PROGRAMS/Hot.java"
    needs_root
    ks-profile -o r.kse -- sh -c 'mkfifo input; java Hot wait <input & exec 3>input
        until [ -e worked ]; do kill -0 $! || exit; sleep 0.1; done; jcmd $! Compiler.perfmap; exec 3>&-; wait'
    same "$(hottest r.kse)" Hot.countPrimes
}

@test "without a map, the report names the flag of Node and of the JVM, and the claims are decided" {
    needs_root
    javac -d . "$PROGRAMS/Hot.java"
    expect_run 'pass exit 0' 'pass no-crash' 'pass never-reads /etc/shadow' -- node "$PROGRAMS/hot.js"
    contains "$(ks-report "$BUNDLE")" 'run node with --perf-basic-prof --interpreted-frames-native-stack'
    expect_run 'pass exit 0' 'pass no-crash' 'pass never-reads /etc/shadow' -- java Hot
    contains "$(ks-report "$BUNDLE")" "run java with ${JAVA_FLAGS[*]}"
}

@test "Go: the hot function is on top, as perf has it" {
    GOCACHE=$WORK/cache go build -o hot "$PROGRAMS/hot.go"
    agrees_with_perf main.countPrimes main.countPrimes ./hot
}

@test "Rust: the hot function is on top, as perf has it" {
    rustc -O -o hot "$PROGRAMS/hot.rs"
    agrees_with_perf hot::count_primes count_primes ./hot
}
