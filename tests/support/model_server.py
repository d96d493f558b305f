"""Stands in for Gemini and for an OpenAI-compatible server on loopback, and refuses what their documents say that they refuse.

Each argument is its answer to one request, the last to all that follow: "say TEXT"; "call NAME JSON [; NAME JSON]...";
"status CODE JSON"; "raw BODY"; or "hang". Requests are logged to "requests", and what was wrong with them to "violations".
"""
import http.server
import json
import os
import re
import sys
import time

import stand_in

script = sys.argv[1:]
issued = []


def check_against_discovery(value, schema, schemas, where):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    kinds = {"object": dict, "array": list, "string": str, "integer": int, "number": (int, float), "boolean": bool, "any": object}
    assert isinstance(value, kinds[schema["type"]]) and value in schema.get("enum", [value]), where
    assert not schema.get("deprecated"), where
    for item in value if schema["type"] == "array" else []:
        check_against_discovery(item, schema["items"], schemas, where)
    for name, member in value.items() if schema["type"] == "object" else []:
        known = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
        assert known, where + "." + name
        check_against_discovery(member, known, schemas, where + "." + name)


def check_gemini(path, headers, body):
    assert re.fullmatch(r"/v1beta/models/[\w.-]+:generateContent", path), path
    assert headers["x-goog-api-key"] == os.environ["GEMINI_API_KEY"], "the key"
    assert not re.search('"(temperature|topP|topK|thinkingBudget)"', json.dumps(body["generationConfig"])), "sampling settings"
    assert body["contents"][-1]["role"] == "user", "the last turn"
    for turn, following in zip(body["contents"], body["contents"][1:]):
        assert {turn["role"], following["role"]} == {"user", "model"}, "roles"
        calls = [part["functionCall"] for part in turn["parts"] if "functionCall" in part]
        answers = [part["functionResponse"] for part in following["parts"] if "functionResponse" in part]
        assert not calls or turn in issued, "the model's content was changed"
        assert [(c.get("id"), c["name"]) for c in calls] == [(a.get("id"), a["name"]) for a in answers], "calls and responses"
        assert all(isinstance(answer["response"], dict) for answer in answers), "a response"
    if os.environ.get("SCHEMAS"):
        schemas = json.load(open(os.environ["SCHEMAS"] + "/gemini-v1beta-discovery.json"))["schemas"]
        check_against_discovery(body, schemas["GenerateContentRequest"], schemas, "request")


def check_openai(path, headers, body):
    assert path == "/v1/chat/completions" and body["messages"][0]["role"] == "system", path
    waiting = []
    for message in body["messages"]:
        assert message["tool_call_id"] == waiting.pop(0) if message["role"] == "tool" else not waiting, "calls and results"
        for call in message.get("tool_calls", []):
            assert isinstance(json.loads(call["function"]["arguments"]), dict), "arguments"
            waiting.append(call["id"])


def gemini_reply(text, calls):
    parts = [{"text": "Thinking of pid 31337.", "thought": True}] + ([{"text": text}] if text is not None else [])
    for number, (name, arguments) in enumerate(calls):
        call = {"name": name, **({"id": "c%d" % number} if number else {}), **({"args": json.loads(arguments)} if arguments else {})}
        parts.append({"functionCall": call, **({} if number else {"thoughtSignature": "c2lnbmVk"})})
    issued.append({"role": "model", "parts": parts})
    return {"candidates": [{"content": issued[-1], "finishReason": "STOP"}], "usageMetadata": {"totalTokenCount": 1000}}


def openai_reply(text, calls):
    listed = [{"function": {"name": name, "arguments": json.loads(given) if number % 2 and given else given}} for number, (name, given) in enumerate(calls)]
    return {"choices": [{"message": {"role": "assistant", "content": text, "tool_calls": listed or None}}]}


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        gemini = "v1beta" in self.path
        with open("requests", "a") as log:
            print(json.dumps({"at": time.time(), "body": body}), file=log)
        kind, _, rest = (script.pop(0) if len(script) > 1 else script[0]).partition(" ")
        status, answer = 200, rest
        try:
            (check_gemini if gemini else check_openai)(self.path, self.headers, body)
        except (AssertionError, KeyError, IndexError, ValueError) as violation:
            with open("violations", "a") as log:
                print(repr(violation), file=log)
            kind, rest = "status", "400 {}"
        if kind == "hang":
            time.sleep(600)
        elif kind == "status":
            status, answer = int(rest[:3]), rest[4:]
        elif kind != "raw":
            calls = [call.partition(" ")[::2] for call in rest.split(" ; ")] if kind == "call" else []
            answer = json.dumps((gemini_reply if gemini else openai_reply)(None if calls else rest, calls))
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer.encode())))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *args):
        pass


stand_in.serve(Model)
