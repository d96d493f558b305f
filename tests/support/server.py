"""A loopback server for the tests. It writes its port to the file "port".

Modes: sink (reads all, then answers), slow (the same, slowly), echo (answers every read), udp, http, https,
closed (holds a port and refuses connections).
"""
import http.server
import os
import socket
import ssl
import sys
import time

mode = sys.argv[1]
host = sys.argv[2] if len(sys.argv) > 2 else "127.0.0.1"


def announce(sock):
    with open("port.new", "w") as out:
        out.write(str(sock.getsockname()[1]))
    os.rename("port.new", "port")


class Uploads(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        if "Content-Length" in self.headers:
            self.rfile.read(int(self.headers["Content-Length"]))
        else:
            while size := int(self.rfile.readline(), 16):
                self.rfile.read(size + 2)
            self.rfile.readline()
        self.send_response(204)
        self.end_headers()

    do_POST = do_PUT

    def log_message(self, *args):
        pass


if mode.startswith("http"):
    server = http.server.HTTPServer((host, 0), Uploads)
    if mode == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    announce(server.socket)
    server.serve_forever()

listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET,
                         socket.SOCK_DGRAM if mode == "udp" else socket.SOCK_STREAM)
listener.bind((host, 0))
if mode not in ("udp", "closed"):
    listener.listen(128)
announce(listener)
while mode == "closed":
    time.sleep(60)
while mode == "udp":
    listener.recv(65536)
while True:
    connection, _ = listener.accept()
    try:
        while connection.recv(1 << 16 if mode == "slow" else 1 << 20):
            if mode == "echo":
                connection.send(b"+")
            time.sleep(0.01 if mode == "slow" else 0)
    except OSError:
        pass
    connection.close()
