"""Who changed what is on record, and a group may be given the admin socket."""
import getpass
import grp
import os
import shutil
import signal
import subprocess
import unittest

from rig import NO_RETRY, Check, eventually

NOBODY = 65534


class Audit(Check):
    def test_every_change_is_recorded_and_no_look_or_rehearsal(self):
        self.relay(retry=NO_RETRY, up=False)
        given = self.send()
        self.queue("out", status="retry")
        self.cli("message", "remove", given, "--dry-run")
        changes = {"queue suspend": ["out", "--reason", "moving"], "queue resume": ["out"], "queue retry": ["out"],
                   "message export": [given, "--path", self.folder / "x"], "message suspend": [given],
                   "message resume": [given], "message resubmit": [given], "message remove": [given],
                   "message restore": [given], "config reload": [], "block": ["127.0.0.9"], "unblock": ["127.0.0.9"],
                   "log level": ["debug"], "track purge": ["cy@example.org"]}
        for action, arguments in changes.items():
            self.cli(*action.split(), *arguments)
        self.stop(signal.SIGKILL)
        entries = self.cli("audit")
        self.assertEqual([entry["action"] for entry in entries], list(changes))
        self.assertTrue(all(getpass.getuser() in entry["user"] for entry in entries))
        self.assertIn("moving", entries[0]["detail"])

    def test_a_signal_and_an_export_from_a_stopped_server_are_recorded(self):
        self.relay(up=False)
        given = self.send()
        self.server.send_signal(signal.SIGHUP)
        eventually(lambda: self.cli("audit", "--filter", "action -eq 'config reload'"), "the reload is recorded")
        self.stop()
        self.cli("message", "export", given, "--path", self.folder / "x")
        self.assertEqual(self.cli("audit", "--sort=-time", "--limit", 1)[0]["action"], "message export")

    def test_an_export_by_filter_names_the_messages_that_were_read(self):
        self.relay(up=False)
        given = self.send()
        self.cli("message", "export", "--filter", "size -gt 0", "--path", self.folder / "x")
        self.assertIn(given, str(self.cli("audit")))

    def test_a_change_of_many_messages_is_recorded_before_it_begins(self):
        self.relay(retry=NO_RETRY, up=False)
        client = self.client()
        given = [client.send("bob@example.org") for _ in range(300)]
        self.queue("out", message_count=300)
        found = self.cli("why", "bob@example.org")
        self.assertEqual([one["id"] for one in found], given[:-21:-1])
        self.assertIn("the list ends at 20 messages", found[-1]["steps"][-1])
        self.cli("queue", "retry", "out", "--resubmit")
        self.cli("message", "remove", "--filter", "size -gt 0", "--dry-run")
        self.cli("message", "remove", "--filter", "size -gt 0")
        self.assertEqual([(entry["action"], entry["result"] == "started") for entry in self.cli("audit")],
                         [(action, is_start) for action in ("queue resubmit", "message remove")
                          for is_start in (True, False)])

    def test_old_entries_are_erased(self):
        old = self.folder / "data/audit/2001-01-01.jsonl"
        old.parent.mkdir(parents=True)
        old.write_text('{"time":"2001-01-01T00:00:00Z","user":"cy","action":"block","detail":"","result":""}\n')
        self.serve('[admin]\naudit_keep = "30d"')
        self.assertEqual(self.cli("audit"), [])
        eventually(lambda: not old.exists(), "the old file is erased")


@unittest.skipUnless(os.geteuid() == 0, "running a command as another user needs root")
class AdminGroup(Check):
    GROUP = f'[admin]\ngroup = "{grp.getgrgid(NOBODY).gr_name}"'

    def as_member(self, *words):
        binary = self.folder / "waypost"
        if not binary.exists():
            shutil.copy(self.command[0], binary)
        self.config.chmod(0o644)
        binary.chmod(0o755)
        return subprocess.run([binary, *self.command[1:], *words], user=NOBODY, group=NOBODY, extra_groups=[],
                              capture_output=True, text=True, timeout=30)

    def test_a_member_may_operate_until_a_reload_takes_that_away(self):
        self.serve(self.GROUP)
        done = self.as_member("queue", "suspend", "local")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("nobody", self.queue("local")["suspension"]["by"])
        self.assertIn("nobody", self.cli("audit")[0]["user"])
        self.reload("")
        done = self.as_member("queue", "resume", "local")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "(?i)permission|group")
        self.reload(self.GROUP)
        self.assertEqual(self.as_member("queue", "resume", "local").returncode, 0)
