"""What the stand-ins for outside services share."""
import http.server
import os


def serve(handler):
    """Serves on loopback for ever. The file "port" appears whole, once it listens."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with open("port.new", "w") as out:
        out.write(str(server.server_port))
    os.rename("port.new", "port")
    server.serve_forever()
