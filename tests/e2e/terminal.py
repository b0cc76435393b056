"""What people see: tables on a terminal, help, completion and the manual page."""
import contextlib
import os
import pty
import re
import shutil
import subprocess
import termios
import unicodedata
import unittest

from rig import NO_RETRY, Check, letter

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in COLOUR.sub("", line))


class Terminal(Check):
    def on_terminal(self, *words, columns=80, **environment):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        with subprocess.Popen([*self.command, *words], stdin=theirs, stdout=theirs, stderr=theirs,
                              env={"TERM": "xterm", "LANG": "C.UTF-8", **environment}):
            os.close(theirs)
            output = b""
            with contextlib.suppress(OSError):
                while piece := os.read(ours, 65536):
                    output += piece
        os.close(ours)
        return output.decode().replace("\r\n", "\n")

    def test_tables_fit_and_colour_needs_a_terminal(self):
        self.relay(retry=NO_RETRY, up=False)
        self.cause(self.send("a.rather.long.name@mail.example.org", message=letter("請求書 " * 30)), "connect_failed")
        for command in "queue list", "message list", "queue digest", "track", "status", "why ann@example.com":
            for columns in 60, 80, 132:
                with self.subTest(command, columns=columns):
                    shown = self.on_terminal(*command.split(), columns=columns)
                    self.assertLessEqual(max(map(width, shown.splitlines())), columns, shown)
            self.assertNotIn("\x1b", self.run_cli(*command.split()).stdout)
        self.assertIn("請求書", self.on_terminal("message", "list"))
        self.assertRegex(self.on_terminal("queue", "list"), COLOUR)
        self.assertNotIn("\x1b", self.on_terminal("queue", "list", NO_COLOR="1"))

    def test_bulk_work_shows_progress_on_a_terminal_alone(self):
        self.relay(retry=NO_RETRY, up=False)
        self.send()
        self.assertIn("so far", self.on_terminal("message", "suspend", "--filter", "size -gt 0"))
        done = self.run_cli("message", "resume", "--filter", "size -gt 0")
        self.assertEqual(done.stdout + done.stderr, "Resumed 1 message.\n")

    def test_text_from_mail_stays_text(self):
        self.relay(retry=NO_RETRY, script=lambda step, *_: "450 4.0.0 \x1b]0;x\x07\x9b2J" if step == "RCPT" else None)
        given = self.send(message=letter("=?utf-8?q?a=1B[2J=0D=0AX-Forged:_1=E2=80=AE=C2=9B?="))
        self.cause(given, "remote_deferred")
        for command in "message list", f"message show {given}", f"why {given}", "track", "queue digest --by subject":
            shown = self.on_terminal(*command.split(), columns=250, NO_COLOR="1")
            self.assertNotRegex(shown, "[\x1b\x07\x9b\r\u202e]|\nX-Forged", command)
        self.cli("message", "remove", given, "--ndr")
        self.assertIsNone(self.inbox(count=1)[0]["X-Forged"])


class Help(Check):
    def commands(self):
        listing = self.run_cli("--help").stdout.partition("Commands:")[2].partition("Options:")[0]
        return re.findall(r"(?m)^  (\w+(?: \w+)?)  ", listing)

    def test_every_command_has_an_example(self):
        self.assertIn("queue retry", self.commands())
        for command in self.commands():
            self.assertRegex(self.run_cli(*command.split(), "--help").stdout, r"Examples:\n.*waypost", command)

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_the_manual_page_is_well_formed_and_complete(self):
        done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=self.run_cli("manual").stdout,
                              capture_output=True, text=True)
        self.assertEqual(done.stderr, "")
        for command in self.commands():
            self.assertIn(command, done.stdout)

    def test_bash_completes_commands_options_and_queues(self):
        self.relay()
        script = ('source <("$1" completion); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _waypost; '
                  'echo "${COMPREPLY[@]}"')
        for typed, wanted in {"que": "queue", "queue sus": "suspend", "message remove --pu": "--purge",
                              "queue retry ou": "out", "message redirect --connector o": "out"}.items():
            with self.subTest(typed):
                done = subprocess.run(["bash", "-c", script, "bash", *self.command, *typed.split()],
                                      capture_output=True, text=True, timeout=30)
                self.assertEqual(done.stdout.strip(), wanted)
