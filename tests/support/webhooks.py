"""Stands in for Slack and PagerDuty on loopback: logs each post to "posts", and answers with the statuses given, then with success."""
import http.server
import json
import os
import sys
import time

import jsonschema

import stand_in

statuses = list(map(int, sys.argv[1:]))


def is_valid_for_pagerduty(body):
    """By PagerDuty's own OpenAPI file, where $SCHEMAS has it."""
    if not os.environ.get("SCHEMAS"):
        return True
    api = json.load(open(os.environ["SCHEMAS"] + "/pagerduty-events-v2.json"))
    schema = api["paths"]["/enqueue"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    return jsonschema.Draft4Validator({**schema, "components": api["components"]}).is_valid(body)


class Hooks(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = statuses.pop(0) if statuses else 200 if self.path == "/slack" else 202
        if self.headers["Content-Type"] != "application/json" or not (self.path == "/slack" or is_valid_for_pagerduty(body)):
            status = 400
        with open("posts", "a") as log:
            print(json.dumps({"path": self.path, "status": status, "at": time.time(), "body": body}), file=log)
        if not status:
            time.sleep(600)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


stand_in.serve(Hooks)
