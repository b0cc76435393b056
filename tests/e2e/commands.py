"""The commands that show queues and messages, and the socket that they use."""
import os
import stat

from rig import NO_RETRY, SENDER, Check, letter


class Usage(Check):
    def test_help_and_version(self):
        for option, wanted in (("--help", r"(?s)serve.*queue|queue.*serve"), ("--version", r"\d+\.\d+\.\d+")):
            done = self.run_cli(option)
            self.assertEqual(done.returncode, 0, option)
            self.assertRegex(done.stdout, wanted)

    def test_bad_usage_exits_2_and_an_unknown_id_1(self):
        self.serve()
        for words, code in ((["frobnicate"], 2), (["queue", "show"], 2), (["queue", "show", "nowhere"], 1),
                            (["message", "show", "nothing"], 1)):
            with self.subTest(words):
                done = self.run_cli(*words)
                self.assertEqual((done.returncode, done.stdout), (code, ""))
                self.assertTrue(done.stderr)


class Reading(Check):
    def setUp(self):
        super().setUp()
        self.next_hop = self.relay(retry=NO_RETRY, up=False)
        self.given = self.send(message=letter("=?utf-8?q?Gr=C3=BC=C3=9Fe?="))
        self.queue("out", status="retry")

    def shows_the_waiting_message(self):
        self.assertLessEqual({"Submission", "Unreachable", "out"}, {q["id"] for q in self.cli("queue", "list")})
        queue = self.cli("queue", "show", "out")
        self.assertEqual((queue["kind"], queue["connector"], queue["message_count"]), ("remote", "out", 1))
        [message] = self.cli("message", "show", self.given)
        self.assertEqual([message[key] for key in ("queue", "from", "subject", "client_ip")],
                         ["out", SENDER, "Grüße", "127.0.0.1"])
        self.assertEqual([r["address"] for r in message["recipients"]], ["bob@example.org"])
        self.assertEqual([m["id"] for m in self.cli("message", "list", "--queue", "out")], [self.given])
        self.assertEqual(self.cli("message", "list", "--queue", "Unreachable"), [])

    def test_while_the_server_runs(self):
        self.shows_the_waiting_message()
        self.assertIn(str(self.next_hop.port), self.cli("queue", "show", "out")["last_error"])

    def test_while_the_server_is_stopped(self):
        self.assertEqual(self.stop(), 0)
        self.shows_the_waiting_message()

    def test_people_get_text(self):
        for words, fact in ((["queue", "list"], "Unreachable"), (["queue", "show", "out"], str(self.next_hop.port)),
                            (["message", "list"], "Grüße"), (["message", "show", self.given], "bob@example.org")):
            with self.subTest(words):
                text = self.run_cli(*words).stdout
                self.assertIn(fact, text)
                self.assertNotIn(text[0], "[{")


class Unroutable(Check):
    def test_it_waits_with_its_reason(self):
        self.serve()
        [recipient] = self.message(self.send("bob@example.org", SENDER), queue="Unreachable")["recipients"]
        self.assertEqual(recipient["address"], "bob@example.org")
        self.assertIn("connector", recipient["last_error"])
        self.inbox(count=1)


class AdminSocket(Check):
    def test_only_the_servers_user_can_open_it(self):
        self.addCleanup(os.umask, os.umask(0))
        self.serve()
        found = (self.folder / "data/admin.sock").stat()
        self.assertTrue(stat.S_ISSOCK(found.st_mode))
        self.assertEqual((found.st_uid, found.st_mode & 0o077), (os.geteuid(), 0))

    def test_its_path_may_be_longer_than_a_socket_address(self):
        data_dir = "/".join(["long" * 25] * 3)
        self.configure(data_dir=data_dir)
        self.serve()
        self.message(self.send(), queue="Unreachable")
        self.assertTrue((self.folder / data_dir / "admin.sock").is_socket())
