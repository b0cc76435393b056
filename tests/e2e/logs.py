"""Protocol and connectivity logs, formats, levels, rotation and the live trace."""
import base64
import json
import subprocess

from rig import SENDER, Check, connector, entry, eventually, free_port, letter


class Logs(Check):
    def files(self):
        return {path.name: path.read_text() for path in (self.folder / "data/logs").glob("*")}

    def test_protocol_logs_are_off_by_default(self):
        self.relay()
        self.tracked(self.send(), "SEND")
        self.stop()
        self.assertNotIn("MAIL FROM", str(self.files()))

    def test_protocol_logs_hold_no_body_and_no_password(self):
        hop, port, secret = self.hop(), free_port(), base64.b64encode(b"\0ann\0password").decode()
        self.serve(connector("out", hop, protocol_log=True), '[log]\nformat = "json"\nconnectivity = true',
                   entry("listener", name="loud", address=f"127.0.0.1:{port}", relay_networks=["127.0.0.1/32"],
                         protocol_log=True))
        self.client().expect("MAIL FROM:<quiet@example.com>", "250")
        client = self.client(port)
        client.send(message=letter(body=b"private\r\n"))
        for line in f"auth PLAIN {secret}", "AUTH LOGIN", secret:
            client.say(line)
        hop.wait()
        self.stop()
        text = "".join(self.files().values())
        self.assertEqual(text.count("RCPT TO:<bob@example.org>"), 2)
        self.assertIn(hop.address, self.files()["connectivity.log"])
        for line in (text + self.log()).splitlines():
            self.assertIn("time", json.loads(line))
        for word in "private", "quiet@", secret:
            self.assertNotIn(word, text)

    def test_rotation_keeps_a_bounded_number_of_files(self):
        self.serve('[log]\nfile = "data/logs/main.log"\nrotate_size = "1KB"\nrotate_count = 2')
        client = self.client()
        ids = [client.send(SENDER) for _ in range(30)]
        self.drained()
        self.stop()
        logs = [text for name, text in self.files().items() if name.startswith("main")]
        self.assertEqual(len(logs), 3)
        self.assertLess(max(map(len, logs)), 2048)
        self.assertNotIn(f"RECEIVE {ids[0]}", "".join(logs))

    def test_levels_change_while_running(self):
        self.serve('[log.levels]\nreceive = "warning"')
        quiet = self.send(SENDER)
        self.cli("log", "level", "receive", "info")
        loud = self.send(SENDER)
        self.assertEqual(self.run_cli("log", "level", "recieve", "info").returncode, 2)
        self.drained()
        self.stop()
        self.assertEqual([f"RECEIVE {given}" in self.log() for given in (quiet, loud)], [False, True])
        self.assertIn(f"DELIVER {quiet}", self.log())

    def test_the_debug_level_tells_more(self):
        self.serve(connector("mx", port=free_port()), '[log]\nlevel = "debug"')
        self.dns.zone["example.org"] = {"A": ["127.0.0.1"]}
        self.tracked(self.send(), "DEFER")
        self.stop()
        for component in "receive", "dns", "delivery":
            with self.subTest(component):
                self.assertIn(f"debug {component}:", self.log())

    def test_trace_shows_both_sides_of_matching_mail_alone(self):
        hop, output = self.relay(), self.folder / "trace"
        with output.open("w") as file:
            trace = subprocess.Popen([*self.command, "trace", "--filter", "recipient -eq 'cy@example.org'"],
                                     stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        self.addCleanup(trace.wait)
        self.addCleanup(trace.kill)
        eventually(output.read_text, "the trace starts")
        self.send("bob@example.org")
        hop.wait()
        self.send("cy@example.org", message=letter(body=b"private\r\n"))
        eventually(lambda: "Kept" in output.read_text(), "the delivery is shown")
        self.assertEqual(output.read_text().count("RCPT TO:<cy@example.org>"), 2)
        self.assertNotRegex(output.read_text(), "private|bob@")
        self.assertEqual(self.cli("audit")[0]["action"], "trace")
        self.assertEqual(self.stop(), 0)
        trace.wait(10)
