#!/bin/bash
# boot.sh COMMAND [ARG]...: runs a command as root on Debian's own kernel, under QEMU, and exits with its status.
# The guest has this host's files read-only, a disk of its own in $TMPDIR, a second one for swap, and no network.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
cache=${BUILD:-$here/../../build}/vm
PATH=$PATH:/usr/sbin:/sbin
modules=(virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay veth unix_diag tcp_diag udp_diag nf_tables nft_numgen loop xfs)

fetch_kernel() {
    local package
    apt-cache show linux-image-amd64 >/dev/null 2>&1 || apt-get update -qq
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2; exit }')
    [ -n "$package" ] || { echo "The guest's kernel comes from Debian's linux-image-amd64, which apt does not offer here." >&2 && exit 2; }
    echo "Downloading $package, without installing it" >&2
    rm -rf "$cache" && mkdir -p "$cache/root/modules"
    (cd "$cache" && apt-get download -qq -o APT::Sandbox::User=root "$package" && dpkg-deb -x ./*.deb unpacked)
    [ -d "$cache/unpacked/lib" ] || ln -s usr/lib "$cache/unpacked/lib"
    depmod -b "$cache/unpacked" "${package#linux-image-}"
    modprobe -d "$cache/unpacked" -S "${package#linux-image-}" --show-depends -a "${modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
        cp "$module" "$cache/root/modules/"
        basename "$module"
    done >"$cache/root/modules/order"
    mv "$cache"/unpacked/boot/vmlinuz-* "$cache/kernel"
    rm -rf "$cache/unpacked" "$cache"/*.deb
}

if [ ! -f "$cache/kernel" ] || [ "$0" -nt "$cache/root/modules/order" ]; then
    fetch_kernel
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$cache/root" "$work/root"
cp "$(command -v busybox)" "$work/root/busybox"
cp "$here/init.sh" "$work/root/init"
printf 'cd %q && exec %s\n' "$PWD" "${*@Q}" >"$work/root/command"
(cd "$work/root" && find . | cpio -o -H newc --quiet) >"$work/initramfs"
truncate -s 4G "$work/disk"
truncate -s 1G "$work/swap"
mkfs.ext4 -q "$work/disk"

# With a thread for each CPU, QEMU can keep a translation of the breakpoint by which Linux patches in a tracepoint,
# and the guest then traps on it for ever.
qemu-system-x86_64 -accel tcg,thread=single -cpu max -smp 2 -m "${GUEST_MEMORY:-2G}" -nic none -display none -no-reboot -monitor none \
    -serial "file:$work/console" -serial stdio -serial "file:$work/status" \
    -kernel "$cache/kernel" -initrd "$work/initramfs" -append 'console=ttyS0 panic=-1 softlockup_panic=1 watchdog_thresh=60 quiet mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -drive "file=$work/swap,format=raw,if=virtio,cache=unsafe" </dev/null
status=$(tr -dc 0-9 <"$work/status")
[ -n "$status" ] || tail -n 40 "$work/console" >&2
exit "${status:-2}"
