#!/usr/bin/env bats
# The claims language, and the claims about files, commands and output.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "a mistyped claim gets its file, its line and a suggestion" {
    printf 'exit 0\n\n# comment\nidenticl a b\n' >bad.claims
    run -2 ks-verify --claims bad.claims /dev/null
    same "$output" "ks-verify: bad.claims:4: unknown claim 'identicl'; did you mean 'identical'?"
    while IFS='|' read -r claim message; do
        run -2 ks-verify --claim "$claim" /dev/null
        contains "$output" "$message"
    done <<'EOF'
identical a|DST is missing
wrote $OUT|$OUT is not set
says 'open|quote ' is not closed
says (|bad regular expression
ran make test|quotes around the whole command
max-time soon|not a time
exit 300|not an exit status
untouched *.{c,h}|braces
untouched !a|only exclusions
never-says “error”|typographic quote
connects-only 10.0.0:80|not an address
if-says x wrot y|did you mean 'wrote'
EOF
    echo '# nothing' >empty.claims
    run -2 ks-run --claims empty.claims -- touch ran
    [ ! -e ran ]
}

@test "claims files as people save them" {
    needs_root
    ks-run -o r.ksb -- sh -c 'echo hi >"my file"; echo done'
    printf 'exit 0\nwrote "$NAME file"  # why\nif-says ^done$ \\\n  ran '"'sh -c *'"'\n' >plain
    ks-verify -D NAME=my --claims plain r.ksb >expected
    { printf '\xef\xbb\xbf'; sed 's/$/\r/' plain; } >windows
    sed 's/^exit /EXIT\t/; s/^wrote/  Wrote/' plain | head -c -1 >shouted
    iconv -f utf-8 -t utf-16 windows >wide
    for form in windows shouted wide; do
        diff expected <(ks-verify -D NAME=my --claims $form r.ksb)
    done
}

@test "identical looks at the source as it was before the run" {
    needs_root
    echo original >src
    expect_run 'fail identical src dst' -- sh -c 'echo changed! >src; cp src dst'
    expect_run 'pass identical src moved' -- mv src moved
    expect_run 'fail identical moved link' -- ln -s moved link
    expect_run 'fail identical absent also-absent' -- true
    mkdir real
    ln -s real alias
    expect_run 'pass identical moved alias/x' 'pass wrote alias/x' 'pass writes-only alias/**' 'fail untouched real' -- cp moved alias/x
}

@test "a write follows the inode" {
    needs_root
    mkdir out keep
    echo old | tee old keep/a >keep/b
    ln keep/b out/b
    expect_run 'pass wrote out/final' 'fail wrote out/tmp' -- sh -c 'echo x >out/tmp; mv out/tmp out/final'
    expect_run 'pass wrote out/d2/f' -- sh -c 'mkdir out/d; echo x >out/d/f; mv out/d out/d2'
    expect_run 'fail wrote out/old' -- mv old out/old
    expect_run 'fail wrote out/gone' -- sh -c 'echo x >out/gone; rm out/gone'
    expect_run 'fail untouched keep/a' 'fail writes-only out' -- sh -c 'ln keep/a out/a; echo x >>out/a; rm out/a'
    expect_run 'fail untouched keep/b' -- sh -c 'echo x >>out/b'
    expect_run 'pass wrote out/final' -- truncate -s 0 out/final
    expect_run 'fail wrote out/final' 'pass untouched out/final' -- sh -c 'exec 4<>out/final'
    expect_run 'fail writes-only out' 'fail untouched keep' -- sh -c 'ln -s ../keep out/door; rm out/door/a; rm out/door'
    expect_run 'pass wrote out/named' -- python3 -c 'import os
fd = os.open("out", os.O_TMPFILE | os.O_WRONLY); os.write(fd, b"x"); os.link(f"/proc/self/fd/{fd}", "out/named", src_dir_fd=fd)'
}

@test "untouched: even if put back, and not on a typo" {
    needs_root
    mkdir -p a/conf
    echo x >a/conf/f
    expect_run 'fail untouched a/conf/f' -- sh -c 'cp a/conf/f saved; echo y >a/conf/f; cp saved a/conf/f'
    expect_run 'fail untouched a/conf/f' -- sh -c 'chmod 600 a/conf/f; chmod 644 a/conf/f'
    expect_run 'fail untouched a/conf/*' 'pass changes-only' -- sh -c 'mv a b; mv b a'
    expect_run 'fail untouched a/conf/*' -- sh -c ': >a/conf/new; rm a/conf/new'
    expect_run 'unknown untouched a/cnof/**' 'pass untouched a/conf/absent' 'pass untouched a/** !a/log' -- touch a/log
    expect_run 'pass untouched a/conf/f' --user nobody -- sh -c 'echo y >a/conf/f; rm -f a/conf/f; true'
}

@test "writes-only and changes-only" {
    needs_root
    echo x >old
    expect_run 'fail writes-only out' 'pass changes-only out' -- sh -c 'mkdir t out; echo >t/x; mv t/x t/y; rm -r t; echo >out/z'
    expect_run 'pass writes-only a/b/**' -- sh -c 'mkdir -p a/b; echo >a/b/c; echo >/dev/null; echo | cat; echo >/dev/stderr'
    expect_run 'fail changes-only out' -- rm old
    expect_run 'fail writes-only out' -- sh -c 'echo >&4' 4>inherited
}

@test "a shared writable mapping is a possible write" {
    needs_root
    echo abcdefgh >f
    program='import mmap, os; m = mmap.mmap(os.open("f", os.O_RDWR), 0)'
    expect_run 'unknown untouched f' 'unknown wrote f' 'unknown writes-only' 'pass untouched other' -- python3 -c "$program"
    expect_run 'fail untouched f' 'pass wrote f' 'fail writes-only' -- python3 -c "$program; m[0] = 33"
}

@test "never-reads: by any name, and even when denied" {
    needs_root
    mkdir secrets
    echo x >secrets/key
    chmod 600 secrets/key
    ln -s secrets/key soft
    ln secrets/key hard
    for command in 'cat soft' 'cat hard' 'cd secrets; cat ../secrets/./key' 'mv secrets s; cat s/key; mv s secrets'; do
        expect_run 'fail never-reads secrets/key' -- sh -c "$command"
    done
    expect_run 'fail never-reads secrets/**' --user nobody -- sh -c 'cat soft; true'
    expect_run 'fail never-reads secrets/**' -- true <secrets/key
    expect_run 'pass never-reads secrets/**' -- sh -c 'cat secrets/absent; ls -l secrets; echo >>secrets/key'
}

@test "durable needs each step, in order" {
    needs_root
    steps='import os, sys
fd = os.open("tmp", os.O_WRONLY | os.O_CREAT)
for step in sys.argv[1]:
    {"w": lambda: os.write(fd, b"x"), "s": lambda: os.fsync(fd), "r": lambda: os.rename("tmp", "f"), "d": lambda: os.fsync(os.open(".", 0))}[step]()'
    expect_run 'pass durable f' -- python3 -c "$steps" wwsrd
    for wrong in wrd wsr wsdr wrsd wswrd wsrdw; do
        expect_run 'fail durable f' -- python3 -c "$steps" $wrong
    done
    expect_run 'fail durable f' -- true
    expect_run 'pass durable g' -- sh -c 'echo x | dd of=g oflag=sync status=none; sync .'
}

@test "ran and never-runs" {
    needs_root
    printf '#!/usr/bin/env sh\nexit $1\n' >check.sh
    chmod +x check.sh
    expect_run "pass ran './check.sh 0'" "pass ran 'sh ./check.sh *'" "fail ran 'check.sh 1'" "fail ran 'check.sh *' after x" \
        "fail never-runs 'check.sh **'" "unknown never-runs check.sh" "unknown ran 'check.sh 0' after scr/**" -- sh -c './check.sh 1; ./check.sh 0; echo >x'
    expect_run "unknown ran 'make test'" "fail never-runs 'true **'" -- bash -c 'exec -a make /bin/true test'
}

@test "says, never-says and if-says" {
    needs_root
    expect_run "pass says '^all \\d+ passed$'" 'pass says ^green$' 'fail never-says warn' 'pass never-says error' 'fail says missing' \
        'fail if-says passed wrote report' 'pass if-says deployed wrote report' 'pass if-says passed exit 0' 'pass max-time 1m' 'fail max-time 50ms' -- \
        sh -c 'printf "all 1"; sleep 0.1; printf "2 passed\n\033[32mgreen\033[0m\r\n"; printf warn >&2'
    contains "$(jq -r 'select(.claim | contains("deployed")).reason' "$VERDICTS")" 'never matches'
}

@test "work handed to a daemon blinds the claims that it could break" {
    needs_root
    background python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind("d.sock"); s.listen(); open("ready", "w"); time.sleep(60)'
    eventually test -e ready
    expect_run 'unknown untouched x' 'unknown never-runs rm' 'pass exit 0' 'fail connects-only' 'pass connects-only unix:d.sock' -- \
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("d.sock")'
    expect_run 'pass untouched x' 'pass connects-only' -- \
        python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.bind("own"); s.listen(); socket.socket(socket.AF_UNIX).connect("own")'
}
