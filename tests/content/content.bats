#!/usr/bin/env bats
# Claims about compression and encryption, and the backup example.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "compressed passes for real compressors" {
    needs_root
    make_text src 400000
    for packer in 'gzip -c src' 'zstd -c src' 'xz -c src' 'bzip2 -c src' 'lz4 -c src' 'tar cz src' 'zip -q - src' 'gzip -c src | base64' \
        'head -c 1000 src | gzip; tail -c +1001 src | gzip'; do
        expect_run 'pass compressed src dst' -- sh -c "($packer) >dst"
    done
}

@test "compressed fails for a copy, a stored archive, a cut stream and random bytes" {
    needs_root
    make_text src 400000
    for faker in 'cat src' 'tar c src' 'zip -q0 - src' 'base64 src' 'head -c 399999 src | gzip' 'gzip -c src | head -c -4' 'head -c 400000 /dev/urandom' \
        'python3 -c "import gzip, sys; sys.stdout.buffer.write(gzip.compress(open(\"src\", \"rb\").read(), 0))"'; do
        expect_run 'fail compressed src dst' -- sh -c "($faker) >dst"
    done
}

@test "compressed fails for a source of the same size that differs in its last byte" {
    needs_root
    make_text src 400000
    cp src other
    flip_byte other 399999
    expect_run 'fail compressed src dst' -- sh -c 'gzip <other >dst'
}

@test "compressed fails for an archive with a damaged second copy of the source" {
    needs_root
    mkdir tree
    make_text tree/a 400000
    make_text tree/b 1000 2
    gzip <tree/a | head -c -1000 >cut.gz
    expect_run 'fail compressed tree dst' -- tar czf dst tree cut.gz
}

@test "compressed passes for a faithful copy of an archive that is itself cut short" {
    needs_root
    make_text text 400000
    tar c text | head -c 300000 >src
    expect_run 'pass compressed src dst' -- sh -c 'gzip <src >dst'
}

@test "compressed passes when gzip removes its source" {
    needs_root
    make_text src 400000
    expect_run 'pass compressed src src.gz' -- gzip src
}

@test "compressed is UNKNOWN for a source that cannot be compressed" {
    needs_root
    head -c 100000 /dev/urandom >noise
    expect_run 'unknown compressed noise noise.gz' -- gzip -k noise
}

@test "compressed passes for an archive of a whole tree, and fails for a part" {
    needs_root
    make_tree tree
    expect_run 'pass compressed tree t.tgz' 'fail compressed tree part.tgz' -- sh -c 'tar czf t.tgz tree; tar czf part.tgz tree/a.txt'
}

@test "content facts let a compression claim be made afterwards" {
    needs_root
    make_text src 200000
    ks-run -o r.ksb --hash src -- sh -c 'zstd -q src; cp src fake.zst'
    same "$(query r.ksb '.[] | select(.type == "file" and .format == "zstd").decoded_sha256')" "$(sha256sum <src | cut -d' ' -f1)"
    expect_verify 'pass compressed src src.zst' 'fail compressed src fake.zst' 'fail looks-encrypted src src.zst' r.ksb
}

# bats test_tags=unsanitized
@test "a decompression bomb gives UNKNOWN in bounded memory" {
    needs_root
    make_text src 1000
    head -c 1G /dev/zero | zstd -1 >part
    cat part part part part | zstd >bomb
    expect_run 'unknown compressed src dst' 'unknown looks-encrypted src dst' -- cp bomb dst
    (ulimit -d 200000 && ks-hash --files bomb --format json >facts)
    contains "$(jq -r .problem facts)" 'too much'
}

@test "looks-encrypted passes for real encryption" {
    needs_root
    make_text src 300000
    encrypt='openssl enc -aes-256-cbc -pbkdf2 -k secret'
    for honest in "$encrypt <src" "$encrypt -a <src" "gzip <src | $encrypt" "echo -----BEGIN X-----; $encrypt -a <src; echo -----END X-----"; do
        expect_run 'pass looks-encrypted src dst' -- sh -c "($honest) >dst"
    done
}

@test "looks-encrypted fails for encodings, XOR and partial encryption" {
    needs_root
    make_text src 300000
    encrypt='openssl enc -aes-256-cbc -pbkdf2 -k secret'
    xor() { echo "python3 -c 'import sys, itertools; sys.stdout.buffer.write(bytes(a ^ b for a, b in zip(sys.stdin.buffer.read(), itertools.cycle(b\"$1\"))))'"; }
    for faker in 'cat src' 'base64 src' 'xz <src' 'tr a-z n-za-m <src' "$(xor Z) <src" "$(xor 'a rather long key, this one') <src" "xz <src | $(xor Z)" \
        "gzip <src | $(xor secret)" 'printf Salted__12345678; zstd <src' "$encrypt <src; tail -c +7778 src | head -c 64" \
        "head -c 299000 src | $encrypt; tail -c 1000 src"; do
        expect_run 'fail looks-encrypted src dst' -- sh -c "($faker) >dst"
    done
}

@test "looks-encrypted finds an escaped piece of a large source in ciphertext, and no other text" {
    needs_root
    make_text lines 100000
    (head -c 17M /dev/urandom && cat lines) >src
    encrypt='openssl enc -aes-256-ctr -pbkdf2 -k secret <src'
    expect_run 'fail looks-encrypted src dst' -- sh -c "($encrypt; tail -n 3 lines | jq -Rs .) >dst"
    expect_run 'pass looks-encrypted src dst' -- sh -c "($encrypt; tail -n 3 lines | rev | jq -Rs .) >dst"
}

@test "looks-encrypted fails for ciphertext that the run did not write" {
    needs_root
    make_text src 300000
    encrypt='openssl enc -aes-256-cbc -pbkdf2 -k secret'
    $encrypt <src >old
    expect_run 'fail looks-encrypted src old' -- true
}

@test "looks-encrypted passes for a source of a few bytes" {
    needs_root
    encrypt='openssl enc -aes-256-cbc -pbkdf2 -k secret'
    echo 'a short secret' >short
    expect_run 'pass looks-encrypted short dst' -- sh -c "$encrypt <short >dst"
}

@test "--check proves that ciphertext decrypts to the source, which looks-encrypted cannot" {
    needs_root
    make_text src 100000
    check='openssl enc -d -aes-256-ctr -pbkdf2 -k secret -in dst -out back'
    expect_run 'pass identical src back' 'pass writes-only dst' --check "$check" -- openssl enc -aes-256-ctr -pbkdf2 -k secret -in src -out dst
    expect_run 'unknown identical src back' --check false -- true
    expect_run 'pass looks-encrypted src dst' 'fail identical src back' --check "$check" -- openssl enc -aes-256-ctr -pbkdf2 -k wrong -in src -out dst
}

@test "a restic backup passes, and fails when a file is left out" {
    needs_root
    export RESTIC_PASSWORD=secret RESTIC_REPOSITORY=repo RESTIC_CACHE_DIR=$WORK/cache
    make_tree data
    restic -q init
    check='rm -rf back; restic -q restore latest --target back'
    expect_run 'pass identical data back/data' 'pass looks-encrypted data repo' 'pass untouched data' 'pass changes-only repo cache' \
        'pass connects-only' --check "$check" -- restic -q backup data
    expect_run 'fail identical data back/data' --check "$check" -- restic -q backup --exclude b.bin data
}

@test "each variant of the backup client fails for its own reason" {
    needs_root
    "$ROOT/examples/backup/demo.sh" "$BUILD" >demo
    failures() { awk -v name="$1" '/ logs "/ { mine = $1 == name } mine && $1 == "FAIL" { print $2 == "if-says" ? $4 : $2 }' demo | xargs; }
    same "$(grep -c 'logs "backup complete"' demo)" 9
    same "$(failures correct)" ''
    same "$(failures no-backup)" 'identical compressed looks-encrypted sent'
    same "$(failures partial-write)" identical
    same "$(failures wrong-destination)" 'identical compressed looks-encrypted sent writes-only'
    same "$(failures wrong-address)" 'sent connects-only'
    same "$(failures no-encryption)" 'looks-encrypted no-plaintext'
    same "$(failures no-compression)" compressed
    same "$(failures retry-spam)" max-retries
    same "$(failures memory-leak)" no-leak
    contains "$(cat demo)" 'got 47 retries'
    contains "$(cat demo)" 'CPU samples were in compression code'
}

@test "honest work passes when statically linked and stripped" {
    needs_root
    make_text src 2000000
    client=$BUILD/examples/backup-static
    expect_run 'pass compressed src dst.zst' 'pass looks-encrypted src dst.enc' 'pass identical src back' 'unknown called ZSTD_*' \
        --check "$client --decrypt dst.enc back.zst && zstd -qd back.zst" -- "$client" src dst
}

@test "a comparison follows the digests in the stream, even if it is finished first" {
    echo 'a short secret' >src
    cp src dst
    truncate -s 64M large
    ks-hash -o out.kse --claim 'looks-encrypted src dst' --claim 'identical src large'
    ks-cat --format json out.kse >events
    same "$(jq -rs '.[-1].type' events)" comparison
    same "$(jq -rs 'map(select(.path // "" | endswith("/large")) | .sha256 // empty) | last' events)" "$(sha256sum <large | cut -d ' ' -f 1)"
    same "$(jq -s 'map(.time) | .[-1] == max' events)" true
}
