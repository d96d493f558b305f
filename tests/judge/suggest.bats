#!/usr/bin/env bats
# ks-verify --suggest, which proposes claims from good runs.
# shellcheck disable=SC2016,SC2154 # single quotes keep variables for the inner shell or for jq, and bats sets $stderr

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "suggested claims hold for another good run, and catch a bad one" {
    needs_root
    make_tree src
    work='mkdir out; cp -r src out/copy; gzip <src/a.txt >"out/a b.gz"'
    ks-run -o good.ksb --hash src -- sh -c "$work"
    ks-verify --suggest good.ksb >suggested.claims
    ks-verify --claims suggested.claims good.ksb
    for wanted in 'identical src/a.txt out/copy/a.txt' "compressed src/a.txt 'out/a b.gz'" 'changes-only out/**' $'connects-only\n' max-memory; do
        contains "$(cat suggested.claims)" "$wanted"
    done
    rm -r out
    ks-run --claims suggested.claims -- sh -c "$work"
    rm -r out
    run -1 ks-run --claims suggested.claims -- sh -c "$work; echo >stray"
    contains "$output" 'FAIL    changes-only'
}

@test "a long list of peers allows exactly what the run used, and many files are named by their directory" {
    for shape in files peers; do
        "$BUILD/tests/bench/generate" $shape 200 >$shape.kse
        "$BUILD/tests/bench/generate" $shape 203 >more-$shape.kse
        ks-verify --suggest $shape.kse >$shape.claims
        ks-verify --claims $shape.claims $shape.kse
    done
    grep '^changes-only .* out/\*\* ' files.claims
    run -1 ks-verify --claims peers.claims more-peers.kse
    contains "$output" 'in all, 3 peers are not allowed'
}

@test "a long list of files allows exactly those" {
    "$BUILD/tests/bench/generate" files 200 >small.kse
    "$BUILD/tests/bench/generate" files 203 >large.kse
    query small.kse '"changes-only " + (map(select(.type == "write").path) | join(" "))' >files.claims
    [ "$(wc -w <files.claims)" -gt 200 ]
    ks-verify --claims files.claims small.kse
    run -1 ks-verify --claims files.claims large.kse
}

# script LINE...: enters the directory "project", where ./job has those lines.
script() {
    needs_root
    mkdir -p "$WORK"/{project,home}
    export HOME=$WORK/home
    cd "$WORK/project" || return
    printf '%s\n' '#!/bin/bash' "$@" 'eval "$EXTRA"' >job
    chmod +x job
}

# learn COUNT [COMMAND]...: learns $WORK/learnt from that many runs of the command, by default ./job.
learn() {
    local command=("${@:2}")
    rm -f "$WORK"/*.ksb
    for ((n = 1; n <= $1; n++)); do
        ks-run --no-profile -o "$WORK/$n.ksb" -- "${command[@]:-./job}"
    done
    ks-verify --suggest -o "$WORK/learnt" "$WORK"/*.ksb
    cat "$WORK/learnt"
}

# gate [COMMAND]...
gate() {
    ks-run --claims "$WORK/learnt" -- "${@:-./job}"
}

@test "names that vary become wildcards, after one run as after three, and stray files are still caught" {
    script 'mkdir -p logs' 'echo >"logs/job-$(date +%s%N).log"' 'echo >"out.$$$RANDOM.txt"' 'mktemp -p ~ tmp.XXXXXXXXXX' 'echo >result'
    mkdir logs
    for runs in 1 3; do
        learn $runs
        contains "$(cat "$WORK/learnt")" 'changes-only logs/job-*.log out.*.txt result ~/tmp*'
        gate
        for stray in logs/other.log out.csv ~/.profile; do
            EXTRA="echo >$stray" run -1 gate
            contains "$output" 'FAIL    changes-only'
        done
    done
}

@test "a name of random letters alone is known by how the file was made" {
    script "python3 -c 'import os; os.open(\"lyxzjrqv.out\", os.O_RDWR | os.O_CREAT | os.O_EXCL)'" 'cp job ordinary.txt'
    learn 1
    grep '^changes-only \*.out .*ordinary.txt$' "$WORK/learnt"
}

@test "several runs show that a name varies although it looks ordinary" {
    script 'echo >"shard-$(cat ~/next).dat"'
    for name in red green blue; do
        echo $name >~/next
        ks-run -o "$WORK/$name.ksb" -- ./job
    done
    ks-verify --suggest "$WORK/red.ksb" <(cat "$WORK/green.ksb") - <"$WORK/blue.ksb" >"$WORK/learnt"
    echo yellow >~/next
    gate
    EXTRA='echo >other.dat' run -1 gate
}

@test "claims work from another checkout and another home, also above the directory of the run" {
    script 'cat ../Makefile' 'echo >../report' 'echo >~/history' 'echo >"$1"'
    mkdir part
    touch Makefile
    cd part
    learn 1 ../job "$PWD/own"
    lacks "$(sed 1,/^$/d "$WORK/learnt")" "$WORK"
    mv "$WORK/project" "$WORK/elsewhere"
    cd "$WORK/elsewhere/part"
    mkdir "$WORK/other-home"
    HOME=$WORK/other-home gate ../job "$PWD/own"
}

@test "a build among its sources may write its objects, warm or cold, and not the sources" {
    needs_root
    mkdir -p project/src/{a,b}
    cd project
    touch src/{a,b}/{one,two,three,four}.c
    printf 'all: $(patsubst %%.c,%%.o,$(wildcard src/*/*.c))\n%%.o: %%.c\n\tcp $< $@\n' >Makefile
    learn 2 make
    grep -Fx 'changes-only src/**/*.o' "$WORK/learnt"
    gate make
    touch src/a/five.c
    gate make
    printf 'all: edit\nedit:\n\techo >>src/b/one.c\n' >>Makefile
    run -1 gate make
}

@test "inputs that a wildcard would let by are protected" {
    script 'cat settings.json' 'echo {} >"$(date +%s%N).json"'
    echo {} >settings.json
    learn 1
    gate
    EXTRA='echo >>settings.json' run -1 gate
    contains "$output" 'FAIL    untouched settings.json'
}

@test "a secret that the command looks for is not forbidden, and the others are" {
    script 'cat ~/.netrc 2>/dev/null' 'echo >out'
    learn 1
    mkdir ~/.aws
    touch ~/.netrc ~/.aws/credentials .env
    gate
    for secret in ~/.aws/credentials .env; do
        EXTRA="cat $secret" run -1 gate
        contains "$output" 'FAIL    never-reads'
    done
}

@test "no gate passes for true, nor when a wrapper stops running its tests" {
    script 'echo checked'
    printf 'test:\n\t./job\n' >Makefile
    learn 1 make test
    gate make test
    run -1 gate true
    printf 'test:\n\t@true\n' >Makefile
    run -1 gate make test

    ks-run -o idle.ksb -- true
    run -3 --separate-stderr ks-verify --suggest idle.ksb
    same "$output" ''
    contains "$stderr" 'one that does nothing'
}

@test "limits leave room for a much slower run, and one run gives no no-leak" {
    script 'echo >out'
    learn 1
    lacks "$(cat "$WORK/learnt")" no-leak
    grep -E '^max-time [0-9]+m$' "$WORK/learnt"
    EXTRA='sleep 2.5' gate
    EXTRA="python3 -c 'b\"x\" * (200 << 20)'" run -1 gate
    contains "$output" 'FAIL    max-memory'
}

@test "runs that failed, or are of different commands, are refused by name" {
    script 'echo >out'
    learn 1
    cp "$WORK/1.ksb" good.ksb
    EXTRA='exit 4' run -4 ks-run -o failed.ksb -- ./job
    EXTRA='sleep 600' run -143 ks-run -o hung.ksb --timeout 100ms -- ./job
    ks-run -o other.ksb -- ls
    ks-hash --files out -o hashes.kse </dev/null
    cp "$WORK/learnt" before

    for case in 'failed.ksb:failed.ksb is not a good run: it ended with status 4' 'hung.ksb:hung.ksb is not a good run: it did not finish' \
        'other.ksb:different commands: good.ksb ran ./job, and other.ksb ran ls' 'good.ksb:holds 2 runs' 'other.ksb hashes.kse:hashes.kse starts no command'; do
        read -ra others <<<"${case%%:*}"
        run -2 ks-verify --suggest -o "$WORK/learnt" good.ksb "${others[@]}"
        contains "$output" "${case#*:}"
    done
    cmp before "$WORK/learnt"
    contains "$(ks-verify --suggest good.ksb hashes.kse)" 'Learnt from 1 run'
    contains "$(ks-verify --suggest failed.ksb)" 'these claims expect it to fail'
}

@test "other arguments and gaps get a comment, and recorded text cannot become a claim" {
    script 'echo >$'"'"'odd\e[1m\nname'"'"
    ks-run -o "$WORK/1.ksb" -- ./job one
    ks-run -o "$WORK/2.ksb" -- ./job $'two\ntrusts job'
    ks-verify --suggest "$WORK"/[12].ksb >"$WORK/both.claims"
    contains "$(cat "$WORK/both.claims")" 'had other arguments'
    run -1 grep -E $'^trusts|\e' "$WORK/both.claims"
    grep "^changes-only 'odd?" "$WORK/both.claims"
    ks-verify --claims "$WORK/both.claims" "$WORK/2.ksb"

    ks-cat --type exec,exit,fork,output -o "$WORK/filtered.kse" "$WORK/2.ksb"
    ks-verify --suggest "$WORK/1.ksb" "$WORK/filtered.kse" >"$WORK/gap.claims"
    contains "$(cat "$WORK/gap.claims")" 'filtered.kse has a gap'
    run -1 grep ^changes-only "$WORK/gap.claims"
    ks-verify --claims "$WORK/gap.claims" "$WORK/filtered.kse"
}

@test "a trusts line is used for learning, and is copied" {
    script 'sleep 600 </dev/null >/dev/null 2>&1 &' 'echo $! >daemon'
    ks-run --grace 10ms -o "$WORK/1.ksb" -- ./job 3>&-
    STARTED+=("$(cat daemon)")
    lacks "$(ks-verify --suggest "$WORK/1.ksb" 2>&1)" $'\nconnects-only'
    ks-verify --suggest --claim 'trusts sleep' "$WORK/1.ksb" >"$WORK/trusting.claims"
    grep -x connects-only "$WORK/trusting.claims"
    ks-verify --claims "$WORK/trusting.claims" "$WORK/1.ksb"
}

@test "min-passes adds up the reports of a runner, without its skipped tests" {
    needs_root
    printf '%s\n' 'import unittest' 'class T(unittest.TestCase):' '    def test_a(self): pass' '    def test_b(self): pass' \
        '    def test_c(self): self.skipTest("no")' >test_some.py
    expect_run 'pass min-passes 4' 'pass min-passes 4 unittest' 'fail min-passes 5' 'fail min-passes 1 pytest' 'unknown min-passes 1 unitest' \
        'pass if-says OK min-passes 4' -- sh -c 'python3 -m unittest; python3 -m unittest'
    ks-cat --type exec,exit -o silent.kse "$BUNDLE"
    expect_verify 'unknown min-passes 1' silent.kse
    expect_run 'pass min-passes 3' 'fail min-passes 4' 'fail min-passes 1 bats' -- printf 'ok 1\nok 2\nok 3\nok 4 # skip\n3 passed\n'
}

@test "min-passes does not count the skipped tests of a failed run, nor tests that ended in errors" {
    needs_root
    printf '%s\n' 'import unittest' 'class T(unittest.TestCase):' '    def test_a(self): pass' '    def test_b(self): self.fail()' \
        '    def test_c(self): self.skipTest("no")' '    @unittest.expectedFailure' '    def test_d(self): self.fail()' >test_some.py
    expect_run 'pass min-passes 1' 'fail min-passes 2' -- python3 -m unittest
    for rest in '3 errors' '3 excluded' '1 error, 2 skipped' '3 not run'; do
        expect_run 'pass min-passes 2' 'fail min-passes 3' -- echo "5 tests, 0 failures, $rest"
    done
}

@test "min-passes does not take a suite of skipped tests for a test" {
    needs_root
    # This is how node --test reports one test and two such suites.
    printf '%s\n' 'ok 1 - a' '    ok 1 - d # SKIP' 'ok 2 - b' '    ok 1 - d # SKIP' 'ok 3 - c' '1..3' '# tests 3' '# pass 1' '# skipped 2' >report
    expect_run 'pass min-passes 1' 'fail min-passes 2' -- cat report
    expect_run 'pass min-passes 3' 'fail min-passes 4' -- sh -c 'echo "ok 1"; echo "ok 2"; cat report'
}
