"""A shadow copy goes only on proof, is made again when it is lost, and covers mail by every way in."""
import base64
import re
import shutil
import signal
import sqlite3
import subprocess
import urllib.error
import urllib.request
from contextlib import closing

from rig import SENDER, letter
from rig.console import OF_AN_ORGANIZATION
from rig.folders import STORE
from rig.loopback import free_port
from rig.organization import Copying, soon


def records(server):
    with closing(sqlite3.connect(f"file:{server.folder}/data/queue.db?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM copy").fetchone()[0]


def get(port, path, token=""):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": "Bearer " + token})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


class Proof(Copying):
    def test_mail_that_a_restored_disk_lacks_is_delivered_from_its_copies(self):
        self.begin(takeover_after="1h")
        self.one.stop()
        shutil.copytree(self.one.folder / "data", self.folder / "snapshot")
        self.one.serve()
        subjects = self.queue_up(self.one, 30)
        self.one.destroy()
        shutil.copytree(self.folder / "snapshot", self.one.folder / "data")
        self.one.serve()
        soon(lambda: self.one.copies() == 30, "the holder has taken them over, and made copies in its turn")
        self.assertIn("no trace of that mail", self.two.log())
        self.assert_arrive_once(subjects)

    def test_the_proof_outlasts_a_restart_and_then_goes(self):
        self.begin(takeover_after="1h", on_failure="accept", return_wait="1s")
        subjects = self.queue_up(self.one, 5)
        self.two.stop()
        self.outside.start()
        self.one.drained()
        self.one.stop()
        self.one.serve()
        self.assertEqual(records(self.one), 5)
        self.two.serve()
        soon(lambda: self.two.copies() == 0 and records(self.one) == 0, "copies and records go")
        self.two.drained()
        self.assertEqual(self.outside.subjects(), subjects)

    def test_a_suspended_queue_s_mail_stays_suspended(self):
        self.begin()
        before = self.one.send()
        self.one.cli("queue", "suspend", "out", "--reason", "audit")
        self.pass_a_round()
        after = self.one.send()
        self.one.destroy()
        for given in before, after:
            self.assertIn("queue out of one.test was suspended: audit",
                          soon(lambda: [one for one in self.two.found("why", given)
                                        if one["cause"] == "message_suspended"], "it is taken over")[0]["explanation"])
        self.outside.start()
        self.two.cli("message", "resume", before, after)
        self.outside.wait(2)


class MadeAgain(Copying):
    def test_after_the_holder_is_rebuilt(self):
        self.begin(takeover_after="2s")
        subjects = self.queue_up(self.one, 30)
        self.two.destroy()
        soon(lambda: self.one.cli("topology")["without_copy"] == 30, "they are counted")
        self.assertIn("30 queued messages", self.one.problems("mail_without_copy")[0]["explanation"])
        self.two.serve()
        soon(lambda: self.two.copies() == 30 and not self.one.problems("mail_without_copy"), "they are copied again")
        self.one.destroy()
        self.assert_arrive_once(subjects)

    def test_after_a_takeover(self):
        self.begin(members=3)
        subjects = self.queue_up(self.one, 30)
        self.one.destroy()
        soon(lambda: self.three.copies() == 30, "the new owner has copies made")
        self.two.destroy()
        self.assert_arrive_once(subjects)

    def test_two_servers_that_take_a_message_over_in_turn_do_not_both_give_it_up(self):
        self.begin(members=2, on_failure="accept")
        subjects = self.queue_up(self.one, 5)
        for gone, other in (self.one, self.two), (self.two, self.one):
            gone.stop(signal.SIGKILL)
            soon(lambda: len(other.cli("message", "list")) == 5, "the takeover")
            gone.serve()
            soon(lambda: gone.copies() == 5 and not gone.cli("message", "list"), "it holds only copies")
        self.assert_arrive_once(subjects)

    def test_a_report_and_each_part_of_a_divided_message(self):
        self.shared = ('[[rule]]\nname = "no"\nrecipient = "c@example.org"\nsubject = "hello"\nreject = "No"\n'
                       '[[rule]]\nname = "mark"\nrecipient = "b@example.org"\nset_header = "X-Mark: b"\n')
        self.begin(takeover_after="2s")
        self.one.send("a@example.org", "b@example.org", "c@example.org", sender="zed@example.net")
        self.one.queue("out", message_count=3)
        self.two.destroy()
        self.two.serve()
        soon(lambda: self.two.copies() == 3, "they are copied again")
        self.one.destroy()
        self.outside.start()
        soon(lambda: len(self.outside.mail) == 3, "the takeover")
        self.two.drained()
        self.assertEqual({address: mail.get_all("X-Mark") for address, mail in self.outside.copies().items()},
                         {"a@example.org": None, "b@example.org": ["b"], "zed@example.net": None})

    def test_mail_from_sendmail_pickup_and_the_api_has_one_at_once(self):
        port = free_port()
        self.begin(own=f'[pickup]\ndirectory = "pickup"\n[console]\naddress = "127.0.0.1:{port}"\n')
        subprocess.run([*self.one.command, "sendmail", "bob@example.org"], input=letter("sendmail"), check=True)
        soon((self.one.folder / "pickup").is_dir, "the folder is made")
        (self.one.folder / "pickup/a.eml").write_bytes(letter("pickup"))
        self.one.queue("out", message_count=2)
        token = self.one.cli("token", "create", "app", "--role", "sender")["token"]
        for subject, key in ("api", ""), ("keyed", ', "idempotency_key": "k"'):
            body = f'{{"from": "{SENDER}", "message": "{base64.b64encode(letter(subject)).decode()}"{key}}}'
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urllib.request.Request(
                f"http://127.0.0.1:{port}/api/v1/messages", body.encode(),
                {"Authorization": "Bearer " + token})).close()
        self.one.destroy()
        self.assert_arrive_once(["api", "keyed", "pickup", "sendmail"])


class Commands(Copying):
    def test_why_knows_of_the_copy_on_both_sides(self):
        self.begin(takeover_after="1h")
        given = self.one.send(message=letter("precious"))
        self.assertIn("two.test holds its shadow copy", self.one.cause(given, "connect_failed")["steps"])
        self.assertIn("queued on one.test", self.two.cause("precious", "shadow_copy")["explanation"])
        soon(lambda: [(one["server"], one["cause"]) for one in self.two.cli("why", "precious", "--all-servers")]
             == [("two.test", "shadow_copy"), ("one.test", "connect_failed")], "both answer, between two attempts")
        self.assertIn("has not reached the organisation", self.two.run_cli("why", "other", "--all-servers").stderr)

    def test_a_takeover_by_command_needs_no_etcd(self):
        self.begin()
        subjects = self.queue_up(self.one, 3)
        self.assertIn("one.test answers", self.two.run_cli("takeover", "one").stderr)
        self.assertIn("not another member", self.two.run_cli("takeover", "two").stderr)
        self.cut(self.two, self.etcd)
        soon(lambda: self.two.problems("etcd_failed"), "etcd is gone")
        self.one.destroy()
        [problem] = soon(lambda: self.two.problems("owner_silent"), "status names it")
        self.assertTrue(problem["critical"])
        self.assertIn("`waypost takeover one.test`", problem["advice"])
        self.assertEqual(self.two.run_cli("drain", "--timeout", "1s").returncode, 1)
        self.assertEqual(self.two.cli("takeover", "one")["count"], 3)
        self.assert_arrive_once(subjects)

    def test_a_drain_moves_the_copies_that_the_server_holds(self):
        self.begin(members=3)
        subjects = self.queue_up(self.one, 10)
        self.assertEqual(self.two.copies(), 10)
        self.assertEqual(self.two.cli("drain")["copies"], [])
        self.assertEqual(self.three.copies(), 10)
        self.two.stop()
        self.one.destroy()
        self.assert_arrive_once(subjects)

    def test_one_of_a_pair_may_stop_while_the_owner_of_its_copies_answers(self):
        self.begin()
        self.queue_up(self.one, 2)
        self.assertIn("copies of 2 messages of one.test", self.two.run_cli("drain").stdout)
        self.assertTrue(self.two.cli("drain")["drained"])

    def test_readiness_metrics_alerts_and_doctor_follow_the_other_member(self):
        health, console = free_port(), free_port()
        self.begin(takeover_after="1s", own=(f'[health]\naddress = "127.0.0.1:{health}"\n'
                                             f'[console]\naddress = "127.0.0.1:{console}"\n'
                                             '[alerts]\ninterval = "1s"\ndelay = "0s"\ncommand = ["true"]\n' + STORE))
        token = self.one.cli("token", "create", "m", "--role", "viewer")["token"]
        self.one.send()
        self.assertEqual(get(health, "/readyz")[0], 200)
        self.assertLessEqual(OF_AN_ORGANIZATION,
                             set(re.findall(r"(?m)^\w+", get(console, "/api/v1/metrics", token)[1])))
        self.two.stop()
        soon(lambda: get(health, "/readyz")[0] == 503, "it is not ready, though no mail has been refused")
        self.assertFalse(self.one.status_report()["accepting"])
        wanted = {'waypost_member_up{member="two.test"} 0', "waypost_etcd_up 1", "waypost_shadow_copying_up 0",
                  "waypost_messages_without_copy 1"}
        soon(lambda: wanted <= set(get(console, "/api/v1/metrics", token)[1].splitlines()), "the metrics show it")
        soon(lambda: all(f'"{kind}"' in get(console, "/api/v1/alerts", token)[1] for kind in ("member", "copies")),
             "the alerts are on")
        self.assertLessEqual({("member", "failed"), ("copies", "failed"), ("etcd", "ok"), ("etcd", "warning")},
                             {(one["check"], one["verdict"]) for one in self.one.findings()})
        self.two.serve()
        soon(lambda: get(health, "/readyz")[0] == 200, "it is ready again, though no mail has come")
