#!/usr/bin/env bats
# ks-report, as text, Markdown and HTML.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

record_failing_run() {
    serve http
    make_text src 2000000
    ks-run -o r.ksb -F 999 --claim 'identical src absent' --claim 'wrote src.xz' --claim no-crash --claim 'never-says SKIP' -- sh -c "
        xz -1k src; curl -sT src 127.0.0.1:$PORT/x; touch '<img src=x onerror=alert(1)>' \"\$(printf 'a\033[2J\n#b')\"
        $WORKLOADS/crash null; ls nothing; echo '</pre><script>alert(1)</script> \`\`\` # SKIP'; seq 5" >/dev/null 2>&1 || true
}

@test "the text report fits one screen, and names the failure, the crash, the files and the peer" {
    needs_root
    use_fixture record_failing_run
    PORT=$(cat port)
    ks-report r.ksb >text
    [ "$(wc -l <text)" -le 24 ]
    [ "$(wc -L <text)" -le 120 ]
    for wanted in 'FAIL identical src absent' 'SIGSEGV in crash' 'inner < middle' 'status 2: ls nothing' 'src.xz: created' "127.0.0.1:$PORT"; do
        contains "$(cat text)" "$wanted"
    done
}

@test "Markdown keeps recorded text in code blocks" {
    needs_root
    use_fixture record_failing_run
    ks-report --format markdown r.ksb >report.md
    contains "$(cat report.md)" '<script>'
    same "$(grep -vE '^(    |$|##)' report.md)" ''
}

@test "no recorded control sequence reaches the text or the Markdown" {
    needs_root
    use_fixture record_failing_run
    ks-report r.ksb >text
    ks-report --format markdown r.ksb >report.md
    lacks "$(cat text report.md)" $'\e'
}

@test "the HTML page renders in Chromium, with working links and no injected element" {
    needs_root
    use_fixture record_failing_run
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

@test "ks-report plots a host with its signals" {
    overloaded '<b>hog' | ks-signal -o host.ksb
    contains "$(ks-report host.ksb)" 'cpu_saturation by <b>hog'
    page=$(ks-report --format html host.ksb)
    same "$(grep -o '<rect' <<<"$page" | wc -l) $(grep -o '<polygon' <<<"$page" | wc -l)" '8 8'
    lacks "$page" '<b>hog'
}
