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
        cp /bin/true '<b id=bad>'; ./'<b id=bad>' '</div><script>alert(1)</script>' \"\$(printf 'x\nprocess\t0\t1')\"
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
    python3 "$SUPPORT/page_checks.py" hostile report.html 3>&-
}

@test "the HTML page can be searched and zoomed, with the mouse and with keys" {
    needs_root
    ks-run -o r.ksb -F 999 -- sh -c "mkdir -p out/deep few; for i in \$(seq 40); do : >out/deep/part\$i.o; done; : >few/notes
        sleep 0.5; $WORKLOADS/spin 200; ls /no/such" >/dev/null 2>&1 || true
    ks-report -o report.html r.ksb
    python3 "$SUPPORT/page_checks.py" interactive report.html 3>&-
}

@test "the HTML page lists a few edited sources beside more built files than it has room for" {
    needs_root
    mkdir -p src node_modules/a
    ks-run -o r.ksb -- sh -c 'seq 6000 | sed s,^,node_modules/a/, | xargs touch; : >src/zz.c'
    ks-report -o report.html r.ksb
    contains "$(cat report.html)" '<code>node_modules/a/</code> <span class="soft">6,000 files'
    contains "$(cat report.html)" '5,500 more, not listed'
    contains "$(sed '/class="fold"/q' report.html)" 'src/zz.c'
}

@test "ks-report plots a host with its signals" {
    overloaded '<b>hog' | ks-signal -o host.ksb
    contains "$(ks-report host.ksb)" 'cpu_saturation by <b>hog'
    page=$(ks-report --format html host.ksb)
    same "$(grep -o '<rect' <<<"$page" | wc -l) $(grep -o '<polygon' <<<"$page" | wc -l)" '8 8'
    lacks "$page" '<b>hog'
}
