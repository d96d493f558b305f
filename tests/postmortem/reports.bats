#!/usr/bin/env bats
# The findings on real build tools. ROUNDS sets the number of random builds.
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# first_section COMMAND...: records the command, and prints the first section of its report.
first_section() {
    ks-run -o r.ksb -- "$@" >/dev/null 2>&1 3>&- || true
    ks-report r.ksb | awk 'NR > 1 && /^[^ ]/ { done = 1 } !done'
}

@test "the critical path of a random ninja build is the one that ninja's own log gives" {
    needs_root
    for seed in $(seq "${ROUNDS:-3}"); do
        rm -f .ninja_log job*
        python3 "$SUPPORT/ninja_oracle.py" generate "$seed" >build.ninja
        ks-run -o r.ksb -- ninja -j 20 >/dev/null 3>&-
        ks-report --wall-time r.ksb | python3 "$SUPPORT/ninja_oracle.py" check "$seed"
    done
}

@test "a compiler's error is the cause of a cmake build, and the probe that failed before is not" {
    needs_root
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(p C)' 'include(CheckIncludeFile)' \
        'check_include_file(absent.h HAVE_ABSENT)' 'add_library(p good.c bad.c)' >CMakeLists.txt
    echo 'int good;' >good.c
    echo 'int bad = undeclared_name;' >bad.c
    for generator in Ninja 'Unix Makefiles'; do
        rm -rf out
        cause=$(first_section sh -c "cmake -G '$generator' -B out && cmake --build out -j 2")
        same "$(head -n 1 <<<"$cause")" 'Cause     cc1 ... bad.c exited with status 1'
        contains "$cause" "error: 'undeclared_name' undeclared"
    done
}

@test "a configure script that gives up is the cause, and not its last probe" {
    needs_root
    printf '%s\n' 'AC_INIT([p], [1])' 'AC_CHECK_HEADER([absent.h], [], [AC_MSG_ERROR([absent.h is needed])])' AC_OUTPUT >configure.ac
    autoconf
    cause=$(first_section ./configure)
    [[ $(head -n 1 <<<"$cause") == *'configure exited with status 1' ]]
    contains "$cause" 'absent.h is needed'
}

@test "cargo's critical path goes through a slow build script, and a failed crate is named with its error" {
    needs_root
    mkdir -p src
    printf '%s\n' '[package]' 'name = "shop"' 'version = "0.1.0"' >Cargo.toml
    echo 'fn main() { std::thread::sleep(std::time::Duration::from_secs(2)); }' >build.rs
    echo 'fn main() {}' >src/main.rs
    export CARGO_HOME=$WORK/cargo
    contains "$(first_section cargo build --offline)" 'build-script-build slept'

    echo 'fn main() { let _: u32 = "text"; }' >src/main.rs
    echo 'fn main() {}' >build.rs
    cause=$(first_section cargo build --offline)
    same "$(head -n 1 <<<"$cause")" 'Cause     rustc ... shop src/main.rs exited with status 1'
    contains "$cause" 'mismatched types'
}

@test "the HTML page of 50,000 processes finds any of them, and makes elements only for those in view" {
    "$BUILD/tests/bench/generate" jobs 50000 | ks-report -o report.html
    python3 "$SUPPORT/page_checks.py" large report.html 3>&-
}

@test "the report names the flag that would give node's functions names" {
    needs_root
    ks-run -o r.ksb -- node -e 'function hot() { let x = 0; for (let i = 0; i < 1e9; i++) x += i % 7; return x; } hot()' 3>&-
    contains "$(ks-report r.ksb)" --perf-basic-prof
    contains "$(ks-report --format html r.ksb)" --perf-basic-prof
}

@test "the excerpt has cmake's error, and the failed test and its line for node, pytest, ctest, go and cargo" {
    needs_root
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(p NONE)' 'find_package(Absent REQUIRED)' >CMakeLists.txt
    contains "$(first_section cmake -B out)" 'CMake Error at CMakeLists.txt:3'

    printf '%s\n' "const test = require('node:test');" "test('bad', () => require('assert').equal(1, 2));" >x.test.js
    for reporter in tap spec; do
        cause=$(first_section node --test --test-reporter=$reporter)
        contains "$cause" ' bad'
        contains "$cause" x.test.js:2
        lacks "$cause" 'todo 0'
    done

    printf '%s\n' 'def test_bad():' '    print("noise\n" * 30)' '    assert 1 == 2' >test_a.py
    cause=$(first_section /usr/bin/python3 -m pytest test_a.py)
    contains "$cause" test_bad
    contains "$cause" test_a.py:3

    printf '%s\n' 'import sys' 'print("a.py:7: error: wrong" + "\nnoise" * 30)' 'sys.exit(1)' >a.py
    echo 'add_test(bad /usr/bin/python3 a.py)' >CTestTestfile.cmake
    contains "$(first_section ctest --output-on-failure)" a.py:7

    mkdir src
    printf '%s\n' '[package]' 'name = "shop"' 'version = "0.1.0"' >Cargo.toml
    printf '%s\n' '#[test] fn bad() { println!("{}", "noise\n".repeat(30)); assert_eq!(1, 2); }' >src/lib.rs
    cause=$(CARGO_HOME=$WORK/cargo RUST_BACKTRACE=1 first_section cargo test --offline)
    contains "$cause" '---- bad'
    contains "$cause" src/lib.rs:1

    printf '%s\n' 'package a' 'import "testing"' 'func TestBad(t *testing.T) { for i := 0; i < 30; i++ { t.Error("no") } }' >a_test.go
    cause=$(first_section go test -vet=off a_test.go)
    contains "$cause" 'FAIL: TestBad'
    contains "$cause" a_test.go:3
}
