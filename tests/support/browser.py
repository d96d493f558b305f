"""Drives headless Chromium through the DevTools protocol, on a pipe, with real key and mouse events."""
import base64
import fcntl
import json
import os
import subprocess
import tempfile
import time

# Chromium reads commands from the first and writes replies to the second.
COMMAND_FD, REPLY_FD = 3, 4
PATIENCE = 60  # seconds


class Browser:
    def __init__(self, path, scripts=True, theme="light", width=1200, height=900):
        self.profile = tempfile.TemporaryDirectory(dir=".", ignore_cleanup_errors=True)
        self.start()
        self.sent, self.session, self.unread, self.events = 0, None, b"", []

        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.set_theme(theme)
        self.open(path)

    def start(self):
        their_commands, commands = os.pipe()
        self.replies, their_replies = os.pipe()
        ends = [fcntl.fcntl(fd, fcntl.F_DUPFD, REPLY_FD + 1) for fd in (their_commands, their_replies)]

        def arrange_descriptors():
            os.dup2(ends[0], COMMAND_FD)
            os.dup2(ends[1], REPLY_FD)

        self.process = subprocess.Popen(
            ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", f"--user-data-dir={self.profile.name}"],
            preexec_fn=arrange_descriptors, close_fds=False, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for fd in (their_commands, their_replies, *ends):
            os.close(fd)
        self.commands = os.fdopen(commands, "wb", buffering=0)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.commands.close()  # Chromium ends when this pipe does
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": parameters}
        if self.session:
            request["sessionId"] = self.session
        self.commands.write(json.dumps(request).encode() + b"\0")

        while (message := self.receive()).get("id") != self.sent:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path):
        url = "file://" + os.path.abspath(path)
        self.call("Page.navigate", url=url)
        self.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")

    def set_theme(self, theme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, f"never came true: {expression}"
            time.sleep(0.02)

    def visible(self, selector):
        """The texts of the matching elements that are rendered."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".filter(item => item.checkVisibility()).map(item => item.textContent)")

    def box(self, selector, text=""):
        """Scrolls to the first matching element that has the text, and returns its rectangle."""
        return self.evaluate(f"""{{
            const item = [...document.querySelectorAll({json.dumps(selector)})]
                .find(item => item.checkVisibility() && item.textContent.includes({json.dumps(text)}));
            item.scrollIntoView({{block: "center"}});
            item.getBoundingClientRect().toJSON();
        }}""")

    def mouse(self, kind, x, y):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def drag(self, selector, start, end, text=""):
        """`start` and `end` are fractions of the element's width."""
        box = self.box(selector, text)
        y = box["top"] + box["height"] / 2
        self.mouse("mousePressed", box["left"] + start * box["width"], y)
        self.mouse("mouseMoved", box["left"] + end * box["width"], y)
        self.mouse("mouseReleased", box["left"] + end * box["width"], y)

    def click(self, selector, text=""):
        self.drag(selector, 0.5, 0.5, text)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, code=key,
                      windowsVirtualKeyCode={"Tab": 9, "Backspace": 8}.get(key, 0))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, code=key)

    def search(self, query):
        """Replaces what is in the search box, and waits for the results."""
        self.evaluate("document.activeElement.blur(); document.querySelector('.results').textContent = 'pending'")
        self.press("/", "Backspace")
        if query:
            self.call("Input.insertText", text=query)
        self.wait_for("document.querySelector('.results').textContent != 'pending'")
        return self.evaluate("document.querySelector('.results').textContent")

    def complaints(self):
        """Exceptions, violations of the policy, dialogs, and requests for anything but a page itself."""
        self.evaluate("0")
        return [event for event in self.events
                if event["method"] in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
                or event["method"] == "Network.requestWillBeSent" and event["params"]["type"] != "Document"]

    def screenshot(self, path, whole=False):
        options = {}
        if whole:
            size = self.call("Page.getLayoutMetrics")["cssContentSize"]
            options = {"captureBeyondViewport": True, "clip": {**size, "scale": 1}}
        with open(path, "wb") as file:
            file.write(base64.b64decode(self.call("Page.captureScreenshot", **options)["data"]))
