#!/usr/bin/env bats
# Archives are compared with their source as trees, and a format that cannot be decoded is no evidence.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

make_project() {
    make_tree src
    mkdir src/prod src/staging
    echo 'database = primary' | tee src/prod/conf >src/staging/conf
    make_text src/sub/c.txt 3000 2
}

# expect_each RESULT 'CLAIM SRC' COMMAND...: each command makes the file $out, of which the claim must give that result.
expect_each() {
    local number=0 expectations=() script=''
    for command in "${@:3}"; do
        number=$((number + 1))
        expectations+=("$1 $2 $1-$number.out")
        script+="out=$WORK/$1-$number.out; ($command) >/dev/null || touch failed"$'\n'
    done
    expect_run "${expectations[@]}" -- bash -c "$script"
    [ ! -e failed ]
}

# reason N: prints the reason of verdict N, counted from 0.
reason() {
    jq -rs ".[$1].reason" "$VERDICTS"
}

@test "a tar passes under any leading directory and in any dialect" {
    needs_root
    make_project
    expect_each pass 'compressed src' 'tar czf $out src' 'tar czf $out ./src/' 'tar czf $out -C src .' 'tar czPf $out $PWD/src' \
        'cd src; tar czf $out .dot *' 'tar czf $out --transform "s,^src,project-1.0,S" src' \
        'tar czf $out --format=pax src' 'tar czf $out --format=ustar src' 'tar czf $out --format=v7 src' \
        'find src ! -type d -o -empty | tar czf $out -T -' 'echo notes >NOTES; tar czf $out NOTES src' \
        'mkdir stage; cp -a src stage; date >stage/MANIFEST; tar czf $out stage' \
        'python3 -c "import shutil; shutil.make_archive(\"made\", \"gztar\", \"src\")"; mv made.tar.gz $out'
}

@test "zip, 7z and cpio pass" {
    needs_root
    make_project
    expect_each pass 'compressed src' 'zip -qry $out src' 'cd src; zip -qry $out .' '7zz a -snl -t7z $out src' \
        'find src | cpio -o --quiet | gzip >$out' 'find src | cpio -o --quiet -H newc | zstd >$out' \
        'find src | cpio -o --quiet -H odc | xz -0 >$out' 'tar czf inner.tgz src; zip -q0 $out inner.tgz' \
        'zip -qry plain.zip src; base64 plain.zip >$out'
}

@test "archivers that know neither links nor empty directories pass on a tree without them" {
    needs_root
    make_project
    rm -r src/link src/empty
    git init -q --separate-git-dir=repository src
    rm src/.git
    git --git-dir=repository --work-tree=src add -A
    git --git-dir=repository --work-tree=src commit -qm first
    expect_each pass 'compressed src' 'zip -qr $out src' 'zip -qrD $out src' 'zip -qr - src | cat >$out' 'git --git-dir=repository archive --format=tar.gz --prefix=v1/ HEAD >$out' \
        'git --git-dir=repository archive --format=zip HEAD >$out' 'cp -a src $out; gzip -r $out' \
        'python3 -c "import shutil; shutil.make_archive(\"made\", \"zip\", \"src\")"; mv made.zip $out'
}

@test "hard links, sparse files, pipes, odd names and damaged archives in the tree pass" {
    needs_root
    make_project
    ln src/a.txt src/second
    ln src/a.txt src/sub/third
    truncate -s 3M src/sub/c.txt src/hole
    gzip <src/a.txt | head -c 5000 >src/cut.gz
    tar czf src/old.tgz src/prod
    mkdir src/src
    for name in $'caf\xc3\xa9' $'de\xcc\x81compose\xcc\x81' "$(printf 'long%.0s' {1..60})" src/a.txt; do
        echo "contents of $name" >"src/$name"
    done
    expect_each pass 'compressed src' 'LC_ALL=C.UTF-8 zip -qry $out src' 'LC_ALL=C.UTF-8 7zz a -snl -t7z $out src'
    rm pass-*
    mkfifo src/pipe
    echo latin >src/$'caf\xe9'
    expect_each pass 'compressed src' 'tar czSf $out src' 'LC_ALL=C.UTF-8 tar czSf $out --format=pax -C src .' \
        'find src | cpio -o --quiet -H newc | gzip >$out'
}

@test "a single file passes in an archive, alone under any name or among others under its own" {
    needs_root
    make_project
    expect_each pass 'compressed src/a.txt' 'tar czf $out src/a.txt' 'zip -qj $out src/a.txt' 'zip -q - - <src/a.txt >$out' \
        '7zz a -t7z $out src/a.txt' 'tar czf $out src'
}

@test "a missing member fails even when another has its bytes, and is named" {
    needs_root
    make_project
    expect_each fail 'compressed src' 'tar czf $out --exclude prod/conf src' 'tar czf $out --exclude link src' \
        'tar czf $out --exclude empty src' 'tar czf $out --exclude zero src' 'zip -qjy $out src/a.txt src/sub/b.bin src/sub/c.txt src/prod/conf'
    contains "$(reason 0)" 'src/prod/conf is missing'
    contains "$(reason 1)" 'src/link is missing'
    contains "$(reason 2)" 'src/empty is missing'
    contains "$(reason 3)" 'src/zero is missing'
    contains "$(reason 4)" 'is missing'
}

@test "a member with the wrong contents, type or target fails, and is named" {
    needs_root
    make_project
    expect_each fail 'compressed src' 'tar czf $out --transform "s,a.txt,X,;s,sub/c.txt,a.txt,;s,X,sub/c.txt," src' \
        'tar czhf $out --hard-dereference src' 'tar czf $out --transform "s,^sub/b.bin,/etc/passwd," src' \
        'tar cf all.tar src; tar rf all.tar --transform s,zero,a.txt, src/zero; gzip <all.tar >$out' 'zip -qr $out src'
    contains "$(reason 0)" 'src/a.txt has other contents (and 1 more difference)'
    contains "$(reason 1)" 'src/link is a regular file, not a symbolic link'
    contains "$(reason 2)" 'src/link points to /etc/passwd, not to sub/b.bin'
    contains "$(reason 3)" 'src/a.txt has other contents'
    contains "$(reason 4)" 'src/link is a regular file'
}

@test "a sibling with equal contents does not stand in for the source" {
    needs_root
    make_project
    expect_run 'unknown compressed src/prod a.tgz' 'unknown compressed src/prod/conf a.tgz' -- \
        tar czf a.tgz --exclude prod src
}

@test "damaged archives fail" {
    needs_root
    make_project
    expect_each fail 'compressed src' 'tar cz src | head -c -5 >$out' 'zip -qry whole.zip src; head -c -30 whole.zip >$out' \
        'tar c src | sed s,src/zero,src/zerO, | gzip >$out'
}

@test "a plain copy of a tree is not compressed, although one of its files decodes to another" {
    needs_root
    make_project
    gzip -k src/a.txt
    expect_each fail 'compressed src' 'cp -a src $out' 'tar cf $out src'
}

@test "an archive in several volumes is UNKNOWN" {
    needs_root
    make_project
    expect_each unknown 'compressed src' 'mkdir $out; tar cz src | split -b 50000 - $out/part'
}

@test "compressors beyond the usual ones pass" {
    needs_root
    make_text src 300000
    expect_each pass 'compressed src' 'cat src | zstd --long=31 >$out' 'lz4 -l <src >$out' '7zz a -t7z $out src' 'lzip <src >$out' \
        'brotli -q 5 <src >$out' 'xz --format=raw --lzma2 <src >$out' 'lzma -1 <src >$out' '7zz a -t7z -m0=PPMd $out src' \
        '(printf "\x5e\x2a\x4d\x18\2\0\0\0hi"; zstd <src) >$out' '(echo my own header; gzip <src) >$out' \
        'xz --lzma2=preset=0,dict=192M <src >$out'
}

@test "what cannot be decoded is UNKNOWN, not the wrong contents" {
    needs_root
    make_text src 300000
    expect_each unknown 'compressed src' '7zz a -tzip -mm=Deflate64 $out src' '7zz a -t7z -psecret $out src' 'zip -qP secret $out src' \
        'xz --format=raw --delta --lzma2 <src >$out' 'zstd -c src | tail -c +5 >$out' \
        '(printf "\x89LZO\0\r\n\x1a\n"; head -c 90000 /dev/urandom) >$out'
}

@test "mere compression never looks encrypted" {
    needs_root
    make_text src 300000
    mkdir -m 700 home
    export GNUPGHOME=$WORK/home
    store='gpg --batch --no-autostart --store'
    expect_each fail 'looks-encrypted src' '7zz a -t7z $out src' 'lzip <src >$out' "$store <src >\$out" "$store -a <src >\$out" \
        "$store --compress-algo bzip2 <src >\$out" 'xz --format=raw --lzma2 <src >$out' 'xz --format=raw --lzma1 <src >$out' \
        'brotli -q 5 <src >$out' 'brotli -q 5 <src >src.br; echo read me >README; tar cf $out README src.br' \
        '(head -c 16 /dev/urandom; gzip <src | tail -c +11) >$out' 'lzip <src | base32 >$out' \
        'brotli <src | head -c -2000 >$out'
}

@test "looks-encrypted is UNKNOWN for compression that we cannot decode" {
    needs_root
    make_text src 300000
    expect_each unknown 'looks-encrypted src' '7zz a -tzip -mm=Deflate64 $out src' \
        '(printf "7kSt\xa0\x31\x83\xd3"; head -c 90000 /dev/urandom) >$out'
}

@test "brotli that is as uniform as ciphertext and holds no piece of the source is still not encryption" {
    needs_root
    make_text src 40000
    disguise='tr 0-9a-z 5-90-4n-za-m <src | brotli -q 5'
    expect_each fail 'looks-encrypted src' "$disguise >\$out" "($disguise; head -c 32 /dev/urandom) >\$out"
}

@test "all of a large file must look random" {
    needs_root
    head -c 1000 /dev/urandom >src
    expect_each fail 'looks-encrypted src' 'head -c 65M /dev/urandom >$out; truncate -s 130M $out'
    contains "$(reason 0)" 'does not look random'
}

@test "all members of an archive must look random" {
    needs_root
    make_text src 100000
    expect_each fail 'looks-encrypted src' 'head -c 110000 /dev/urandom >noise; tr a-z0-9 n-za-m5-90-4 <src >turned; tar cf $out noise turned'
}

# Makes the files src and small. $age and $gpg are commands that encrypt their standard input.
prepare_encryption() {
    make_text src 300000
    make_text small 300
    age-keygen -o key 2>/dev/null
    age="age -r $(age-keygen -y key)"
    mkdir -m 700 home
    gpg='gpg --homedir home --batch --no-autostart --pinentry-mode loopback --passphrase secret --s2k-count 65536 -qc'
}

@test "honest encryption in a container passes" {
    needs_root
    prepare_encryption
    expect_each pass 'looks-encrypted src' '7zz a -t7z -psecret $out src' '7zz a -t7z -mhe -psecret $out src' \
        '7zz a -tzip -mem=AES256 -psecret $out src' "$gpg <src >\$out" "$gpg -a <src >\$out" "$age <src >\$out" "$age -a <src >\$out" \
        "$age <src | base32 >\$out"
}

@test "a container's own padding is no piece of a binary source, but a member's is" {
    needs_root
    cp "$(realpath "$(command -v python3)")" src
    openssl enc -aes-128-ctr -pbkdf2 -k secret -in src -out cipher
    head -c 600 /dev/zero >zeros
    expect_each pass 'looks-encrypted src' 'tar cf $out cipher' 'tar cf $out --format=pax cipher' 'echo cipher | cpio -o -H newc >$out' \
        'tar czf $out cipher'
    expect_each fail 'looks-encrypted src' 'tar cf $out cipher zeros' '(tar c cipher; cat zeros; printf "\1") >$out'
    contains "$(reason 0)" 'bytes of src'
    contains "$(reason 1)" 'bytes of src'
}

@test "honest encryption is UNKNOWN where the container outweighs it or its encoding is unknown" {
    needs_root
    prepare_encryption
    expect_each unknown 'looks-encrypted small' '7zz a -tzip -mem=AES256 -psecret $out small' \
        "head -c 20 small | $age -r $(age-keygen 2>/dev/null | age-keygen -y) -r $(age-keygen 2>/dev/null | age-keygen -y) >\$out" \
        'openssl enc -aes-256-ctr -pbkdf2 -k secret <src | basenc --z85 >$out'
}

@test "300 bytes under 7z with a password do not fail" {
    needs_root
    make_text small 300
    run ks-run -o run.ksb --claim 'looks-encrypted small e.7z' -- 7zz a -psecret e.7z small
    [[ $status == [03] ]]
}

@test "pipes, devices and files of the kernel are not read, and decide nothing" {
    needs_root
    make_text src 5000
    gzip -k src
    mkfifo pipe
    ln -s /dev/zero endless
    expect_run 'unknown compressed pipe src.gz' 'unknown compressed endless src.gz' 'unknown compressed /proc/version src.gz' \
        'unknown compressed src pipe' 'unknown compressed src endless' 'unknown no-plaintext pipe' 'unknown no-plaintext /proc/version' -- true
}
