#!/bin/bash
# boot.sh COMMAND [ARG]...: runs a command as root on Debian's own kernel, under QEMU, and exits with its status.
# The guest has this host's files read-only, a disk of its own in $TMPDIR, a second one for swap, and no network.
# GUEST_KERNEL is 6.12 (the default) or 6.1. Kernels are kept in ~/.cache/kernelsight/vm; remove it to get newer ones.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
PATH=$PATH:/usr/sbin:/sbin
version=${GUEST_KERNEL:-6.12}
modules=(virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 xfs btrfs overlay loop
    veth unix_diag tcp_diag udp_diag nf_tables nft_numgen)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kernelsight/vm/$version-$(cksum <<<"${modules[*]}" | cut -d ' ' -f 1)

# Prints the name of Debian's newest package of a kernel of that version.
kernel_package() {
    apt-cache search --names-only "^linux-image-${version//./\\.}\.[0-9]+([-+](deb)?[0-9]+)*-amd64$" | cut -d ' ' -f 1 | sort -V | tail -n 1
}

# Fills $cache with the kernel, and with the modules that init.sh loads, in the order of their dependencies.
fetch_kernel() {
    local package release module name unpacked=$work/unpacked

    [ -n "$(kernel_package)" ] || apt-get update -qq
    package=$(kernel_package)
    if [ -z "$package" ]; then
        echo "The guest needs Debian's package of Linux $version, which apt does not offer here." >&2
        exit 2
    fi
    release=${package#linux-image-}

    echo "Downloading $package into $cache, without installing it" >&2
    (cd "$work" && apt-get download -qq -o APT::Sandbox::User=root "$package" && dpkg-deb -x ./*.deb "$unpacked")
    [ -d "$unpacked/lib" ] || ln -s usr/lib "$unpacked/lib"
    depmod -b "$unpacked" "$release"

    rm -rf "$cache"
    mkdir -p "$cache/root/modules"
    modprobe -d "$unpacked" -S "$release" --show-depends -a "${modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
        name=$(basename "$module" .xz)
        xz -dcf "$module" >"$cache/root/modules/$name"
        echo "$name"
    done >"$cache/root/modules/order"

    # The kernel comes last, by a rename, because its presence says that the cache is complete.
    cp "$unpacked"/boot/vmlinuz-* "$cache/kernel.part"
    mv "$cache/kernel.part" "$cache/kernel"
    rm -rf "$unpacked" "$work"/*.deb
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$(dirname "$cache")"
{
    flock 9
    [ -f "$cache/kernel" ] || fetch_kernel
} 9>"$cache.lock"

cp -r "$cache/root" "$work/root"
cp "$(command -v busybox)" "$work/root/busybox"
cp "$here/init.sh" "$work/root/init"
printf 'cd %q && exec %s\n' "$PWD" "${*@Q}" >"$work/root/command"
(cd "$work/root" && find . | cpio -o -H newc --quiet) >"$work/initramfs"
truncate -s 4G "$work/disk"
truncate -s 1G "$work/swap"
mkfs.ext4 -q "$work/disk"

# With a thread for each CPU, QEMU can keep a translation of the breakpoint by which Linux patches in a tracepoint,
# and the guest then traps on it for ever. Two choices are for speed: a processor without AVX, SMAP and five-level paging
# is cheaper to emulate, and with norandmaps the translations of a library serve every process.
qemu-system-x86_64 -accel tcg,thread=single -cpu Westmere -smp 2 -m "${GUEST_MEMORY:-2G}" -nic none -display none -no-reboot -monitor none \
    -serial "file:$work/console" -serial stdio -serial "file:$work/status" \
    -kernel "$cache/kernel" -initrd "$work/initramfs" -append 'console=ttyS0 panic=-1 softlockup_panic=1 watchdog_thresh=60 quiet mitigations=off norandmaps' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -drive "file=$work/swap,format=raw,if=virtio,cache=unsafe" </dev/null
status=$(tr -dc 0-9 <"$work/status")
[ -n "$status" ] || tail -n 40 "$work/console" >&2
exit "${status:-2}"
