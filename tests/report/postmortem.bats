#!/usr/bin/env bats
# Crashes, logs, signatures, strangers' bundles, reports and formats for CI.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "a crash anywhere in the tree has its signal, address, build id and stack" {
    needs_root
    crashed() { query "$BUNDLE" '.[] | select(.type == "crash") | "\(.signal) \(.address) \(.stack | join(" "))"'; }
    expect_run 'fail no-crash' 'pass exit 0' -- sh -c "$WORKLOADS/crash null; true"
    contains "$(crashed)" 'SIGSEGV 0x42 inner middle main '
    same "$(query "$BUNDLE" '.[] | select(.type == "crash").build_id')" "$(readelf -n "$WORKLOADS/crash" | awk '/Build ID/ { print $3 }')"
    location=$(query "$BUNDLE" '.[] | select(.type == "crash").locations[0]')
    same "$(addr2line -f -e "$WORKLOADS/crash" "${location#*+}" | head -n 1)" inner
    for case in 'abort| abort main' 'thread|0x42 inner middle' 'overflow|recurse recurse recurse' 'handled|inner middle main'; do
        expect_run 'fail no-crash' -- "$WORKLOADS/crash" "${case%|*}"
        contains "$(crashed)" "${case#*|}"
    done
    expect_run 'pass no-crash' -- sh -c "$WORKLOADS/crash caught; sh -c 'kill \$\$'; exit 1"
}

@test "--core puts a core in the bundle that gdb opens" {
    needs_root
    pattern=$(cat /proc/sys/kernel/core_pattern)
    ks-run -o r.ksb --core -- sh -c "ulimit -c 0; $WORKLOADS/crash thread; echo went on"
    ks-run -o plain.ksb -- sh -c "ulimit -c 0; $WORKLOADS/crash thread; true"
    same "$(cat /proc/sys/kernel/core_pattern)" "$pattern"
    lacks "$(ks-bundle --list plain.ksb)" core
    expect_verify 'pass says went.on' 'pass never-runs gdb' 'fail no-crash' r.ksb
    ks-bundle --unpack out r.ksb
    run -0 gdb -batch -nx -ex bt -ex 'print (int)marker' -ex 'info threads' "$WORKLOADS/crash" out/cores/core.*
    contains "$output" 'in inner ()'
    contains "$output" 'in middle ()'
    contains "$output" '= 1234'
    same "$(grep -cE '^[* ] +[0-9]+ +(Thread|LWP)' <<<"$output")" 2
}

@test "--log merges JSON and text lines at their own times" {
    needs_root
    echo 'from an earlier run' >app.log
    ks-run -o r.ksb --log app.log --log app.jsonl -- python3 -c 'import json, time
buffered = open("app.jsonl", "w")
print(json.dumps({"ts": time.time(), "level": "info", "msg": "starting"}), file=buffered)
time.sleep(0.05); open("work", "w"); time.sleep(0.05)
print("ERROR without a time", file=open("app.log", "a"), flush=True); time.sleep(0.05); buffered.close()'
    same "$(query r.ksb 'map(select(.type == "log" or (.type == "open" and (.path | endswith("/work")))) | [.level, .message])')" \
        '[["info","starting"],[null,null],["ERROR","ERROR without a time"]]'
    ks-cat r.ksb | sort -c -s -k1,1
}

@test "attachments are carried through filters, and signatures check with openssl alone" {
    mkdir -p trace/deep
    head -c 300000 /dev/urandom >trace/deep/data
    for name in key other; do
        openssl genpkey -algorithm ed25519 -out $name.pem
        openssl pkey -in $name.pem -pubout -out $name.pub
    done
    ks-bundle -o plain.ksb --attach trace </dev/null
    ks-cat -o copied.ksb plain.ksb
    ks-bundle --sign key.pem -o signed.ksb copied.ksb
    ks-bundle --verify key.pub signed.ksb
    run -3 ks-bundle --verify other.pub signed.ksb
    run -3 ks-bundle --verify key.pub plain.ksb
    run -2 ks-bundle --sign key.pub -o x.ksb plain.ksb
    tar --zstd -xf signed.ksb
    cmp trace/deep/data attachments/trace/deep/data
    openssl pkeyutl -verify -pubin -inkey key.pub -rawin -in manifest.json -sigfile manifest.sig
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

eventful_run() {
    serve http
    make_text src 2000000
    ks-run -o r.ksb -F 999 --claim 'identical src absent' --claim 'wrote src.xz' --claim no-crash --claim 'never-says SKIP' -- sh -c "
        xz -1k src; curl -sT src 127.0.0.1:$PORT/x; touch '<img src=x onerror=alert(1)>' \"\$(printf 'a\033[2J\n#b')\"
        $WORKLOADS/crash null; ls nothing; echo '</pre><script>alert(1)</script> \`\`\` # SKIP'; seq 5" >/dev/null 2>&1 || true
}

@test "the text report fits one screen, and Markdown keeps recorded text in code" {
    needs_root
    eventful_run
    ks-report r.ksb >text
    [ "$(wc -l <text)" -le 24 ]
    [ "$(wc -L <text)" -le 120 ]
    for wanted in 'FAIL identical src absent' 'SIGSEGV in crash' 'inner < middle' 'status 2: ls nothing' 'src.xz: created' "127.0.0.1:$PORT"; do
        contains "$(cat text)" "$wanted"
    done
    ks-report --format markdown r.ksb >report.md
    contains "$(cat report.md)" '<script>'
    same "$(grep -vE '^(    |$|##)' report.md)" ''
    lacks "$(cat text report.md)" $'\e'
}

@test "the HTML page renders in Chromium, with working links and no injected element" {
    needs_root
    eventful_run
    ks-report -o report.html r.ksb
    chromium --headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run --user-data-dir="$WORK/browser" \
        --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom "file://$WORK/report.html" >dom.html 2>/dev/null 3>&-
    python3 - <<'EOF'
import html.parser
class Page(html.parser.HTMLParser):
    tags, ids, links, text = set(), set(), set(), ""
    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag); self.ids.add(attributes.get("id")); self.links.add(attributes.get("href", "#files"))
        assert not {"src", "onerror"} & set(attributes), attributes
    def handle_data(self, data):
        self.text += data
page = Page(); page.feed(open("dom.html").read())
assert not page.tags & {"script", "img", "link"} and "polygon" in page.tags, page.tags
assert {"verdicts", "crashes", "processes", "files", "flows", "memory", "cpu", "evidence", "event1"} <= page.ids, page.ids
assert all(link[0] == "#" and link[1:] in page.ids for link in page.links), page.links
assert "<img src=x onerror=alert(1)>" in page.text and "lzma_code" in page.text
EOF
}

@test "JUnit and TAP" {
    needs_root
    ks-run -o r.ksb --claim 'exit 0' --claim "says '<&\"# SKIP'" --claim 'untouched no/such' -- true || true
    run -1 ks-verify --format junit r.ksb
    python3 -c 'import sys, xml.etree.ElementTree as xml
suite = xml.fromstring(sys.argv[1])[0]
assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
assert [case[0].tag for case in suite] == ["system-out", "failure", "error"] and "<&\"" in suite[1].get("name")' "$output"
    ks-verify --format tap r.ksb >r.tap || true
    run -1 prove --exec cat r.tap
    contains "$output" 'Failed 2/3'
}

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

@test "the recipes for CI run" {
    needs_root
    printf 'test:\n\ttrue\n' >Makefile
    mkdir src
    cp "$ROOT/examples/ci/tests.claims" .
    for recipe in github-actions.yml gitlab-ci.yml; do
        sed -n 's/^ *\(- \|run: \)\(sudo \)\?\(ks-.*\)/\3/p' "$ROOT/examples/ci/$recipe" >steps
        [ "$(wc -l <steps)" -ge 3 ]
        GITHUB_STEP_SUMMARY=summary.md sh -e steps
    done
    contains "$(cat summary.md)" PASS
    [ -s verdicts.xml ]
    [ -s report.html ]
    [ -s shared.ksb ]
}
