#!/usr/bin/env bats
# ks-bundle: attachments, signatures and bundles that were made to do harm.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Makes plain.ksb with an attachment, copies it through ks-cat, and signs the copy with key.pem as signed.ksb.
make_signed_bundle() {
    mkdir -p trace/deep
    head -c 300000 /dev/urandom >trace/deep/data
    for name in key other; do
        openssl genpkey -algorithm ed25519 -out $name.pem
        openssl pkey -in $name.pem -pubout -out $name.pub
    done
    ks-bundle -o plain.ksb --attach trace </dev/null
    ks-cat -o copied.ksb plain.ksb
    ks-bundle --sign key.pem -o signed.ksb copied.ksb
}

@test "attachments are carried through filters" {
    make_signed_bundle
    tar --zstd -xf signed.ksb
    cmp trace/deep/data attachments/trace/deep/data
}

@test "a bundle verifies only if it is signed, and only with the signer's key" {
    make_signed_bundle
    ks-bundle --verify key.pub signed.ksb
    run -3 ks-bundle --verify other.pub signed.ksb
    run -3 ks-bundle --verify key.pub plain.ksb
}

@test "a public key cannot sign" {
    make_signed_bundle
    run -2 ks-bundle --sign key.pub -o x.ksb plain.ksb
}

@test "a signature can be checked with openssl alone" {
    make_signed_bundle
    tar --zstd -xf signed.ksb
    openssl pkeyutl -verify -pubin -inkey key.pub -rawin -in manifest.json -sigfile manifest.sig
}

@test "an attachment that is forged together with its digest breaks the signature" {
    make_signed_bundle
    tar --zstd -xf signed.ksb
    echo forged >attachments/trace/deep/data
    jq --arg sum "$(sha256sum <attachments/trace/deep/data | cut -d' ' -f1)" '.members[1] += {size: 7, sha256: $sum}' manifest.json >new
    mv new manifest.json
    tar --zstd -cf forged.ksb manifest.json manifest.sig events.kse attachments/trace/deep/data
    ks-bundle --check forged.ksb
    run -3 ks-bundle --verify key.pub forged.ksb
}

@test "hostile bundles are refused, and nothing is unpacked" {
    python3 - <<'EOF'
import hashlib, io, json, os, tarfile
def bundle(file, listed, members):
    entries = [{"name": n, "role": "attachment", "size": s, "sha256": hashlib.sha256(b"x").hexdigest()} for n, s in listed]
    manifest = json.dumps({"format": "kernelsight-bundle", "version": 1, "members": entries}).encode()
    with tarfile.open(file + ".tar", "w") as tar:
        for name, kind, data in [("manifest.json", tarfile.REGTYPE, manifest)] + [(n, k, b"x" * (k == tarfile.REGTYPE)) for n, k in members]:
            info = tarfile.TarInfo(name); info.type, info.size, info.linkname = kind, len(data), "" if data else "manifest.json"
            tar.addfile(info, io.BytesIO(data))
R = tarfile.REGTYPE
for file, name in {"dots": "../escaped", "absolute": os.getcwd() + "/escaped", "inner": "a/../../escaped"}.items():
    bundle(file, [(name, 1)], [(name, R)])
bundle("symlink", [("a", 0)], [("a", tarfile.SYMTYPE)])
bundle("hardlink", [("a", 0)], [("a", tarfile.LNKTYPE)])
bundle("twice", [("a", 1)], [("a", R), ("a", R)])
bundle("listed-twice", [("a", 1), ("a/b", 1)], [("a", R), ("a/b", R)])
bundle("unlisted", [], [("\x1b[2J", R)])
bundle("huge", [("a", 1 << 60)], [("a", R)])
bundle("short", [("a", 1), ("b", 1)], [("a", R)])
EOF
    zstd -q --rm ./*.tar
    for hostile in ./*.tar.zst; do
        run -3 ks-bundle --unpack out "$hostile"
        lacks "$output" $'\e'
        run ks-cat "$hostile"
        [[ $status == [23] ]]
    done
    same "$(find . -mindepth 1 ! -name '*.tar.zst')" ''
}

# bats test_tags=unsanitized
@test "a large bundle holds its whole stream, whether or not threads can be started to compress it" {
    needs_root
    "$BUILD/tests/bench/generate" 1000000 20000 >large.kse
    [ "$(stat -c %s large.kse)" -gt $((16 << 20)) ]
    chown 65534 . large.kse
    ks-bundle -o threaded.ksb large.kse
    cp "$BUILD/bin/ks-bundle" .
    setpriv --reuid 65534 --regid 65534 --clear-groups prlimit --nproc=1 ./ks-bundle -o alone.ksb large.kse
    for bundle in threaded.ksb alone.ksb; do
        tar --zstd -xOf $bundle --wildcards '*.kse' | cmp - large.kse
    done
}
