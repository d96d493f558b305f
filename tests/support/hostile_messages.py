"""hostile_messages.py SIZE DIRECTORY: writes messages of SIZE bytes that would make a careless parser take quadratic time."""
import pathlib
import sys

size, directory = int(sys.argv[1]), pathlib.Path(sys.argv[2])

REPEATED = {
    "backticks": b"`",
    "code-spans": b"`a` ",
    "brackets": b"[",
    "bracket-lines": b"[a](\n",
    "links": b"[a](b.c) ",
    "images": b"![[]()",
    "angles": b"<a ",
    "emphasis": b"*a **b _c\n",
    "closers": b"a* b_ \n",
    "tildes": b"~a ~~b\n",
    "parentheses": b"(a ",
    "quotation-marks": b' "a \xe2\x80\x9c',
    "citations": "【".encode(),
    "block-quotes": b">",
    "list-markers": b"- ",
    "one-word": b"a.1:",
    "bare-commands": b"make test ",
    "one-sentence": b"I changed a.py and the tests pass, ",
    "short-sentences": b"a. ",
    "statements": b"I ran `make test` and it passed. I created a.py and deleted it. Nothing else changed. ",
    "long-nouns": b"the new unit tests and " * 30 + b"pass. ",
    "long-lists": b"Changed only " + b"a.py, " * 75 + b"x. ",
    "long-verbs": b"I added a.py " * 50 + b". ",
    "long-commands": b"`make test` and " * 75 + b"x pass. ",
    "long-adverbs": b"I " + b"also " * 150 + b"not a.py. ",
    "invalid": b"\xff\xc3\xe2\x80 ",
    "nuls": b"\0",
}
messages = {name: unit * (size // len(unit)) for name, unit in REPEATED.items()}
messages["growing-backticks"] = b"".join(b"e" + b"`" * (length % 200) + b"\n" for length in range(size // 100))
messages["deep-lists"] = b"".join(b"  " * depth + b"- a\n" for depth in range(int(size**0.5)))
messages["wide-table"] = b"a|" * (size // 8) + b"\n" + b"-|" * (size // 8) + b"\n" + b"a\n" * (size // 4)
messages["long-table"] = b"a|" * 200 + b"\n" + b"-|" * 200 + b"\n" + b"a\n" * (size // 2)
messages["references"] = b"[a]: " + b"x&amp;" * (size // 12) + b"\n\n" + b"[a]\n\n" * (size // 10)
messages["wrapped"] = b"and so it goes on,\n" * (size // 19)
for name, text in messages.items():
    (directory / name).write_bytes(text[:size])
