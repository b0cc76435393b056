"""The base of every test: the server under test and its commands."""
import contextlib
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import unittest
from pathlib import Path

from .client import Client
from .dns import Dns
from .hop import Hop
from .loopback import free_port
from .messages import SENDER, parse
from .milter import Milter
from .settings import FAST_RETRY, connector
from .waiting import TIMEOUT, eventually


class Check(unittest.TestCase):
    """A scratch folder, a DNS server, and Waypost on a free port with example.com as its own domain."""

    launcher = ()  # words before the server's command, as in env NAME=VALUE

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="waypost-test."))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)
        self.dns, self.port, self.server = Dns(), free_port(), None
        self.addCleanup(self.dns.stop)
        self.addCleanup(self.stop, signal.SIGKILL)
        self.config = self.folder / "waypost.toml"
        self.command = [os.environ["WAYPOST"], "--config", str(self.config)]

    def configure(self, *sections, data_dir="data", top_level="", listener="", dns=""):
        self.config.write_text(f"""\
hostname = "relay.example.com"
data_dir = "{data_dir}"
{top_level}
postmaster = "{SENDER}"
[[listener]]
name = "smtp"
address = "127.0.0.1:{self.port}"
relay_networks = ["127.0.0.1/32"]
{listener}
[dns]
servers = ["127.0.0.1:{self.dns.port}"]
{dns}
[[domain]]
name = "example.com"
type = "authoritative"
[[store]]
name = "local"
maildir = "mail"
[[mailbox]]
address = "{SENDER}"
""" + "\n".join(sections))

    def serve(self, *sections):
        """Starts the server: on a new configuration if sections are given, else on the last one."""
        if sections or not self.config.exists():
            self.configure(*sections)
        with open(self.folder / "log", "ab") as log:
            self.server = subprocess.Popen([*self.launcher, *self.command, "serve"], stdout=subprocess.DEVNULL,
                                           stderr=log, stdin=subprocess.DEVNULL, start_new_session=True)

        def listening():
            assert self.server.poll() is None, "the server stopped:\n" + self.log()[-2000:]
            with socket.socket() as probe, contextlib.suppress(ConnectionResetError):
                probe.settimeout(TIMEOUT)
                return probe.connect_ex(("127.0.0.1", self.port)) == 0 and probe.recv(512)

        eventually(listening, "the server greets")  # an open port alone does not mean that start-up is over

    def data_set(self, name):
        if not (data := os.environ.get("WAYPOST_DATA")):
            self.skipTest("WAYPOST_DATA does not name a folder of data sets")
        return Path(data, name)

    def log(self):
        """All that the server has written to standard error."""
        return (self.folder / "log").read_text(errors="replace")

    def server_state(self):
        if not getattr(self, "server", None):
            return "No server is running."
        status = self.server.poll()
        state = "is running" if status is None else f"ended with {status}"
        log = self.log() if (self.folder / "log").exists() else ""
        return f"The server {state}. Its log ends:\n{log[-2000:]}"

    def stop(self, how=signal.SIGTERM):
        if not self.server:
            return None
        server, self.server = self.server, None
        server.send_signal(how)
        try:
            return server.wait(30)
        finally:
            try:
                os.killpg(server.pid, signal.SIGKILL)  # its agents
            except ProcessLookupError:
                pass

    def reload(self, *sections):
        self.configure(*sections)
        self.cli("config", "reload")

    def relay(self, *sections, retry=FAST_RETRY, **hop):
        """Starts a next hop, and the server with a connector "out" to it."""
        next_hop = self.hop(**hop)
        self.serve(connector("out", next_hop), retry, *sections)
        return next_hop

    def hop(self, up=True, **options):
        hop = Hop(**options)
        self.addCleanup(hop.stop)
        return hop.start() if up else hop

    def milter(self, up=True, **options):
        milter = Milter(**options)
        self.addCleanup(milter.stop)
        return milter.start() if up else milter

    def client(self, port=None, **options):
        client = Client(port or self.port, **options)
        self.addCleanup(client.close)
        return client

    def stranger(self):
        return self.client(source="127.0.0.2")

    def send(self, *recipients, **options):
        client = self.client()
        given = client.send(*recipients, **options)
        client.close()
        return given

    def certificate(self):
        """Writes cert.pem and key.pem; returns a TLS context that serves them."""
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout key.pem "
                       "-out cert.pem -subj /CN=relay.example.com "
                       "-addext subjectAltName=DNS:relay.example.com,IP:127.0.0.1".split(),
                       cwd=self.folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "cert.pem", self.folder / "key.pem")
        return context

    def agent(self, name, script, timeout="1m"):
        """A command agent; its shell script finds the scratch folder in $HERE."""
        path = self.folder / f"{name}.sh"
        path.write_text(f"#!/bin/sh\nHERE='{self.folder}'\n{script}\n")
        path.chmod(0o755)
        return f'[[agent]]\nname = "{name}"\ncommand = ["{path}"]\ntimeout = "{timeout}"\n'

    def inbox(self, user="ann", count=0):
        def files():
            return sorted((self.folder / "mail/example.com" / user / "new").glob("*"))

        eventually(lambda: len(files()) >= count, f"{count} message(s) in the mailbox of {user}")
        return [parse(path.read_bytes()) for path in files()]

    def run_cli(self, *words):
        return subprocess.run([*self.command, *map(str, words)], capture_output=True, text=True, timeout=30,
                              stdin=subprocess.DEVNULL)

    def cli(self, *words):
        done = self.run_cli(*words, "--json")
        self.assertEqual(done.returncode, 0, f"{words}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def queue(self, name, **wanted):
        """The listed queue of that name, once its fields have the wanted values."""
        return self.listed("queue", id=name, **wanted)

    def message(self, given, **wanted):
        return self.listed("message", id=given, **wanted)

    def listed(self, kind, **wanted):
        return eventually(lambda: [one for one in self.cli(kind, "list") if wanted.items() <= one.items()],
                          f"a {kind} with {wanted}")[0]

    def failed_attempts(self, name, count):
        """The listed queue of that name, once it has failed at least so many times in a row."""
        return eventually(lambda: [q for q in self.cli("queue", "list")
                                   if q["id"] == name and q["retry_count"] >= count],
                          f"{count} failed attempt(s) of queue {name}")[0]

    def crash_and_recover(self):
        """Waits for the suspects to be cleared, since a kill while one is tried alone would put it in Poison."""
        self.assertEqual(self.stop(signal.SIGKILL), -signal.SIGKILL, self.log()[-2000:])
        self.serve()
        eventually(lambda: not json.loads(self.run_cli("status", "--json").stdout)["suspects"], "no suspects are left")

    def drained(self):
        eventually(lambda: not any(q["message_count"] for q in self.cli("queue", "list")), "every queue is empty")

    def found(self, *words):
        """A search's results, or none while its id is unknown: tracking is written in batches."""
        done = self.run_cli(*words, "--json")
        self.assertIn(done.returncode, (0, 1), f"{words}: {done.stdout}{done.stderr}")
        return [] if done.returncode else json.loads(done.stdout)

    def cause(self, text, wanted):
        return eventually(lambda: [w for w in self.found("why", text) if w["cause"] == wanted], f"why says {wanted}")[0]

    def tracked(self, given, event, naming=""):
        """The first event of that kind whose detail has the text. A refusal has no id, so `given` is None for it."""
        words = ["--id", given] if given else []
        return eventually(lambda: [e for e in self.found("track", *words)
                                   if e["event"] == event and naming in (e["detail"] or "")],
                          f"{event} {naming} for {given}")[0]

    def status_report(self):
        """Whether or not mail is flowing."""
        return json.loads(self.run_cli("status", "--json").stdout)

    def problems(self, cause):
        return [one for one in self.status_report()["problems"] if one["cause"] == cause]

    def findings(self):
        return json.loads(self.run_cli("doctor", "--json").stdout)["findings"]
