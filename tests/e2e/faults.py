"""A disk that fails or is full, or a lack of descriptors, refuses new mail for a while and costs nothing else."""
import errno
import os
import resource
import signal
import unittest

from rig import connector, eventually
from rig.faults import ANY_CALL, HANG, LARGE, LOCAL, READ, REMOTE, SYNC, WRITE, FaultCheck

NO_DISK_CHECK = "[back_pressure]\nfree_disk = 0"  # or mail would be refused long before the disk is full


class FailingDisk(FaultCheck):
    def refuses_and_recovers(self, kinds):
        self.start()
        self.cli("queue", "suspend", "out")
        self.assertNotIn(None, self.offer_each_kind())
        self.fail_calls(kinds)
        self.assertEqual(self.offer_each_kind(), [None] * 3)
        self.status_says("Input/output error")
        self.end_fault()
        eventually(lambda: not self.problems("storage_failed"), "the queue can be written")
        self.cli("queue", "resume", "out")
        self.expect_recovery()
        self.assertEqual(len(list((self.folder / "data/bodies").iterdir())), 1, "only the bounced one is kept")

    def test_syncs(self):
        self.refuses_and_recovers(SYNC)

    def test_writes(self):
        self.refuses_and_recovers(WRITE)

    def test_every_call(self):
        self.refuses_and_recovers(ANY_CALL)

    def test_a_delivery_whose_result_cannot_be_stored_is_not_repeated(self):
        self.start()
        self.next_hop.script = lambda step, *_: self.fail_calls(SYNC) if step == "." else None
        self.offer(REMOTE)
        eventually(lambda: self.plan.failed >= 6, "the server has tried again and again to store the result")
        self.next_hop.script = lambda *_: None
        self.end_fault()
        self.expect_recovery()

    def test_body_files_that_cannot_be_written_hold_up_no_small_message(self):
        self.start()
        self.fail_calls(WRITE, "data/bodies/*")
        self.assertIsNone(self.offer(REMOTE, size=LARGE))
        self.assertIsNotNone(self.offer(REMOTE))
        self.status_says("Input/output error")
        self.end_fault()
        self.assertIsNotNone(self.offer(REMOTE, size=LARGE))
        self.assertNotIn("Input/output error", self.status())
        self.expect_recovery()

    def unreadable_queued_mail_waits(self, paths):
        self.start()
        self.queue_each_kind()
        self.stop()
        self.serve()  # so that nothing is in memory
        self.fail_calls(READ, paths)
        self.run_cli("queue", "resume", "Submission")
        self.status_says("Input/output error")
        self.end_fault()
        eventually(lambda: self.run_cli("queue", "resume", "Submission").returncode == 0, "commands work again")
        self.expect_recovery()

    def test_an_unreadable_body_file_is_not_taken_for_damaged(self):
        self.unreadable_queued_mail_waits("data/bodies/*")

    def test_an_unreadable_database_is_not_taken_for_damaged(self):
        self.unreadable_queued_mail_waits("data/queue.db*")

    def test_a_maildir_whose_syncs_fail_gets_one_copy(self):
        self.start()
        self.fail_calls(SYNC, "mail/*/new")
        self.offer(LOCAL)
        eventually(lambda: self.plan.failed >= 2, "the delivery has failed twice")
        self.status_says("Input/output error")
        self.end_fault()
        self.expect_recovery()

    def test_a_broken_maildir_waits_alone_and_is_not_said_to_pass(self):
        self.start()
        (self.folder / "mail/example.com").mkdir(parents=True, exist_ok=True)
        (self.folder / "mail/example.com/cy").touch()
        given = self.send(LOCAL, "ann@example.com")
        self.tracked(given, "DEFER")
        self.assertEqual(len(self.inbox()), 1)
        eventually(lambda: "seldom passes by itself" in self.cli("why", given)[0]["advice"], "why says so")

    def test_a_kill_while_the_last_maildir_is_written_repeats_no_copy(self):
        self.start()
        self.fail_calls(SYNC, "mail/*/tmp/*", first=2, error=HANG)
        self.send(LOCAL, "ann@example.com")
        eventually(lambda: self.plan.failed, "the second copy is being synced")
        self.server.kill()
        self.server.wait()
        self.end_fault()
        self.serve()
        self.drained()
        self.assertEqual(sorted(path.parts[-3] for path in self.folder.glob("mail/*/*/new/*")), ["ann", "cy"])
        self.assertEqual(list(self.folder.glob("mail/*/*/tmp/*")), [])

    def test_a_kill_before_the_commit_of_deliveries_repeats_none_but_a_replay_does(self):
        self.start('[undo]\nkeep_delivered = "1h"')

        def hang_after_the_first(step, *_):
            if step == "." and not self.next_hop.mail:
                self.fail_calls(WRITE, "data/queue.db-wal", error=HANG)

        self.next_hop.script = hang_after_the_first
        given = self.offer(REMOTE)
        eventually(lambda: self.plan.failed and (self.folder / "data/delivered").stat().st_size, "the commit hangs")
        self.server.kill()
        self.server.wait()
        self.end_fault()
        self.serve()
        self.drained()
        self.assertEqual(len(self.next_hop.mail), 1)
        self.assertIn("just before the server crashed", self.cli("why", given)[0]["explanation"])
        self.cli("message", "replay", given)
        eventually(lambda: len(self.next_hop.mail) == 2, "the replay")

    def test_unreadable_tracking_is_not_thrown_away(self):
        self.start()
        given = self.offer(REMOTE)
        self.tracked(given, "SEND")
        self.stop()
        for number in range(1, 7):
            self.fail_calls(READ, "data/tracking/*", first=number, last=number)
            self.serve()
            self.offer(REMOTE)
            eventually(self.is_idle_and_well, "the message has left")
            self.assertEqual(self.stop(), 0)
            self.assertEqual(self.plan.failed, 1)
        self.tracked(given, "SEND")

    def test_a_quota(self):
        self.start()
        self.fail_calls(WRITE, "@(data|mail)*", error=errno.EDQUOT)
        self.assertEqual(self.offer_each_kind(), [None] * 3)
        self.status_says("quota")
        self.end_fault()
        self.expect_recovery()


class FullDisk(FaultCheck):
    def expect_commands_to_read(self):
        self.assertEqual(self.queue("Submission")["message_count"], 3)
        messages = self.cli("message", "list")
        self.assertEqual(len(messages), 3)
        self.cause(messages[0]["id"], "queue_suspended")
        self.assertIn("It holds 3 messages", self.status())

    def fill_while_stopped(self, size, how=signal.SIGTERM):
        self.small_disk("data", size)
        self.start(NO_DISK_CHECK)
        self.queue_each_kind()
        self.stop(how)
        self.fill("data")

    def test_back_pressure_refuses_mail_and_queued_mail_leaves(self):
        self.small_disk("data", "300m")
        self.start()
        self.queue_each_kind()
        self.fill("data")
        self.status_says("of disk is free")
        self.assertEqual(self.offer_each_kind(), [None] * 3)
        eventually(lambda: self.run_cli("queue", "resume", "Submission").returncode == 0, "the reserve is used")
        eventually(lambda: len(self.arrivals()) == 6, "queued mail leaves the full disk")
        self.make_room("data")
        self.expect_recovery()

    def test_without_back_pressure_and_without_a_reserve(self):
        self.small_disk("data", "8m")
        self.start(NO_DISK_CHECK)
        self.queue_each_kind()
        self.fill("data")
        self.assertIsNone(self.offer(REMOTE, size=200_000))
        self.assertIsNone(self.offer(REMOTE, size=9_000_000))
        self.fill("data")
        self.expect_commands_to_read()
        self.make_room("data")
        eventually(lambda: self.run_cli("queue", "resume", "Submission").returncode == 0, "commands work again")
        self.expect_recovery()

    def test_mail_itself_fills_the_disk(self):
        self.small_disk("data", "120m")  # an empty queue may keep 32 MB, in its log and as spare pages
        self.start('[back_pressure]\nfree_disk = "24MB"\ndelay = "10ms"')
        self.next_hop.stop()
        while self.offer(REMOTE, size=200_000):
            self.assertLess(len(self.promised), 600)
        self.status_says("of disk is free")
        self.next_hop.start()
        self.expect_recovery()

    def test_commands_read_after_a_stop(self):
        self.fill_while_stopped("8m")
        self.expect_commands_to_read()

    def test_commands_read_after_a_crash(self):
        self.fill_while_stopped("8m", signal.SIGKILL)
        self.expect_commands_to_read()

    def test_a_start_uses_the_reserve_to_deliver_queued_mail(self):
        self.fill_while_stopped("200m")
        self.serve()
        self.cli("queue", "resume", "Submission")
        self.expect_recovery()

    def test_a_start_without_a_reserve_refuses_mail_until_there_is_room(self):
        self.fill_while_stopped("8m")
        self.serve()
        self.assertEqual(self.offer_each_kind(), [None] * 3)
        self.expect_commands_to_read()
        self.status_says("cannot be written")
        self.make_room("data")
        eventually(lambda: self.run_cli("queue", "resume", "Submission").returncode == 0, "commands work again")
        self.expect_recovery()

    def test_of_the_maildirs(self):
        self.small_disk("mail", "8m")
        self.start()
        self.fill("mail")
        self.assertNotIn(None, self.offer_each_kind())
        self.next_hop.wait(2)
        self.status_says("No space left on device")
        self.make_room("mail")
        self.expect_recovery()
        self.assertEqual(list(self.folder.glob("mail/*/*/tmp/*")), [])

    def test_of_tracking_and_the_logs_holds_up_no_mail(self):
        (self.folder / "data").mkdir()
        disks = "data/tracking", "data/logs", "data/audit"
        for name in disks:
            self.small_disk(name, "1m")
            self.fill(name)
        self.start('[log]\nfile = "data/logs/main.log"')
        self.assertNotIn(None, self.offer_each_kind())
        self.cli("queue", "retry", "out")
        eventually(self.is_idle_and_well, "all mail leaves")
        self.status_says("Tracking is losing events")
        eventually(lambda: "audit log cannot be written" in self.log(), "the log goes to standard error")
        for name in disks:
            self.make_room(name)
        self.tracked(self.offer(REMOTE), "SEND")
        self.assertEqual(self.problems("tracking_failed"), [])
        self.assertIn("Tracking lacks some events", self.run_cli("why", "nobody@example.org").stderr)
        self.expect_recovery()
        self.assertIn("stopped", (self.folder / "data/logs/main.log").read_text())


@unittest.skipIf(os.environ.get("WAYPOST_SANITIZER") == "asan", "UBSan needs a pipe to check a virtual call")
class NoDescriptors(FaultCheck):
    def limit_descriptors(self, limit):
        hard = resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE)[1]
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (limit or hard, hard))

    def session_without_any(self):
        client = self.client(greeting=None)
        self.limit_descriptors(3)
        return client

    def test_new_clients_and_commands_are_told_at_once(self):
        self.start(top_level="threads = 8")
        self.cli("status")  # the port is open before the start is over
        used = {int(name) for name in os.listdir(f"/proc/{self.server.pid}/fd")}
        self.limit_descriptors(min(set(range(len(used) + 1)) - used))
        clients = [self.client(greeting=None) for _ in range(30)]  # the first take any that the start has since closed
        self.assertEqual({client.banner[:3] for client in clients[10:]}, {"421"})
        self.status_says("Too many open files")
        self.limit_descriptors(None)
        self.expect_recovery()

    def test_a_large_message_is_refused(self):
        self.start()
        self.assertIsNone(self.offer(REMOTE, size=LARGE, client=self.session_without_any()))
        self.limit_descriptors(None)
        self.expect_recovery()

    def test_deliveries_wait_and_dns_works_afterwards(self):
        self.dns.zone = {"example.org": {"MX": [(1, "mx.example.org")]}, "mx.example.org": {"A": ["127.0.0.1"]}}
        self.start(connector("mx", domains=["example.org"], port=self.next_hop.port), top_level="threads = 1")
        self.assertIsNotNone(self.offer(REMOTE, LOCAL, client=self.session_without_any()))
        for queue in "local", "mx/example.org":
            eventually(lambda: f"queue {queue} waits" in self.log(), f"{queue} fails")
        self.limit_descriptors(None)
        self.expect_recovery()

    def test_an_agent_that_cannot_start_puts_mail_off(self):
        self.start(self.agent("pass", "true"))
        given = self.offer(REMOTE, client=self.session_without_any())
        eventually(lambda: f"DEFER {given}" in self.log(), "the message is put off")
        self.limit_descriptors(None)
        self.expect_recovery()

    def test_connections_leave_enough_for_deliveries_and_commands(self):
        self.start(top_level="threads = 2")
        early = self.client(greeting=None)
        self.limit_descriptors(200)
        crowd = [self.client(greeting=None) for _ in range(220)]
        self.assertEqual({client.banner[:3] for client in crowd}, {"220", "421"})
        self.assertIsNotNone(self.offer(REMOTE, LOCAL, size=LARGE, client=early))
        eventually(lambda: len(self.arrivals()) == 2, "mail is delivered meanwhile")
        self.assertIn("file descriptors", self.problems("out_of_descriptors")[0]["explanation"])
        for client in crowd:
            client.close()
        self.expect_recovery()
