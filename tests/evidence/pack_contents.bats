#!/usr/bin/env bats
# What the offline tools make of a pack. The truth is the files on disk, and diff(1).
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# pack_in DIRECTORY [OPTION]...: runs job.sh there, into DIRECTORY.ksb. The job's input is in the file "input".
pack_in() {
    (cd "$1" && env -i PATH="$PATH" PLAIN=plain-value MY_TOKEN=hidden-value \
        ks-run --pack -o "../$1.ksb" "${@:2}" -- sh job.sh <../input >/dev/null 2>&1 3>&-) || [ -s "$1.ksb" ]
}

# One run in "one", whose files from before are in "was".
record_one() {
    mkdir -p one/src one/v1 one/v2
    echo typed-in >input
    seq 30 >one/src/numbers
    head -c 5000000 /dev/urandom >one/random
    printf 'a\tb\033]0;title\a\xff\n' >one/controls
    echo '</pre><script>alert(1)</script>' >one/markup
    echo first >one/v1/name
    echo second >one/v2/name
    ln -s v1 one/current
    echo gone >one/doomed
    echo unread >one/seen
    echo untouched >one/v1/unknown
    echo 'X=in-dot-env' >one/.env
    cat >one/job.sh <<'EOF'
. ./.env; test -f seen; test -f absent
cat - random controls current/name v2/name >/dev/null
sed -i s/^15$/fifteen/ src/numbers
cat controls >>markup
rm doomed current; ln -s v2 current
mkdir made; echo new >made/file; head -c 300000 /dev/zero >zeros
exit 1
EOF
    cp -a one was
    pack_in one
}

# Two runs in different directories, which read the files of "in" and write "result".
record_two() {
    mkdir -p old/in new/in
    : >input
    seq 100 >old/in/plain
    seq 100 | sed 's/^7$/seven/; /^80$/d' >new/in/plain
    printf 'a\nb\n' >old/in/unended
    printf 'a\nb' >new/in/unended
    printf 'a\r\nb\r\n' >old/in/dos
    printf 'a\r\nc\r\n' >new/in/dos
    printf 'same\n' >old/in/converted
    printf 'same\r\n' >new/in/converted
    printf 'old\0' >old/in/binary
    printf 'new\0' >new/in/binary
    seq -s, 50000 >old/in/minified
    sed s/,25000,/,needle,/ old/in/minified >new/in/minified
    seq 5000 >old/in/long
    seq 5001 10000 >new/in/long
    echo old-private >old/in/private
    echo new-private-too >new/in/private
    echo 'cat in/* >/dev/null; head -n 8 in/plain >result' | tee old/job.sh >new/job.sh
    touch -d 2020-01-01 old/job.sh
    pack_in old
    pack_in new --pack-exclude in/private
}

# patch_of NAME: prints the hunks that ks-diff gives for a file.
patch_of() {
    ks-diff --format json old.ksb new.ksb | jq -j --arg name "$1" 'select(.type == "patch" and .name == $name) | .text // ""'
}

# Makes forged.ksb, whose manifest is right although the contents of "doomed" are not.
forge_contents() {
    ks-bundle --unpack parts one.ksb
    python3 - <<'EOF'
import hashlib, json, subprocess
def zstd(*options, data):
    return subprocess.run(["zstd", "-qc", *options], input=data, capture_output=True, check=True).stdout
whole = zstd("-d", data=open("parts/pack/contents", "rb").read()).replace(b"gone\n", b"fake\n")
forged = b"".join(zstd(data=whole[at:at + (4 << 20)]) for at in range(0, len(whole), 4 << 20))
open("parts/pack/contents", "wb").write(forged)
manifest = json.load(open("parts/manifest.json"))
for member in manifest["members"]:
    if member["name"] == "pack/contents":
        member.update(size=len(forged), sha256=hashlib.sha256(forged).hexdigest())
json.dump(manifest, open("parts/manifest.json", "w"))
EOF
    jq -r '"manifest.json", .members[].name' parts/manifest.json | tar --zstd -cf forged.ksb -C parts -T -
    ks-bundle --check forged.ksb
}

members_of_pack() {
    tar --zstd -tf "$1" | { grep -c ^pack/ || true; }
}

@test "ks-cat --file gives the exact bytes, to a pipe and to a file, also from a pipe" {
    use_fixture record_one
    ks-cat --file random one.ksb | cmp - was/random
    ks-cat --file "$(query one.ksb '.[] | select(.type == "run").directory')/controls" -o copy.ksb < <(cat one.ksb)
    cmp copy.ksb was/controls
    ks-cat --file /dev/stdin one.ksb | cmp - input
}

@test "ks-cat --file gives the version from before if there was one, and says if the run changed it" {
    use_fixture record_one
    ks-cat --file src/numbers one.ksb 2>note | cmp - was/src/numbers
    contains "$(cat note)" --after
    ks-cat --file src/numbers --after one.ksb | cmp - one/src/numbers
    ks-cat --file made/file one.ksb 2>note | cmp - one/made/file
    ks-cat --file job.sh one.ksb 2>>note | cmp - one/job.sh
    same "$(cat note)" ''
}

@test "ks-cat --file follows a link as it was at the time" {
    use_fixture record_one
    ks-cat --file current/name --before one.ksb | cmp - was/current/name
    ks-cat --file current/name --after one.ksb | cmp - one/current/name
}

@test "ks-cat --file says why the pack does not have a file, and leaves the output alone" {
    use_fixture record_one
    echo precious >kept
    while IFS='|' read -r arguments reason; do
        # shellcheck disable=SC2086 # the words are arguments
        run -2 ks-cat -o kept --file $arguments one.ksb
        contains "$output" "$reason"
    done <<'EOF'
v1/unknown|never looked at it
seen|only looked at it
.env|credentials
zeros|limit of size
doomed --after|the run removed it; --before
made/file --before|the run created it; --after
src|is a directory
absent|no such file
numbers|did you mean src/numbers?
src/nubmers|did you mean src/numbers?
EOF
    same "$(cat kept)" precious
}

@test "ks-cat --file and --files name the remedy if there is no pack" {
    use_fixture record_one
    ks-cat -o plain.kse one.ksb
    run -2 ks-cat --file job.sh plain.kse
    contains "$output" 'ks-run --pack'
    run -2 ks-cat --files plain.kse
}

@test "ks-cat --file gives a terminal only text" {
    use_fixture record_one
    same "$(script -qec 'ks-cat --file controls one.ksb' /dev/null </dev/null | tr -d '\r')" $'a\tb\\x1b]0;title\\x07\\xff'
}

@test "contents that do not match their digest are neither printed nor diffed" {
    use_fixture record_one
    forge_contents
    run -3 --separate-stderr ks-cat --file doomed forged.ksb
    same "$output" ''
    run -3 ks-report forged.ksb
    contains "$output" 'do not match their SHA-256'
    lacks "$output" fake
}

@test "ks-cat --file prints nothing from a bundle that is cut short" {
    use_fixture record_one
    head -c -1000 one.ksb >cut.ksb
    run -3 --separate-stderr ks-cat --file job.sh cut.ksb
    same "$output" ''
}

@test "ks-cat --files lists what is kept and what is left out" {
    use_fixture record_one
    run -0 ks-cat --files one.ksb
    for part in "$(stat -c %s was/src/numbers) B  src/numbers" '.env: it is where credentials' PLAIN=plain-value \
        $'left out:\n  MY_TOKEN' "file, $(stat -c %s input) B kept"; do
        contains "$output" "$part"
    done
    lacks "$output" hidden-value
}

@test "ks-cat --files has the digests and totals in JSON" {
    use_fixture record_one
    ks-cat --files --format json one.ksb >list
    same "$(jq -r 'select(.type == "pack_result" and (.path | endswith("/numbers"))).sha256' list)  -" "$(sha256sum <one/src/numbers)"
    same "$(tail -n 1 list | jq -c '[.left_out, .input_size]')" "[2,$(stat -c %s input)]"
}

@test "ks-diff gives the hunks of diff -u for inputs and results, across directories" {
    use_fixture record_two
    for name in in/plain in/unended in/dos in/converted result; do
        cmp <(patch_of $name) <(diff -u old/$name new/$name | tail -n +3)
    done
}

@test "ks-diff shows a diff under its file, with carriage returns only where they differ" {
    use_fixture record_two
    run -1 ks-diff old.ksb new.ksb
    contains "$(grep -A 7 'input  *in/plain' <<<"$output")" +seven
    contains "$output" $'+c\n'
    contains "$output" '+same\r'
}

@test "ks-diff bounds long diffs, shows where a long line differs, and does not diff binary files" {
    use_fixture record_two
    run -1 ks-diff old.ksb new.ksb
    contains "$output" '... and 9,961 more lines'
    contains "$output" ,24999,needle,25001,
    contains "$(grep -A 3 in/binary <<<"$output")" 'no diff: it is not text'
    [ "${#output}" -lt 10000 ]
}

@test "ks-diff shows nothing of a file that one pack leaves out" {
    use_fixture record_two
    ks-cat --file in/private old.ksb | cmp - old/in/private
    for format in text json; do
        run -1 ks-diff --format $format old.ksb new.ksb
        contains "$output" --pack-exclude
        lacks "$output" old-private
        lacks "$output" new-private
    done
}

@test "ks-diff settles by a pack's digests what the events leave open" {
    use_fixture record_two
    for name in old new; do
        ks-redact -q --keep-pack -o $name-kept.ksb $name.ksb 2>/dev/null
        ks-redact -q -o $name-bare.ksb $name.ksb
    done
    contains "$(ks-diff old-bare.ksb new-bare.ksb | grep -A 2 'input  *job.sh')" 'may have changed'
    lacks "$(ks-diff --inputs old-kept.ksb new-kept.ksb)" job.sh
}

@test "ks-diff stops at its limit for many files, and says so" {
    mkdir -p old/in new/in
    : >input
    for name in old new; do
        seq 300 | sed "s/^/$name /" | split -l 1 -a 3 - $name/in/
        echo 'cp -r in out' >$name/job.sh
        pack_in $name
    done
    run -1 ks-diff old.ksb new.ksb
    # Ten inputs are listed, and each diff has three lines.
    same "$(grep -c '^ *+new ' <<<"$output")" 134
    contains "$output" 'The diffs of 176 more files'
}

@test "ks-report begins with the cause, says what a replay lacks, and ends with the diffs" {
    use_fixture record_one
    run -0 ks-report one.ksb
    contains "${lines[0]}" Cause
    contains "$(grep ^Replay <<<"$output")" 'leaves out .env, and $MY_TOKEN'
    contains "$(sed -n '/^Diffs/,$p' <<<"$output")" +fifteen
    lacks "$output" $'\033'
}

@test "ks-report --diffs gives the hunks of diff -u" {
    use_fixture record_one
    ks-report --diffs one.ksb >diffs
    cmp <(sed -n '/^src.numbers: changed, +1 -1/,/^$/p' diffs | sed '1d;$d') <(diff -u was/src/numbers one/src/numbers | tail -n +3)
    contains "$(cat diffs)" $'doomed: removed, +0 -1\n@@ -1 +0,0 @@\n-gone'
}

@test "the diffs of the HTML and Markdown reports stay text" {
    use_fixture record_one
    ks-report -o page.html one.ksb
    contains "$(cat page.html)" '<ins>+fifteen</ins>'
    contains "$(cat page.html)" 'alert(1)'
    lacks "$(cat page.html)" '<script>alert(1)'
    same "$(ks-report --format markdown one.ksb | grep 'alert(1)')" "     $(cat was/markup)"
}

@test "ks-report says that a replay is one" {
    ks-run --pack -o job.ksb -- true </dev/null 3>&-
    ks-replay -q -o again.ksb job.ksb </dev/null 3>&-
    contains "$(ks-report again.ksb)" 'This is a replay of the run of'
    lacks "$(ks-report job.ksb)" 'This is a replay'
}

@test "ks-redact drops the whole pack, counts it, and says what that costs" {
    use_fixture record_one
    run -0 ks-redact -o clean.ksb one.ksb
    contains "$output" 'can no longer be replayed'
    same "$(members_of_pack clean.ksb)" 0
    same "$(query clean.ksb '.[] | select(.what == "members of the pack").count')" "$(members_of_pack one.ksb)"
}

@test "ks-redact drops stored diffs, and an index that is given as a stream" {
    use_fixture record_two
    run -1 ks-diff -o diff.kse old.ksb new.ksb
    ks-bundle --unpack parts old.ksb
    ks-cat --format json diff.kse parts/pack/index.kse >before
    contains "$(cat before)" seven
    contains "$(cat before)" plain-value
    run -0 ks-redact --format json diff.kse parts/pack/index.kse
    lacks "$output" seven
    lacks "$output" plain-value
}

@test "ks-redact --keep-pack keeps it unchanged, and says where its known secrets are" {
    use_fixture record_one
    printf '%s\n' fifteen typed-in plain-value >secrets
    run -0 ks-redact -q --keep-pack --secrets-from secrets -o kept.ksb one.ksb
    for part in 'NOT redacted' 'the result src/numbers' 'standard input' 'the variable PLAIN'; do
        contains "$output" "$part"
    done
    lacks "$output" 'the file src/numbers'
    lacks "$output" plain-value
    diff <(ks-bundle --list one.ksb | grep pack/) <(ks-bundle --list kept.ksb | grep pack/)
}

@test "a copy of a bundle keeps the pack" {
    use_fixture record_one
    for tool in ks-cat ks-bundle ks-report; do
        $tool -o copy.ksb one.ksb
        ks-cat --file job.sh copy.ksb | cmp - one/job.sh
    done
}

@test "filtered or merged events do not take a pack along" {
    use_fixture record_two
    for command in 'ks-cat --type exec' 'ks-cat new.ksb' 'ks-bundle new.ksb'; do
        # shellcheck disable=SC2086 # the words are a command
        run -0 $command -o other.ksb old.ksb
        contains "$output" 'cannot be replayed'
        same "$(members_of_pack other.ksb)" 0
    done
}

@test "of the offline tools, only ks-diff and ks-report load libgit2" {
    cd "$BUILD/bin"
    same "$(for tool in ks-{bundle,cat,diff,hash,mcp,prompt,redact,report,signal,verify}; do
        ! readelf --dynamic "$tool" | grep -q libgit2 || echo "$tool"
    done | xargs)" 'ks-diff ks-report'
}
