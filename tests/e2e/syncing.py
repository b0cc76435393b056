"""250 means synced: a sync that fails accepts nothing, loses nothing, and is recovered from."""
import os
import subprocess
from pathlib import Path
from unittest import mock

from rig import Check, eventually, filler, letter, stuffed


class FailingSync(Check):
    def setUp(self):
        super().setUp()
        library, self.fault = self.folder / "failing_sync.so", self.folder / "fault"
        source = Path(__file__).parent / "rig/failing_sync.c"
        subprocess.run(["clang-19", "-shared", "-fPIC", "-o", library, source], check=True)
        with mock.patch.dict(os.environ, LD_PRELOAD=str(library), FAIL_SYNC_WHILE=str(self.fault)):
            self.next_hop = self.relay(up=False)

    def test_new_mail_is_refused_and_queued_mail_waits_until_the_disk_is_back(self):
        self.send(message=letter("before"))
        self.fault.touch()
        for body in b"small\r\n", filler(600_000):
            client = self.client()
            client.envelope()
            client.expect(stuffed(letter("refused", body)), "45")
        self.assertIn("cannot be written", self.run_cli("status").stdout)
        self.fault.unlink()
        self.next_hop.start()
        eventually(lambda: self.run_cli("status").returncode == 0, "the server recovers")
        self.send(message=letter("after"))
        self.drained()
        self.assertEqual(self.next_hop.subjects(), ["after", "before"])
        self.assertEqual(list((self.folder / "data/bodies").iterdir()), [])
