"""Headless Chromium, driven through its DevTools pipe, so that keys and history are real."""

import fcntl
import json
import os
import subprocess
import time

KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self, program, profile):
        (its_input, commands), (replies, its_output) = os.pipe(), os.pipe()
        # It wants them as descriptors 3 and 4, which these must not be before they are moved there.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
        flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
        flags += [f"--user-data-dir={profile}", "--remote-debugging-pipe"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]}', "bash", program, *flags],
            pass_fds=ends,
            stderr=subprocess.DEVNULL,
        )
        for end in (its_input, its_output, *ends):
            os.close(end)
        self.commands, self.replies, self.unread = commands, replies, b""
        self.sent, self.session = 0, {}
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)
        size = {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.ask("Emulation.setDeviceMetricsOverride", **size)
        self.ask("Page.enable")

    def receive(self, is_wanted):
        while True:
            while b"\0" not in self.unread:
                block = os.read(self.replies, 1 << 16)
                assert block, "Chromium has gone"
                self.unread += block
            text, self.unread = self.unread.split(b"\0", 1)
            if is_wanted(message := json.loads(text)):
                return message

    def send(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params} | self.session
        os.write(self.commands, json.dumps(message).encode() + b"\0")

    def ask(self, method, **params):
        self.send(method, **params)
        return self.receive(lambda message: message.get("id") == self.sent)["result"]

    def value(self, expression):
        reply = self.ask("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def load(self, method, **params):
        self.send(method, **params)
        self.receive(lambda message: message.get("method") == "Page.loadEventFired")

    def open(self, url):
        self.load("Page.navigate", url="about:blank")
        self.load("Page.navigate", url=url)

    def reload(self):
        self.load("Page.reload")

    def back(self):
        self.value(
            "popped = false; addEventListener('popstate', () => popped = true); history.back()"
        )
        while not self.value("popped"):
            time.sleep(0.01)

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.ask("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.ask("Input.dispatchKeyEvent", type="keyUp", **event)

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.wait()
