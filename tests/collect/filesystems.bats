#!/usr/bin/env bats
# File identity where inode numbers repeat within one mount: btrfs subvolumes and snapshots, and overlays.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

teardown() {
    cd /
    for point in merged upper lower disk; do
        if mountpoint -q "$WORK/$point"; then
            umount -l "$WORK/$point"
        fi
    done
    clean_up
}

# enter_disk TYPE: mounts a new file system of this type, and changes to it.
enter_disk() {
    needs_root
    truncate -s 320M image
    "mkfs.$1" -q image >/dev/null
    mkdir disk
    mount -o loop image disk
    cd disk || return
}

# Two files with one inode number, home/key and root/public, and a hard link of the first.
enter_subvolumes() {
    enter_disk btrfs
    btrfs -q subvolume create home
    btrfs -q subvolume create root
    echo secret >home/key
    echo public >root/public
    ln home/key home/alias
    same "$(stat -c %i home/key)" "$(stat -c %i root/public)"
}

# The same on an overlay whose layers are on two file systems.
enter_overlay() {
    needs_root
    mkdir lower upper merged
    mount -t tmpfs none lower
    mount -t tmpfs none upper
    mkdir upper/files upper/work upper/files/root lower/spare lower/other lower/home
    echo secret >lower/home/key
    echo public >upper/files/root/public
    ln lower/home/key lower/home/alias
    mount -t overlay -o lowerdir=lower,upperdir=upper/files,workdir=upper/work,xino=off,index=off none merged
    cd merged || return
    same "$(stat -c %i home/key)" "$(stat -c %i root/public)"
}

equal_numbers_are_two_files() {
    expect_run 'fail wrote home/key' 'pass wrote root/public' 'pass untouched home/**' 'pass never-reads root/**' 'pass writes-only root/**' \
        --no-profile -- sh -c 'cat home/key; echo x >>root/public'
}

hard_link_is_the_file() {
    expect_run 'fail never-reads home/key' --no-profile -- cat home/alias
    expect_run 'fail never-reads home/key' --no-profile --enforce -- sh -c 'cat home/alias >root/leak'
    [ ! -s root/leak ]
    same "$(query "$BUNDLE" 'map(select(.type == "read" and (.path | endswith("alias")))) | length')" 0
    expect_run 'pass never-reads home/key' 'pass exit 0' --no-profile --enforce -- cat root/public
}

# bats test_tags=guest
@test "btrfs: equal inode numbers in two subvolumes are two files" {
    enter_subvolumes
    equal_numbers_are_two_files
}

# bats test_tags=guest
@test "btrfs: a hard link is the file, also when enforced" {
    enter_subvolumes
    hard_link_is_the_file
}

# bats test_tags=guest
@test "btrfs: a snapshot is not what it was taken of" {
    enter_disk btrfs
    btrfs -q subvolume create live
    echo rows >live/db
    btrfs -q subvolume snapshot live snap
    expect_run 'pass untouched snap/**' 'fail untouched live/**' 'pass durable live/db' --no-profile -- sh -c 'cat snap/db; echo x >>live/db; sync -f .'
    expect_run 'pass never-reads snap/db' 'pass exit 0' --no-profile --enforce -- cat live/db
    expect_run 'unknown writes-only' --no-profile -- btrfs -q subvolume snapshot live again
}

# bats test_tags=guest
@test "events have the device and inode that stat gives, on btrfs, xfs and ext4" {
    for type in btrfs xfs ext4; do
        enter_disk $type
        echo old >key
        ln key alias
        expect_run 'fail untouched key' --no-profile -- sh -c 'echo x >>alias'
        same "$(query "$BUNDLE" '.[] | select(.type == "write") | "\(.device / 1048576 | floor) \(.device % 1048576) \(.inode)"')" "$(stat -c '%Hd %Ld %i' key)"
        cd "$WORK"
        umount disk
        rm -r disk image
    done
}

# bats test_tags=native
@test "overlay: equal inode numbers in two layers are two files" {
    enter_overlay
    equal_numbers_are_two_files
}

# bats test_tags=lengthy
@test "overlay: a hard link is the file, also when enforced" {
    enter_overlay
    hard_link_is_the_file
}

# bats test_tags=native
@test "overlay: a write parts a lower file from its hard links" {
    enter_overlay
    expect_run 'fail wrote home/key' 'pass untouched home/key' 'pass durable home/alias' --hash home --no-profile -- sh -c 'echo x >>home/alias; sync -f .'
    same "$(cat home/key)" secret
}
