"""Debian's Chromium, driven by WebDriver. It can resolve no name, so it reaches only 127.0.0.1."""
import base64
import contextlib
import http.client
import json
import os
import signal
import subprocess

from .loopback import free_port
from .waiting import TIMEOUT, eventually

ENTER, TAB, DOWN = "\ue007", "\ue004", "\ue015"
FLAGS = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--window-size=1360,900"]
if os.geteuid() == 0:
    FLAGS.append("--no-sandbox")  # Chromium refuses to start its sandbox as root
FIND = """return [...document.querySelectorAll(arguments[0])].find((each) => !each.disabled && each.checkVisibility()
    && (arguments[1] === null || each.textContent.trim() === arguments[1]))"""


class Browser:
    """Tests can share one: each calls `begin` first."""

    def __init__(self, check):
        self.port, self.session, self.origin, self.downloads = free_port(), "", None, None
        driver = subprocess.Popen(["chromedriver", f"--port={self.port}"], stdout=subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL, start_new_session=True,
                                  env={**os.environ, "TMPDIR": str(check.folder), "HOME": str(check.folder)})
        check.addCleanup(driver.wait)
        check.addCleanup(os.killpg, driver.pid, signal.SIGKILL)

        def ready():
            with contextlib.suppress(ConnectionError):
                return self.call("GET", "/status")["ready"]

        eventually(ready, "chromedriver answers", 3 * TIMEOUT)
        wanted = {"goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.session = "/session/" + self.call("POST", "/session", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.blank_tab = self.call("GET", "/window")

    def begin(self, check, port):
        """Opens a tab for the console at that port, until the test ends. Nothing is left of an earlier test."""
        self.origin, self.downloads = f"http://127.0.0.1:{port}", check.folder / "downloads"
        self.call("POST", "/window", handle=self.call("POST", "/window/new", type="tab")["handle"])
        check.addCleanup(self.call, "POST", "/window", handle=self.blank_tab)
        check.addCleanup(self.call, "DELETE", "/window")  # with its viewport, history and session storage
        self.devtools("Storage.clearDataForOrigin", origin=self.origin, storageTypes="all")
        self.devtools("Network.clearBrowserCache")
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        self.errors()

    def call(self, method, path, **values):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=12 * TIMEOUT)
        with contextlib.closing(connection):
            connection.request(method, self.session + path, json.dumps(values) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise RuntimeError(value["message"])
        return value

    def run(self, script, *arguments):
        return self.call("POST", "/execute/sync", script=script, args=arguments)

    def open(self, place=""):
        self.call("POST", "/url", url=self.origin + "/#/" + place)

    def sign_in(self, token, place=""):
        self.open(place)
        self.see("Sign in")
        self.type("input[type=password]", token)
        self.press(ENTER)
        self.see("Sign out")

    def text(self, selector="body"):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText).join('\\n')",
                        selector)

    def see(self, words, selector="body"):
        try:
            eventually(lambda: words in self.text(selector), f"the page shows {words!r}", 2 * TIMEOUT)
        except AssertionError as failure:
            raise AssertionError(f"{failure}, but:\n{self.text()}\n{self.errors()}") from None

    def act(self, selector, label, action, **values):
        """A page that is drawn anew meanwhile is no failure."""
        def done():
            if element := self.run(FIND, selector, label):
                with contextlib.suppress(RuntimeError):
                    return self.call("POST", f"/element/{next(iter(element.values()))}/{action}", **values) is None

        eventually(done, f"{action} at {label or selector}", 2 * TIMEOUT)

    def click(self, label, selector="a, button"):
        self.act(selector, label, "click")

    def type(self, selector, keys):
        self.act(selector, None, "value", text=keys)

    def press(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("POST", "/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def confirm(self, question):
        self.see(question, "dialog")
        self.click(None, "dialog button:not([type=button])")

    def devtools(self, command, **parameters):
        return self.call("POST", "/goog/cdp/execute", cmd=command, params=parameters)

    def resize(self, width, height):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)

    def screenshot(self):
        return base64.b64decode(self.call("GET", "/screenshot"))

    def errors(self):
        """Of scripts and of the content security policy, since the last call."""
        return [one["message"] for one in self.call("POST", "/se/log", type="browser") if one["source"] != "network"]
