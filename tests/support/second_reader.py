"""A reader and writer of streams, written from formats/ks-format.5 and formats/events.schema alone.

second_reader.py SCHEMA read FILE    prints JSON Lines
second_reader.py SCHEMA every        writes a stream with one event of each type, every field set
second_reader.py SCHEMA future       writes a stream with a type and fields that no release knows
"""
import base64
import datetime
import errno
import json
import signal
import struct
import sys
import zlib

MAGIC = b"\x89KSE"
UNSIGNED, SIGNED, STRING, BYTES = range(4)
WIRE = {**dict.fromkeys(["bool", "uint", "octal", "errno", "signal", "address"], UNSIGNED),
        **dict.fromkeys(["int", "date", "moment", "duration"], SIGNED),
        **dict.fromkeys(["string", "prose"], STRING),
        **dict.fromkeys(["text", "digest", "binary", "list"], BYTES)}


def load_schema(path):
    types, by_name = {}, {}
    for words in map(str.split, open(path)):
        if words[:1] == ["event"]:
            current = types[int(words[1])] = by_name[words[2]] = {"name": words[2], "fields": {}}
        elif words[:1] == ["like"]:
            current["like"] = words[1]
        elif words and words[0].isdigit():
            kind, _, unless = words[2].partition("!")
            current["fields"][int(words[0])] = (words[1], kind.rstrip("?"), kind.endswith("?"), unless.split(","))
    for entry in types.values():
        entry["fields"] = by_name[entry.get("like", entry["name"])]["fields"]
    return types


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        shift += 7
        at += 1
        if data[at - 1] < 128:
            return value, at


def signed(value):
    return (value >> 1) ^ -(value & 1)


def date(ns):
    moment = datetime.datetime.fromtimestamp(ns // 10**9, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S") + ".%09dZ" % (ns % 10**9)


def shown(kind, value, time):
    if WIRE[kind] < STRING:
        number = signed(value) if WIRE[kind] == SIGNED else value
        return {"bool": lambda: bool(number), "octal": lambda: "%04o" % number, "address": lambda: hex(number),
                "errno": lambda: errno.errorcode[number].replace("ENOTSUP", "EOPNOTSUPP"),
                "signal": lambda: signal.Signals(number).name,
                "date": lambda: date(number), "moment": lambda: date(time + number)}.get(kind, lambda: number)()
    if kind in ("digest", "binary"):
        return value.hex() if kind == "digest" else base64.b64encode(value).decode()
    text = value.decode(errors="replace")
    return text.split("\0")[:-1] if kind == "list" else text


def chunks(data):
    at = previous = expected = 0
    while at < len(data):
        magic, version, flags, check, size, sequence, chained, checksum = struct.unpack_from("<4sBBHIIII", data, at)
        payload = data[at + 24:at + 24 + size]
        if flags & 1:
            previous = expected = 0
        assert (magic, version, sequence, chained) == (MAGIC, 1, expected, previous)
        assert check == zlib.crc32(data[at + 8:at + 20]) & 0xffff
        assert checksum == zlib.crc32(data[at:at + 20] + payload)
        previous, expected, at = checksum, sequence + 1, at + 24 + size
        yield payload
    assert flags & 2, "the stream is cut"


def records(data):
    for payload in chunks(data):
        strings, time, at = [], 0, 0
        while at < len(payload):
            size, at = varint(payload, at)
            record, at = payload[at:at + size], at + size
            number, inside = varint(record, 0)
            if number == 0:
                strings.append(record[inside:-1])
                continue
            delta, inside = varint(record, inside)
            time += signed(delta)
            fields = {}
            while inside < len(record):
                key, inside = varint(record, inside)
                value, inside = varint(record, inside)
                if key & 3 == STRING:
                    value = strings[value]
                elif key & 3 == BYTES:
                    value, inside = record[inside:inside + value], inside + value
                fields[key >> 2] = value
            yield number, time, fields


def to_json(types, number, time, fields):
    if number not in types:
        return {"unknown": number, "fields": {tag: repr(value) for tag, value in fields.items()}}
    known = types[number]["fields"]
    event = {"type": types[number]["name"], "time": date(time)}
    event.update({name: fields[tag] for tag, name in ((1, "pid"), (2, "tid")) if tag in fields})
    present = {known[tag][0] for tag in fields if tag in known}
    for tag, (name, kind, optional, unless) in known.items():
        if (tag in fields or not optional) and not present & set(unless):
            event[name] = shown(kind, fields.get(tag, 0 if WIRE[kind] < STRING else b""), time)
    event.update({"tag%d" % tag: repr(value) for tag, value in fields.items() if tag >= 8 and tag not in known})
    return event


def put_varint(value):
    return bytes([value & 127 | 128]) + put_varint(value >> 7) if value > 127 else bytes([value])


def write(events):
    """Each event is (type, {tag: (wire, value)}); they are a microsecond apart."""
    payload, strings = b"", 0
    for index, (number, fields) in enumerate(events):
        record = put_varint(number) + put_varint(2 * (1000 if index else 1_700_000_000 * 10**9))
        for tag, (wire, value) in fields.items():
            if wire == STRING:
                payload += put_varint(len(value) + 2) + b"\0" + value + b"\0"
                value, strings = strings, strings + 1
            record += put_varint(tag << 2 | wire) + (put_varint(len(value)) + value if wire == BYTES else put_varint(value))
        payload += put_varint(len(record)) + record
    counts = struct.pack("<III", len(payload), 0, 0)
    header = MAGIC + struct.pack("<BBH", 1, 3, zlib.crc32(counts) & 0xffff) + counts
    sys.stdout.buffer.write(header + struct.pack("<I", zlib.crc32(header + payload)) + payload)


def sample_value(tag, name, kind):
    if WIRE[kind] < STRING:
        return WIRE[kind], 1 if kind == "bool" else tag + 1
    return WIRE[kind], (name + " \u00e9\"").encode() + (b"\0two\0" if kind == "list" else b"")


def main():
    types = load_schema(sys.argv[1])
    if sys.argv[2] == "read":
        for record in records(open(sys.argv[3], "rb").read()):
            print(json.dumps(to_json(types, *record)))
    elif sys.argv[2] == "every":
        write([(number, {1: (UNSIGNED, 7), 2: (UNSIGNED, 8),
                         **{tag: sample_value(tag, *field[:2]) for tag, field in entry["fields"].items()}})
               for number, entry in types.items()])
    else:
        new = {900: (UNSIGNED, 5), 901: (SIGNED, 9), 902: (STRING, b"later"), 903: (BYTES, b"\1\2")}
        write([(5000, new), (31, {8: (STRING, b"/x"), **new})])


if __name__ == "__main__":
    main()
