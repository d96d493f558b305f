#!/usr/bin/python3
"""Stands in for Claude Code where a test needs no more than its hook and its transcript. `make test-agents` has the real one.

Each argument is a step: "$ COMMAND" runs it, "> TEXT" stops with that message, and "! TEXT" writes TEXT to the transcript
as it is. A step that begins with "? " is taken only if the stop before it was blocked. Replies go to $REPLIES.
"""
import json
import os
import subprocess
import sys

steps, hook, blocked = sys.argv[1:], None, False
if steps and steps[0].startswith("--plugin-dir="):
    with open(steps.pop(0).split("=", 1)[1] + "/hooks/hooks.json") as settings:
        hook = json.load(settings)["hooks"]["Stop"][0]["hooks"][0]["command"]
directory = os.path.expanduser("~/.claude/projects/p")
os.makedirs(directory, exist_ok=True)


def write(text):
    if not os.environ.get("NO_TRANSCRIPT"):
        with open(directory + f"/{os.getpid():08d}-0000.jsonl", "a") as transcript:
            transcript.write(text)


def record(number, block, reason):
    write(json.dumps({"type": "assistant", "message": {"id": str(number), "content": [block], "stop_reason": reason}}) + "\n")


for number, step in enumerate(steps):
    if step.startswith("? ") and not blocked:
        continue
    kind, text = step.removeprefix("? ").split(" ", 1)
    if kind == "$":
        record(number, {"type": "tool_use"}, "tool_use")
        subprocess.run(["sh", "-c", text], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    elif kind == "!":
        write(text)
    else:
        record(number, {"type": "text", "text": text}, "end_turn")
        if hook and not os.environ.get("NO_HOOK"):
            reply = subprocess.check_output(hook, shell=True, input=json.dumps({"last_assistant_message": text}), text=True)
            blocked = json.loads(reply).get("decision") == "block"
            with open(os.environ["REPLIES"], "a") as replies:
                replies.write(reply)
