#!/usr/bin/env bats
# Claims as people type them.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# reason N: prints the reason of verdict N, counted from 0.
reason() {
    jq -rs ".[$1].reason" "$VERDICTS"
}

@test "a regular expression keeps its backslashes without quotes" {
    needs_root
    expect_run 'fail never-says \bERROR\b' 'fail never-says \\bERROR\\b' 'pass never-says disk\.full' 'pass says \d+\s\(of' 'pass says \$5' \
        'fail never-says \(WARN\|ERROR\):' 'pass says full\$' 'pass says disk\ full' 'fail if-says \bfull if-says \d wrote x' -- \
        printf 'ERROR: disk full\n3 (of 4) cost $5\n'
    same "$(jq -rs '.[0].claim' "$VERDICTS")" "never-says '\\bERROR\\b'"
}

@test "a glob that nearly matches is UNKNOWN, with its likely meaning" {
    needs_root
    mkdir -p src/deep
    touch 'my file.txt' conf settings.yaml src/deep/a.c notes.txt
    expect_run 'unknown untouched my file.txt' 'unknown untouched Conf' 'unknown untouched conf,other' 'unknown untouched settings.yml' \
        'unknown untouched *.c' 'unknown untouched src/*.c' 'unknown untouched /conf' 'unknown untouched *.TXT' 'unknown untouched scr/**' -- \
        sh -c 'echo x | tee "my file.txt" conf settings.yaml src/deep/a.c'
    same "$(jq -r '.reason | sub(".*did you mean "; "")' "$VERDICTS" | paste -sd' ')" \
        "'my file.txt'? conf? conf other? settings.yaml? **/*.c? src/**/*.c? conf? *.txt? src/**?"
}

@test "a typo shows even if the run leaves the file alone" {
    needs_root
    mkdir secret
    touch 'my file.txt' conf
    expect_run 'unknown untouched my file.txt' 'unknown untouched Conf' 'unknown untouched conf,other' 'unknown never-reads secrets/**' -- true
}

@test "never-reads, ran and exclusions doubt a typo too" {
    needs_root
    mkdir secret src
    touch secret/key src/main.c
    expect_run 'unknown never-reads secrets/**' 'unknown never-reads Secret/key' 'unknown ran true after src/Main.c' 'unknown writes-only ** !Src/**' -- \
        sh -c 'cat secret/key; /bin/true; echo >src/main.c'
    contains "$(reason 0)" 'did you mean secret/**?'
}

@test "names that are only alike stay decided, and a PASS says what matched nothing" {
    needs_root
    mkdir .venv secret
    touch main.c log1
    expect_run 'pass untouched .env main.h log2' 'pass never-reads ~/.no-such-tool/** main.c' 'pass never-reads secret/** secrets/**' \
        'pass writes-only .venv/** log1 main.o dist/**' -- sh -c 'echo | tee .venv/cfg log1 main.o'
    contains "$(reason 0)" '.env, main.h, log2 matched nothing'
    contains "$(reason 1)" '; ~/.no-such-tool/** matched nothing'
    contains "$(reason 3)" '; dist/** matched nothing'
}

@test "a wildcard that matches a directory does not vouch for what is inside" {
    needs_root
    mkdir -p home/.ssh src/sub
    touch home/.ssh/id src/sub/f
    expect_run 'unknown never-reads **/.ssh' 'unknown untouched src/*' 'unknown changes-only src !**/sub/' 'unknown changes-only src !src/sbu/**' \
        "unknown ran 'cat **' after src/*" 'pass untouched src/* !src/sub' "unknown never-runs 'Cat **'" -- sh -c 'cat home/.ssh/id; echo x >>src/sub/f'
    contains "$(reason 0)" 'did you mean **/.ssh/**?'
}

@test "a command pattern that lacks only the arguments is UNKNOWN" {
    needs_root
    expect_run 'unknown never-runs rm' "unknown never-runs 'rm -f'" "pass never-runs 'rm -r **'" -- rm -f x
    contains "$(reason 0)" "did you mean 'rm **'?"
    git init -q
    expect_run "unknown never-runs 'git status **'" "pass never-runs 'git push **'" -- sh -c 'git -C . status; git -C . stash push; true'
    contains "$(reason 0)" "did you mean 'git ** status **'?"
}

@test "a path with a backslash is refused" {
    run -2 ks-verify --claim 'untouched src\main.c' /dev/null
    contains "$output" 'a path is written with /'
}

@test "a path with another user's tilde is UNKNOWN" {
    needs_root
    expect_run 'unknown never-reads ~root/.ssh/**' -- true
}
