"""Stands in for Slack and PagerDuty on loopback: logs each post to "posts", and answers with the statuses given, then with success."""
import http.server
import json
import os
import sys
import time

statuses = list(map(int, sys.argv[1:]))


class Hooks(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = statuses.pop(0) if statuses else 200 if self.path == "/slack" else 202
        if self.headers["Content-Type"] != "application/json":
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


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hooks)
with open("port.new", "w") as out:
    out.write(str(server.server_port))
os.rename("port.new", "port")
server.serve_forever()
