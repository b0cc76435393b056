"""A backup, or a stopped server's folder, is a whole queue wherever it is put."""
import fcntl
import os
import shutil
import signal
import subprocess
import unittest

from rig import FAST_RETRY, Load, connector, eventually
from rig.backlog import Backlog


class Backups(Backlog):
    def restore(self, name):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.data)
        (self.folder / name).rename(self.data)
        self.serve()

    def test_a_backup_brings_back_the_queue_its_state_and_its_history(self):
        self.fill(30)
        first = next(iter(self.sent))
        self.tracked(first, "RECEIVE")
        result = self.cli("storage", "backup", self.folder / "copy")
        self.assertEqual((result["healthy"], result["message_count"]), (True, 30))
        self.assertEqual((self.folder / "copy").stat().st_mode & 0o077, 0)
        self.assertIn("storage backup", [entry["action"] for entry in self.cli("audit")])
        self.release()
        self.restore("copy")
        self.queue("out", status="suspended", message_count=30)
        self.tracked(first, "RECEIVE")
        self.assertIn("queue suspend", [entry["action"] for entry in self.cli("audit")])
        self.assertEqual(self.release(), set(self.sent))

    def test_a_backup_that_is_copied_over_a_crashed_folder_resends_its_mail(self):
        self.fill(3)
        self.cli("storage", "backup", self.folder / "copy")
        self.release()
        self.stop(signal.SIGKILL)
        for log in self.data.glob("queue.db-*"):
            log.unlink()
        shutil.copytree(self.folder / "copy", self.data, dirs_exist_ok=True)
        self.serve()
        self.assertEqual(self.release(), set(self.sent))

    def test_backups_and_checks_are_sound_while_large_mail_comes_and_goes(self):
        self.relay()
        with Load(self.port, 4) as load:
            for number in range(8):
                load.wait_for_more(7)
                self.assertTrue(self.cli("storage", "backup", self.folder / f"copy{number}")["healthy"])
                self.assertTrue(self.cli("storage", "check")["healthy"])

    def test_body_files_stay_while_a_backup_runs_and_go_afterwards(self):
        self.fill(12)
        bodies = os.open(self.data / "bodies", os.O_RDONLY)
        fcntl.flock(bodies, fcntl.LOCK_SH)
        self.release()
        self.assertEqual(len(os.listdir(bodies)), 2)
        os.close(bodies)
        eventually(lambda: not os.listdir(self.data / "bodies"), "the files are removed")

    def test_it_writes_over_nothing_and_an_unfinished_one_is_no_queue(self):
        self.fill(5)
        self.assertIn("no empty folder", self.run_cli("storage", "backup", self.folder).stderr)
        self.assertIn("inside the data folder", self.run_cli("storage", "backup", self.data / "bodies/x").stderr)
        self.cli("storage", "backup", f"{self.folder}/copy/")
        (self.folder / "copy/queue.db").rename(self.folder / "copy/queue.db.unfinished")
        done = self.run_cli("storage", "check", self.folder / "copy")
        self.assertEqual((done.returncode, "never finished" in done.stderr), (1, True))

    def test_a_damaged_body_is_named_and_the_rest_is_copied(self):
        self.fill(5)
        next((self.data / "bodies").iterdir()).unlink()
        done = self.run_cli("storage", "backup", self.folder / "copy")
        self.assertEqual((done.returncode, [given for given in self.sent if given in done.stdout]),
                         (1, [list(self.sent)[3]]))
        self.restore("copy")
        self.assertEqual(len(self.release()), 4)

    @unittest.skipUnless(os.geteuid() == 0, "needs root to become another user")
    def test_a_folder_works_at_another_path_for_another_user(self):
        for how in signal.SIGTERM, signal.SIGKILL:
            with self.subTest(how.name):
                self.doCleanups()
                self.setUp()
                self.fill(12)
                self.stop(how)
                home = self.folder / "new home"
                subprocess.run(["cp", "-r", self.data, home], check=True)
                subprocess.run(["chown", "-R", "nobody:", home], check=True)
                shutil.rmtree(self.data)
                self.configure(connector("out", self.next_hop), FAST_RETRY, data_dir=home.name)
                self.cli("storage", "salvage") if how == signal.SIGKILL else self.cli("storage", "check")  # as root
                self.command[0] = shutil.copy(self.command[0], self.folder)
                self.command[:0] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
                self.serve()
                self.assertEqual(self.release(), set(self.sent))
                self.assertNotIn("error", self.log())
