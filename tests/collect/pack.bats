#!/usr/bin/env bats
# What ks-run --pack keeps, and what it leaves out.
# shellcheck disable=SC2016 # single quotes keep variables for jq and the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/packs.bash
source "$SUPPORT/packs.bash"

TOKEN=q7Zx91LmN4vB82kTw5Rd

# bats test_tags=native
@test "every file that strace sees a compiler open is packed, with the digest that sha256sum gives" {
    enter_project
    printf '#include <stdio.h>\nint main(void) { return 0; }\n' >a.c
    strace -f -y -qq -e trace=openat -e status=successful -o ../trace gcc -o a a.c
    grep -v O_DIRECTORY ../trace | sed -n 's/.*= [0-9]*<\(.*\)>$/\1/p' | grep -v "^${TMPDIR:-/tmp}/cc\|^/proc\|^/sys\|/a$" | sort -u >../opened
    rm a
    pack -- gcc -o a a.c

    index '.[] | select(.type == "pack_file" and .sha256) | "\(.sha256)  \(.path)"' | sort >../digests
    [ "$(wc -l <../opened)" -gt 40 ]
    same "$(xargs sha256sum <../opened | sort | comm -23 - ../digests)" ''
}

@test "a file is kept as it was before the run, however that changes it" {
    enter_project
    mkdir tree
    for name in appended overwritten removed renamed replaced truncated linked mapped tree/inner; do
        echo "old $name" >"$name"
    done
    ln linked other-name
    pack -- sh -c "echo new >>appended; echo new >overwritten; rm removed; mv renamed replaced; truncate -s 1 truncated
        echo new >>other-name; cat linked; $REPEAT mapping; mv tree moved; echo new >moved/inner"

    for name in appended overwritten removed renamed replaced truncated linked mapped tree/inner; do
        same "$name $(packed "$name" sha256)" "$name $(echo "old $name" | digest_of)"
    done
    same "$(packed moved kind)" missing
    repeats
}

@test "equal files are stored once, and a file that was only looked at has no contents" {
    enter_project
    head -c 2000000 /dev/urandom >first
    cp first second
    head -c 3000000 /dev/urandom >looked-at
    chmod 640 looked-at
    pack -- sh -c 'cmp first second; stat -c "%s %a %y" looked-at'

    same "$(index '[.[] | select(.type == "pack_blob" and .size == 2000000)] | length')" 1
    same "$(packed second sha256) $(packed looked-at sha256)" "$(digest_of <first) null"
    repeats
}

@test "links, interpreters of interpreters and paths through /proc are followed" {
    enter_project
    mkdir -p real/deep other
    ln -s real/deep shortcut
    echo beside >real/beside
    echo by-descriptor >other/file
    printf '#!/bin/sh\necho "inner $1"\n' >real/inner
    printf '#! %s/shortcut/../inner\n' "$PWD" >outer
    chmod +x real/inner outer
    pack -- sh -c './outer; cat shortcut/../beside; exec 7<other; cat /dev/fd/7/file; readlink shortcut'

    same "$(cat ../recorded)" $'inner ./outer\nbeside\nby-descriptor\nreal/deep'
    repeats
}

@test "names with newlines, invalid UTF-8 and 255 bytes are packed" {
    enter_project
    for name in $'new\nline' $'bad\xff' "$(printf 'x%.0s' {1..255})" '-dash *'; do
        echo "in $name" >"./$name"
    done
    pack -- sh -c 'cat ./* | od -cv'
    [ "$(wc -l <../recorded)" -gt 15 ]
    repeats
}

@test "credentials are left out and listed, also behind a link or as a copy" {
    enter_project
    mkdir -p home/.aws dotfiles/keys .git
    ln -s ../dotfiles/keys home/.ssh
    echo "aws $TOKEN" >home/.aws/credentials
    echo "ssh $TOKEN" >dotfiles/keys/deploy
    echo "env $TOKEN" >.env
    printf '[http]\n\textraheader = AUTHORIZATION: basic %s\n' "$TOKEN" >.git/config
    echo 'registry=https://example.com' >.npmrc
    pack -- sh -c 'cat home/.aws/credentials home/.ssh/deploy .git/config .npmrc >/dev/null; cp .env copy'

    contains "$(whole_pack | tr -d '\0')" 'registry=https://example.com'
    same "$(whole_pack | grep -ac "$TOKEN")" 0
    for name in home/.aws/credentials dotfiles/keys/deploy .env .git/config; do
        contains "$(cat ../warnings)" "the pack leaves out $name: "
    done
}

@test "a Python environment that is called .env is packed" {
    enter_project
    mkdir -p .env/lib
    echo module >.env/lib/a.py
    pack -- cat .env/lib/a.py
    repeats
}

@test "secret variables are left out and listed, and so are the files and the input that have their values" {
    enter_project
    export API_TOKEN=$TOKEN DB=postgres://app:hunter22@db/x MIRROR=https://example.com/$TOKEN TOKENIZERS_PARALLELISM=false
    export GOOGLE_APPLICATION_CREDENTIALS=$PWD/key.json KEYBOARD=us
    echo '{"pin": "hunter22"}' >key.json
    echo "$TOKEN" | pack -- sh -c 'cat - key.json >/dev/null; env >dump'

    same "$(whole_pack | grep -ac "$TOKEN\|hunter22")" 0
    for name in API_TOKEN DB MIRROR; do
        contains "$(grep 'leaves out these variables' ../warnings) " " $name "
    done
    contains "$(cat ../warnings)" 'standard input is left out'
    same "$(index '[.[] | select(.type == "pack").environment[] | select(test("^(TOKENIZERS|KEYBOARD|GOOGLE_APP)"))] | length')" 3
}

@test "--pack-exclude leaves out files, trees and variables, and --pack-include lets secrets in" {
    enter_project
    mkdir -p data/deep sub
    echo one >data/deep/a
    echo two >sub/b.iso
    echo three >.env
    PRIVATE=x TEST_TOKEN=dummy pack --pack-exclude data --pack-exclude '*.iso' --pack-exclude PRIVATE --pack-include .env \
        --pack-include 'TEST_*' -- sh -c 'cat data/deep/a sub/b.iso .env; echo "$PRIVATE,$TEST_TOKEN"'

    run -1 ks-replay ../run.ksb
    same "${lines[0]} ${lines[1]}" 'three ,dummy'
    contains "$output" 'likely cause: the replay opened data/deep/a, whose contents are not in the pack: it was left out with --pack-exclude'
    run -1 ks-replay --with data=data --with sub/b.iso=sub/b.iso ../run.ksb
    same "${lines[*]:0:4}" 'one two three ,dummy'
    repeats --with data=data --with sub/b.iso=sub/b.iso --env PRIVATE=x
}

@test "what the command's user may not read is not packed, though ks-run is root" {
    needs_root
    enter_project
    mkdir -m 700 closed
    echo "$TOKEN" | tee closed/file >private
    chmod 600 private
    pack --user 65534 -- cat private closed/file
    same "$(grep -c 'Permission denied' ../warnings)" 2
    same "$(whole_pack | grep -ac "$TOKEN")" 0
    repeats
}

@test "a pipe is packed as far as the command reads it, and the rest stays for the next reader" {
    enter_project
    run -0 sh -c 'printf "first\nsecond\n" | { ks-run --pack -o ../run.ksb -- sh -c "read line; echo got \$line" >../recorded; cat; }'
    same "${lines[-1]}" second
    index length
    same "$(cat ../unpacked/pack/input)" first
    repeats
}

@test "standard input is repeated from a long pipe, a socket and the middle of a file" {
    enter_project
    seq 300000 >numbers
    seq 300000 | pack -- sha256sum /dev/stdin
    same "$(cat ../recorded)" "$(digest_of <numbers)  /dev/stdin"
    repeats

    socat -u OPEN:numbers 'SYSTEM:ks-run --pack -o ../run.ksb -- sha256sum >../recorded; touch ../ended'
    eventually test -e ../ended
    same "$(cat ../recorded)" "$(digest_of <numbers)  -"
    repeats

    {
        read -r
        pack -- sh -c 'head -n 1; test -f /dev/stdin && echo file'
    } <numbers
    same "$(cat ../recorded)" $'2\nfile'
    repeats
}

@test "a leaked descriptor is a gap only if it is used" {
    enter_project
    echo text >file
    pack -- true 9<file
    same "$(index '[.[] | select(.type == "pack_gap" and (.minor | not))] | length')" 0
    pack -- sh -c 'cat <&9' 9<file
    contains "$(cat ../warnings)" 'a replay may diverge: the command used descriptor 9'
}

@test "claims are judged as without a pack" {
    enter_project
    echo data >source
    expect_run 'pass identical source copy' 'fail untouched copy' --pack -- cp source copy
    run -0 ks-replay "$BUNDLE"
}

@test "--pack needs a bundle and the ptrace backend" {
    run -2 ks-run --pack -o run.kse -- true
    contains "$output" '--pack adds files, and needs a bundle'
    run -2 ks-run --pack --backend bpf -o run.ksb -- true
    contains "$output" '--pack needs the ptrace backend'
    run -2 ks-run --pack-exclude x -o run.ksb -- true
    contains "$output" 'need --pack'
}

@test "a file that has the name of a credential or of settings only by way of a link is left out" {
    enter_project
    mkdir keys aws mounted
    ln -s keys .ssh
    ln -s aws .aws
    ln -s mounted current
    ln -s dot-npm .npmrc
    for name in keys/deploy aws/credentials mounted/named mounted/excluded; do
        echo "$name $TOKEN" >"$name"
    done
    echo "//example.com/:_authToken=$TOKEN" >dot-npm
    echo 'region = nowhere' >aws/config
    TOKEN_FILE=$PWD/current/named pack --pack-exclude current/excluded -- sh -c 'cat .aws/* current/* .npmrc; cd .ssh; rev deploy | rev >new'

    same "$(grep -c "$TOKEN" ../recorded) $(whole_pack | grep -ac "$TOKEN")" '4 0'
    same "$(packed aws/config sha256)" "$(digest_of <aws/config)"
}

@test "a link in an excluded tree does not take the files that it leads to out of the pack" {
    enter_project
    mkdir node_modules package
    ln -s ../package node_modules/package
    echo source >package/file
    pack --pack-exclude node_modules -- sh -c 'test -d node_modules/package && cat package/file'
    repeats
}

@test "a copy of a credential that came as standard input, or that the run made, is left out" {
    enter_project
    echo "input $TOKEN" >.env
    pack -- sh -c "cat >copy; echo ${TOKEN:0:9}''${TOKEN:9} >first; mkdir .ssh; cp first .ssh/key" <.env
    same "$(cat copy first | grep -c "$TOKEN") $(whole_pack | grep -ac "$TOKEN")" '2 0'
}

@test "the honest variables of a CI job stay, though they share a word with a secret" {
    enter_project
    echo vocabulary >words
    env -i "PATH=$PATH" "ASAN_OPTIONS=${ASAN_OPTIONS:-}" DB=postgres://postgres:postgres@localhost/a OTHER_DB=postgres://postgres:postgres@localhost/b \
        PGDATA=/var/lib/postgresql 'MAKEFLAGS=-j2 --jobserver-auth=3,4' GIT_CONFIG_KEY_0=safe.directory "TOKENIZER_PATH=$PWD/words" \
        ks-run --pack -o ../run.ksb -- cat words >../recorded 2>../warnings
    same "$(grep -o 'leaves out.*' ../warnings)" 'leaves out these variables: DB OTHER_DB'
}

@test "a secret is found without its URL or its newline, and behind a relative path" {
    enter_project
    echo "file $TOKEN" >key.json
    DB=postgres://app:url$TOKEN@db/x API_TOKEN=line$TOKEN$'\n' KEY_FILE=key.json SSHPASS=ssh$TOKEN \
        pack -- sh -c 'rest=${DB#*app:}; echo "${rest%@*}" >password; printf %s. $API_TOKEN >token; cat password token key.json'
    same "$(grep -o "$TOKEN" ../recorded | wc -l) $(whole_pack | grep -ac "$TOKEN")" '3 0'
}

@test "a pattern that leaves nothing out, and a secret that --env keeps, are reported" {
    enter_project
    echo text >file
    MY_TOKEN=made-up OTHER=1 pack --env --pack-exclude 'file,other' --pack-exclude 'fi*' --pack-exclude OTHER -- cat file
    same "$(grep -o -- "--pack-exclude '.*' matches no" ../warnings)" "--pack-exclude 'file,other' matches no"
    contains "$(cat ../warnings)" "but --env keeps their values in the bundle's events"
}
