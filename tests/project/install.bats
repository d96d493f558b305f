#!/usr/bin/env bats
# Installing, and the completions.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

install_here() {
    make -s -C "$ROOT" "${1:-install}" BUILD="$BUILD" DESTDIR="$WORK/a root" PREFIX=/usr
}

@test "make install puts the tools and the manual in place, and make uninstall removes them all" {
    install_here
    'a root/usr/bin/ks-cat' --version
    [ -s 'a root/usr/share/man/man5/ks-events.5' ]
    install_here uninstall
    same "$(find 'a root' ! -type d)" ''
}

@test "make readers needs neither clang, libbpf nor libpcap" {
    make -n -B -C "$ROOT" readers BUILD="$BUILD" >plan
    contains "$(cat plan)" bin/ks-verify
    run -1 grep -E 'clang|bpftool|-lbpf|-lpcap' plan
    grep -oE "$BUILD/[a-z_/-]+\.o" plan | sort -u | sed 's/o$/d/' | xargs cat >headers
    contains "$(cat headers)" /usr/include/zstd.h
    run -1 grep -E '/usr/include/(bpf/|pcap)' headers
}

# expect_completion SHELL 'TYPED' 'RESULT': types a line and a tab at a real shell, and has the shell print the line.
expect_completion() {
    same "$(python3 "$SUPPORT/press_tab.py" "$1" "$WORK/a root/usr/share" "$2")" "$3"
}

@test "bash and zsh complete options, their choices, files and the command" {
    install_here
    touch backup.claims
    mkdir directory
    for shell in bash zsh; do
        expect_completion $shell 'ks-run --enf' 'ks-run --enforce'
        expect_completion $shell 'ks-report --format mark' 'ks-report --format markdown'
        expect_completion $shell 'ks-run --format ju' 'ks-run --format junit'
        expect_completion $shell 'ks-agent --approve nev' 'ks-agent --approve never'
        expect_completion $shell 'ks-verify --claims back' 'ks-verify --claims backup.claims'
        expect_completion $shell 'ks-cat back' 'ks-cat backup.claims'
        expect_completion $shell 'ks-run -o x -- sha256su' 'ks-run -o x -- sha256sum'
    done
}

@test "tools that only read link neither libbpf nor libpcap" {
    for tool in cat bundle hash verify prompt diff redact report; do
        lacks "$(ldd "$BUILD/bin/ks-$tool")" libbpf
        lacks "$(ldd "$BUILD/bin/ks-$tool")" libpcap
    done
}
