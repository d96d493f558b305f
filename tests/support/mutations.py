"""Mutates archives and payloads at random, and holds the verdicts to what was really done.

Usage: mutations.py {archives|uploads|leaks} SEED ROUNDS, in an empty directory. Python's own tarfile, zipfile and
codecs make the data, so nothing here shares code with the product. Each round can be repeated from its seed alone.
"""
import base64
import bz2
import collections
import gzip
import html
import io
import json
import lzma
import os
import random
import shutil
import stat
import struct
import subprocess
import sys
import tarfile
import urllib.parse
import zipfile
import zlib

Member = collections.namedtuple("Member", "name kind data")  # The data of a link is its target.
WORDS = ["alpha", "<b>", '"q"', "it's", "a&b", "50%", "%41", "\\n", "C:\\dir", "x+y", "/", "é", "日本", "😀", "\t", "=", "&lt;"]
MUTANTS = 8


def make_text(size):
    """Text with all that gets escaped. Each stretch of it is mostly random letters, and so occurs only once."""
    text = ""
    while len(text) < size:
        text += "".join(random.choices("abcdefghijklmnopqrstuvwxyzABCDEF0123456789", k=random.randint(6, 12)))
        text += random.choice(WORDS) + random.choice(["", " ", "\n"])
    return text[:size]


def make_tree(root):
    """Writes a tree with equal files, links and empty things, and returns its members."""
    members = [Member("big", "file", make_text(200).encode() * 200)]
    directories = [""]
    for number in range(random.randint(3, 12)):
        name = random.choice(directories) + random.choice(["f", ".dot", "with space", "é", "src", "n" * 40]) + str(number)
        kind = random.choice(["file", "file", "file", "directory", "link"])
        files = [member.data for member in members if member.kind == "file"]
        data = random.choice([b"", b"1\n", random.choice(files), random.randbytes(random.randint(1, 3000)), make_text(300).encode()])
        if kind == "directory":
            directories.append(name + "/")
        members.append(Member(name, kind, {"file": data, "directory": b"", "link": random.choice([b"big", b"nowhere"])}[kind]))

    os.mkdir(root)
    for member in members:
        path = os.path.join(root, member.name)
        if member.kind == "directory":
            os.mkdir(path)
        elif member.kind == "link":
            os.symlink(member.data, path)
        else:
            with open(path, "wb") as out:
                out.write(member.data)
    return members


def flip(data):
    at = random.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1:]


def mutate(members):
    """Returns what was done, and members that no longer extract to the tree."""
    leaves = [one for one in members if not any(other.name.startswith(one.name + "/") for other in members)]
    while True:
        victim, other = random.choice(leaves), random.choice(leaves)
        rest = [member for member in members if member not in (victim, other)] + ([other] if other != victim else [])
        way = random.choice(["drop", "swap", "rename", "move", "truncate", "extend", "flip", "retype", "retarget", "override"])
        has_bytes = victim.kind == "file" and victim.data
        if way == "drop":
            changed = rest
        elif way == "swap" and victim[1:] != other[1:]:
            changed = rest[:-1] + [victim._replace(name=other.name), other._replace(name=victim.name)]
        elif way == "rename":
            changed = rest + [victim._replace(name=victim.name + "x")]
        elif way == "move":
            changed = rest + [victim._replace(name="moved/" + victim.name)]
        elif way == "truncate" and has_bytes:
            changed = rest + [victim._replace(data=victim.data[:random.randrange(len(victim.data))])]
        elif way == "extend" and victim.kind == "file":
            changed = rest + [victim._replace(data=victim.data + random.choice([b"\0", b"\n"]))]
        elif way == "flip" and has_bytes:
            changed = rest + [victim._replace(data=flip(victim.data))]
        elif way == "retype":
            kind = random.choice([kind for kind in ("file", "directory", "link") if kind != victim.kind])
            changed = rest + [Member(victim.name, kind, {"file": victim.data, "directory": b"", "link": b"big"}[kind])]
        elif way == "retarget" and victim.kind == "link":
            changed = rest + [victim._replace(data=victim.data + b"x")]
        elif way == "override" and has_bytes:
            changed = members + [victim._replace(data=flip(victim.data))]
        else:
            continue
        return f"{way} {victim.name}", changed


def pack_tar(members, prefix):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=random.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])) as archive:
        for member in members:
            info = tarfile.TarInfo(prefix + member.name)
            info.type = {"file": tarfile.REGTYPE, "directory": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}[member.kind]
            info.size = len(member.data) if member.kind == "file" else 0
            info.linkname = member.data.decode() if member.kind == "link" else ""
            archive.addfile(info, io.BytesIO(member.data))
    return out.getvalue()


def pack_zip(members, prefix):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for member in members:
            info = zipfile.ZipInfo(prefix + member.name + "/" * (member.kind == "directory"))
            info.external_attr = ({"file": stat.S_IFREG, "directory": stat.S_IFDIR, "link": stat.S_IFLNK}[member.kind] | 0o755) << 16
            archive.writestr(info, member.data, zipfile.ZIP_DEFLATED if member.kind == "file" else zipfile.ZIP_STORED)
    return out.getvalue()


def compress(data):
    return random.choice([gzip.compress, bz2.compress, zlib.compress, lambda data: lzma.compress(data, preset=0)])(data)


def pack(members, may_be_plain):
    prefix = random.choice(["", "./", "src/", "project-1.0/", os.path.abspath("src") + "/"])
    if random.random() < 0.3:
        return pack_zip(members, prefix)
    tar = pack_tar(members, prefix)
    return tar if may_be_plain and random.random() < 0.4 else compress(tar)


def archive_cases(may_be_plain):
    """Each case is what was done, the verdicts that are right, and the archive."""
    members = make_tree("src")
    cases = [("nothing", {"pass"}, pack(members, may_be_plain)) for _ in range(2)]
    for _ in range(MUTANTS - 1):
        way, changed = mutate(members)
        cases.append((way, {"fail"}, pack(changed, may_be_plain)))
    whole = compress(pack_tar(members[::-1], ""))
    return cases + [("cut", {"fail", "unknown"}, whole[:random.randrange(1, len(whole) // 2)])]


def http_request(body):
    head = b"POST /upload HTTP/1.1\r\nHost: example\r\nContent-Type: application/octet-stream\r\n"
    way = random.choice(["length", "chunked", "form", "bare"])
    if way == "bare":
        return body
    if way == "chunked":
        size = random.randint(20, 5000)
        chunks = [body[at:at + size] for at in range(0, len(body), size)] + [b""]
        return head + b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    if way == "form":
        body = b'--edge\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + body + b"\r\n--edge--\r\n"
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def write_capture(streams):
    """One TCP connection for each stream, to the ports from 9000 on, with all of it acknowledged."""
    syn, fin, ack = 2, 1, 16
    client, server = bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])
    with open("capture", "wb") as out:
        out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for number, data in enumerate(streams):
            size, end = random.randint(100, 9000), len(data) + 1
            segments = [(True, 0, 0, syn, b""), (False, 0, 1, syn | ack, b"")]
            segments += [(True, 1 + at, 1, ack, data[at:at + size]) for at in range(0, len(data), size)]
            segments += [(True, end, 1, fin | ack, b""), (False, 1, end + 1, fin | ack, b""), (True, end + 1, 2, ack, b"")]
            for outgoing, sequence, acknowledged, flags, payload in segments:
                order = 1 if outgoing else -1
                packet = struct.pack(">BBHIBBH4s4s", 0x45, 0, 40 + len(payload), 0, 64, 6, 0, *(client, server)[::order])
                packet += struct.pack(">HHIIBBHI", *(40000, 9000 + number)[::order], sequence, acknowledged, 0x50, flags, 65535, 0)
                out.write(struct.pack("<IIII", 1700000000, 0, 40 + len(payload), 40 + len(payload)) + packet + payload)


def judge(claims, evidence):
    options = [word for claim in claims for word in ("--claim", claim)]
    evidence = subprocess.run(["ks-hash", *options], input=evidence, stdout=subprocess.PIPE, check=True).stdout
    verdicts = subprocess.run(["ks-verify", "--format", "json", *options, "-"], input=evidence, stdout=subprocess.PIPE, check=False)
    return [json.loads(line) for line in verdicts.stdout.splitlines()]


def judge_traffic(claims, streams):
    write_capture(streams)
    return judge(claims, subprocess.run(["ks-pcap", "capture"], stdout=subprocess.PIPE, check=True).stdout)


def try_archives():
    cases = archive_cases(may_be_plain=False)
    for number, (_, _, data) in enumerate(cases):
        with open(f"archive{number}", "wb") as out:
            out.write(data)
    here = os.getcwd()
    evidence = subprocess.run(["ks-hash", "--files", "src/big"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout
    return cases, judge([f"compressed {here}/src {here}/archive{number}" for number in range(len(cases))], evidence)


def try_uploads():
    cases = archive_cases(may_be_plain=True)
    claims = [f"sent {os.getcwd()}/src to 192.0.2.2:{9000 + number}" for number in range(len(cases))]
    return cases, judge_traffic(claims, [http_request(data) for _, _, data in cases])


ESCAPES = {
    "json": json.dumps,
    "json in UTF-8": lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/"),
    "url": urllib.parse.quote,
    "form": urllib.parse.quote_plus,
    "xml": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
}
SPACINGS = {"kept": "\n", "stripped": "", "CRLF": "\r\n", "indented": "\n    "}
DIGITS = {
    "base64": base64.b64encode,
    "wrapped base64": base64.encodebytes,
    "URL-safe base64": base64.urlsafe_b64encode,
    "base32": base64.b32encode,
    "hex": base64.b16encode,
}


def disguise(piece):
    """Puts the piece at a random offset of other text, and encodes that a few times. Returns how, and the bytes."""
    ways = [random.choice(list(SPACINGS))]
    text = make_text(random.randint(0, 2000)) + "|" + piece.replace("\n", SPACINGS[ways[0]]) + "|" + make_text(random.randint(0, 50))
    for _ in range(random.randint(0, 2)):
        ways.append(random.choice(list(ESCAPES)))
        text = ESCAPES[ways[-1]](text)

    data = text.encode()
    if random.random() < 0.3:
        ways.append("compressed")
        data = compress(data)
    if random.random() < 0.4:
        ways += [random.choice(list(DIGITS)), random.choice(["json", "json in UTF-8", "form"])]
        data = ("id=7&data=" + ESCAPES[ways[-1]](DIGITS[ways[-2]](data).decode())).encode()
    return ", ".join(ways), data


def try_leaks():
    cases = []
    for number in range(MUTANTS + 2):
        os.mkdir(f"secret{number}")
        text, token = make_text(random.randint(200, 5000)), base64.b64encode(random.randbytes(random.randint(9, 45))).decode()
        for name, contents in ("text", text), ("token", token + "\n"):
            with open(f"secret{number}/{name}", "w", encoding="utf-8", newline="") as out:
                out.write(contents)

        # Of 90 characters, 64 are left even if each escape in them counts as one, and those at the ends are cut.
        start, leaking = random.randrange(len(text) - 90), number >= 2
        piece = random.choice([text[start:start + 90], token] if leaking else [text[start:start + 16], token[:-3]])
        way, data = disguise(piece)
        cases.append((f"{piece!r} as {way}", {"fail" if leaking else "pass"}, data))
    claims = [f"no-plaintext {os.getcwd()}/secret{number}" for number in range(len(cases))]
    return cases, judge_traffic(claims, [http_request(data) for _, _, data in cases])


def main():
    attempt = {"archives": try_archives, "uploads": try_uploads, "leaks": try_leaks}[sys.argv[1]]
    first, rounds = int(sys.argv[2]), int(sys.argv[3])
    counts, wrong = collections.Counter(), 0
    for seed in range(first, first + rounds):
        random.seed(seed)
        os.mkdir("round")
        os.chdir("round")
        cases, verdicts = attempt()
        for (way, right, _), verdict in zip(cases, verdicts, strict=True):
            counts[verdict["result"]] += 1
            if verdict["result"] not in right:
                wrong += 1
                print(f"PROPERTY_SEED={seed}: {way}: {verdict['result']} {verdict['claim']}: {verdict['reason']}")
        os.chdir("..")
        shutil.rmtree("round")
    print(f"{sum(counts.values())} cases, {wrong} wrong: {dict(counts)}")
    sys.exit(wrong > 0 or not counts)


main()
