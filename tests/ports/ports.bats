#!/usr/bin/env bats
# The committed tree on a machine that has nothing: a root made by debootstrap, of this host's release and mirror.
# The tests build on each other's packages, in this order.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

FRESH=$BATS_FILE_TMPDIR/root

setup_file() {
    needs_root
    read -r mirror release < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | grep -vE ' .*-' | head -n 1)
    debootstrap --variant=minbase "$release" "$FRESH" "$mirror" >/dev/null
    git clone -q "file://$ROOT" "$FRESH/src"
    # How this host reaches packages is no part of what is tried.
    for file in /etc/hosts /etc/pip.conf /etc/apt/apt.conf.d/[89]* /usr/local/share/ca-certificates; do
        [ ! -e "$file" ] || cp -rL --parents "$file" "$FRESH"
    done
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' | grep " $release" | sort -u >"$FRESH/etc/apt/sources.list"
    printf '#!/bin/sh\nexit 101\n' >"$FRESH/usr/sbin/policy-rc.d" # no service is started
    chmod +x "$FRESH/usr/sbin/policy-rc.d"
}

# Not chroot, in which the kernel refuses user namespaces.
in_fresh_root() {
    unshare -m sh -ec 'mount --bind "$0" "$0" && cd "$0" && mount -t proc none proc && mount --rbind /sys sys && mount --rbind /dev dev
        pivot_root . mnt && umount -l /mnt && cd /src
        exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive bash -eo pipefail -c "$1"' "$FRESH" "$1" 3>&-
}

INSTALL='apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0'

@test "the package passes lintian, is hardened, and runs with only what it depends on" {
    package=$(make -s -C "$ROOT" deb BUILD="$BUILD" | tail -n 1)
    lintian --fail-on error,warning,info --display-info "$package"
    cp "$package" "$FRESH/kernelsight.deb"
    in_fresh_root "apt-get update -qq && $INSTALL /kernelsight.deb"
    for mark in BIND_NOW PIE __stack_chk_fail printf_chk; do
        contains "$(readelf -dW --dyn-syms "$FRESH/usr/bin/ks-run")" $mark
    done
    run -1 in_fresh_root 'cd /tmp && seq 9999 >a && ks-run -o run.ksb --claim "identical a b" -- sh -c "head -c 99 a >b"'
    contains "$output" 'b has 99 bytes'
    in_fresh_root 'dpkg --purge kernelsight'
}

@test "the README's commands need only make" {
    in_fresh_root "$INSTALL make && make demo"
    in_fresh_root 'make install && cd /tmp && seq 9999 >a && PATH=/usr/local/bin:$PATH && ks-run --claim "identical a b" -- cp a b && make -C /src uninstall'
    in_fresh_root "make test SUITES='${FRESH_SUITES:-}'"
}

@test "the newest clang builds it without a warning, and its BPF loads" {
    in_fresh_root "clang=\$(apt-cache pkgnames clang- | grep -xE 'clang-[0-9]+' | sort -V | tail -n 1) && $INSTALL \$clang
        make -s -j\$(nproc) BUILD=/tmp/clang CC=\$clang CLANG=\$clang CFLAGS='-O2 -g -Werror' all test-programs
        BUILD=/tmp/clang tests/run-suites unit released record select coverage network profile memory status"
}

@test "it builds for arm64, where a bundle reads the same" {
    in_fresh_root "dpkg --add-architecture arm64 && apt-get update -qq
        $INSTALL gcc-aarch64-linux-gnu qemu-user \$(grep -oE '\b(lib[a-z0-9-]+|zlib1g)-dev' .debian/control | sed 's/\$/:arm64/')
        make -s -j\$(nproc) BUILD=/tmp/arm CC=aarch64-linux-gnu-gcc CFLAGS='-O2 -g -Werror' all /tmp/arm/tests/unit/{base,stream,network,content}"
    in_fresh_root 'for name in base stream network content; do qemu-aarch64 /tmp/arm/tests/unit/$name; done
        build/bin/ks-run -o /tmp/new.ksb --claim "compressed README.md /tmp/r.gz" --claim no-leak -- sh -c "gzip <README.md >/tmp/r.gz"
        for bundle in tests/fixtures/*/*.ksb /tmp/new.ksb; do
            for tool in "ks-cat --format json" ks-cat ks-verify ks-prompt "ks-report --format html" "ks-signal --format json"; do
                cmp <(build/bin/$tool $bundle 2>&1) <(qemu-aarch64 /tmp/arm/bin/$tool $bundle 2>&1)
            done
        done'
}
