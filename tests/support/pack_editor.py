"""A reader and editor of packs, written from formats/ks-format.5 and formats/events.schema alone.

pack_editor.py BUNDLE CODE [OUTPUT]

It runs the Python statements CODE with the bundle as `pack`, and with that object's attributes as plain names. It then
writes the bundle to OUTPUT with the right checksums and the right digests in its manifest, whatever is in the pack.
An event is a dict of its fields by name, with "type", "time" and "pid". Strings are str, and a list is one of str.
"""
import hashlib
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import zlib

import second_reader as streams

TYPES = streams.load_schema(os.path.join(os.path.dirname(__file__), "../../formats/events.schema"))
NUMBERS = {entry["name"]: number for number, entry in TYPES.items()}
INDEX, CONTENTS = "pack/index.kse", "pack/contents"
FRAME_SIZE = 4 << 20
EVENTS_IN_A_CHUNK = 500
FIRST_CHUNK, LAST_CHUNK = 1, 2


def through(command, data):
    return subprocess.run(command.split(), input=data, stdout=subprocess.PIPE, check=True).stdout


def compress(data):
    return through("zstd -q1", data)


def decompress(data):
    return through("zstd -qd", data) if data else b""


def fields_of(number):
    return {1: ("pid", "uint"), **{tag: field[:2] for tag, field in TYPES[number]["fields"].items()}}


def decode_event(number, time, stored):
    event = {"type": TYPES[number]["name"], "time": time}
    for tag, (name, kind) in fields_of(number).items():
        if tag not in stored:
            continue
        value = stored[tag]
        if streams.WIRE[kind] == streams.SIGNED:
            value = streams.signed(value) + (time if kind == "moment" else 0)
        elif streams.WIRE[kind] == streams.STRING:
            value = os.fsdecode(value)
        elif kind == "list":
            value = os.fsdecode(value).split("\0")[:-1]
        event[name] = value
    return event


def put_signed(value):
    return streams.put_varint((value << 1) ^ (value >> 63))


def put_sized(data):
    return streams.put_varint(len(data)) + data


def encode_payload(events):
    records, strings, previous = [], {}, 0
    for event in events:
        number, time = NUMBERS[event["type"]], event.get("time", 0)
        record = streams.put_varint(number) + put_signed(time - previous)
        previous = time
        for tag, (name, kind) in fields_of(number).items():
            value, wire = event.get(name), streams.WIRE[kind]
            if not value:
                continue
            record += streams.put_varint(tag << 2 | wire)
            if wire == streams.UNSIGNED:
                record += streams.put_varint(value)
            elif wire == streams.SIGNED:
                record += put_signed(value - (time if kind == "moment" else 0))
            elif wire == streams.BYTES:
                record += put_sized(os.fsencode("\0".join(value) + "\0") if kind == "list" else value)
            else:
                if value not in strings:
                    strings[value] = len(strings)
                    records.append(put_sized(b"\0" + os.fsencode(value) + b"\0"))
                record += streams.put_varint(strings[value])
        records.append(put_sized(record))
    return b"".join(records)


def encode_chunks(payloads):
    chunks, checksum = [], 0
    for sequence, payload in enumerate(payloads):
        flags = (FIRST_CHUNK if sequence == 0 else 0) | (LAST_CHUNK if sequence == len(payloads) - 1 else 0)
        counts = struct.pack("<III", len(payload), sequence, checksum)
        header = streams.MAGIC + struct.pack("<BBH", 1, flags, zlib.crc32(counts) & 0xffff) + counts
        checksum = zlib.crc32(header + payload)
        chunks.append(header + struct.pack("<I", checksum) + payload)
    return b"".join(chunks)


def encode_stream(events):
    return encode_chunks([encode_payload(events[at:at + EVENTS_IN_A_CHUNK]) for at in range(0, len(events), EVENTS_IN_A_CHUNK)])


class Pack:
    def __init__(self, path):
        with open(path, "rb") as file, tarfile.open(fileobj=io.BytesIO(decompress(file.read()))) as tar:
            self.members = {member.name: tar.extractfile(member).read() for member in tar}
        self.manifest = json.loads(self.members.pop("manifest.json"))
        self.events = [decode_event(*record) for record in streams.records(self.members[INDEX])]
        (self.start,), (self.process,) = self.of("pack"), self.of("pack_process")
        self.stored_index = self.members[INDEX]
        self.claimed = {}  # what the manifest is to say of a member in the place of the truth

    def of(self, name):
        return [event for event in self.events if event["type"] == name]

    def find(self, path):
        """A relative path starts at the command's directory."""
        return next(file for file in self.of("pack_file") if file["path"] == os.path.join(self.start["directory"], path))

    def blobs(self):
        """The contents, by digest."""
        whole, blobs = io.BytesIO(decompress(self.members[CONTENTS])), {}
        for blob in self.of("pack_blob"):
            blobs[blob["sha256"]] = whole.read(blob.get("size", 0))
        return blobs

    def store(self, whole, frame_size=FRAME_SIZE):
        self.members[CONTENTS] = b"".join(compress(whole[at:at + frame_size]) for at in range(0, len(whole), frame_size))

    def add(self, path, kind="file", **fields):
        self.events.append({"type": "pack_file", "path": path, "kind": kind, "mode": 0o755, "access": 7, **fields})

    def remove(self, path):
        """Removes a path from before the run, with all that is below it."""
        self.events[:] = [event for event in self.events
                          if event["type"] != "pack_file" or not (event["path"] + "/").startswith(path + "/")]

    def declare(self, size):
        """Adds a blob to the index alone, and returns the fields of a file that has it."""
        blob = {"sha256": hashlib.sha256(b"%d" % len(self.events)).digest(), "size": size}
        self.events.append({"type": "pack_blob", **blob})
        return blob

    def flood(self, payloads):
        """Ends the index with these chunks. To copy their bytes is far quicker than to encode millions of events."""
        self.members[INDEX] = encode_stream(self.events) + encode_chunks(payloads)

    def flood_threads(self, end):
        """Adds threads to past the number `end`. Each number is padded to a varint of three bytes."""
        marker = (1 << 21) - 1
        record = encode_payload([{"type": "pack_thread", "number": marker, "parent": 1, "seed": bytes(16)}])
        head, tail = record.split(streams.put_varint(marker))
        starts = [head + bytes([n & 127 | 128, n >> 7 | 128]) for n in range(1 << 14)] + [b""]
        first = len(self.of("pack_thread")) + 1
        self.flood([(bytes([high]) + tail).join(starts[0 if high else first:]) for high in range((end >> 14) + 1)])

    @staticmethod
    def key(data):
        return zlib.crc32(data)

    @staticmethod
    def random(thread, size, count):
        key = hashlib.sha256(thread["seed"] + struct.pack("<QQ", size, count)).hexdigest()
        return through(f"openssl enc -aes-256-ctr -K {key} -iv {'0' * 32}", bytes(size))

    def write(self, path):
        if self.members.get(INDEX) is self.stored_index:
            self.members[INDEX] = encode_stream(self.events)
        roles = {member["name"]: member["role"] for member in self.manifest["members"]}
        self.manifest["members"] = [
            {"name": name, "role": roles.get(name, "attachment"), "size": len(data),
             "sha256": hashlib.sha256(data).hexdigest(), **self.claimed.get(name, {})}
            for name, data in self.members.items()]

        # A member that claims to be larger than it is ends the archive, which saves making gigabytes.
        archive = []
        for name, data in {"manifest.json": json.dumps(self.manifest).encode(), **self.members}.items():
            header = tarfile.TarInfo(name)
            header.size = self.claimed.get(name, {}).get("size", len(data))
            archive += [header.tobuf(tarfile.GNU_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)]
        with open(path, "wb") as file:
            file.write(compress(b"".join(archive) + bytes(2 * tarfile.BLOCKSIZE)))


def main():
    pack = Pack(sys.argv[1])
    exec(sys.argv[2], {**globals(), "pack": pack, **{name: getattr(pack, name) for name in dir(pack) if name[0] != "_"}})
    if len(sys.argv) > 3:
        pack.write(sys.argv[3])


if __name__ == "__main__":
    main()
