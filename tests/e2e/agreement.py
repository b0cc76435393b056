"""For each way of getting stuck, status, the alert, the metrics and the console agree, and the advice works.

A method named stage_* gets mail stuck and returns how to mend the fault. Its decorator says what all must show.
"""
import re
import resource
import shlex
import threading

from rig import NO_RETRY, SENDER, connector, entry, eventually, filler, letter
from rig.browser import Browser
from rig.console import PROJECT, WithConsole
from rig.peers import whole_class
from rig.slapd import Slapd, person

QUICK = '[alerts]\ninterval = "100ms"\ndelay = "0s"\n'
SEND_AS_DENIED = "554 5.2.252 SendAsDenied; relay@example.com not allowed to send as scanner@example.net"
STAGED = {}


def shows(cause, alert, critical=True, saying="", advising=""):
    def register(stage):
        STAGED[stage.__name__.removeprefix("stage_")] = stage, cause, alert, critical, saying, advising
        return stage
    return register


class Agreement(WithConsole):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = Browser(whole_class(cls))

    def setUp(self):
        super().setUp()
        self.reply = lambda step, text, mail: None
        self.next_hop = self.hop(script=lambda *said: self.reply(*said))
        self.browser.begin(self, self.console_port)

    def sections(self, *more, stall_time="500ms", **out):
        out.setdefault("smart_hosts", [self.next_hop.address])
        out = connector("out", **{key: value for key, value in out.items() if value})
        return self.console, QUICK, NO_RETRY, f'[health]\nstall_time = "{stall_time}"', out, *more

    def answer(self, at, reply, sender=None):
        self.reply = lambda step, _, mail: reply if step == at and (sender is None or mail.sender == sender) else None
        return lambda: setattr(self, "reply", lambda *_: None)

    @shows("connect_failed", ("connector", "out"), saying="connection refused")
    def stage_a_host_that_is_down(self):
        self.next_hop.stop()
        self.serve(*self.sections())
        self.send()
        return self.next_hop.start

    @shows("stalled", ("connector", "out"), saying="has taken no mail for")
    def stage_a_host_that_hangs(self):
        over = threading.Event()
        self.addCleanup(over.set)
        self.reply = lambda step, *_: step == "CONNECT" and over.wait() and None
        self.serve(*self.sections())
        for _ in range(6):
            self.send()
        return lambda: self.answer("", None)

    @shows("dns_failed", ("connector", "out"), saying="DNS")
    def stage_a_name_without_an_address(self):
        self.serve(*self.sections(smart_hosts=[f"smtp.example.net:{self.next_hop.port}"]))
        self.dns.zone["smtp.example.net"] = "SERVFAIL"
        self.send()
        return lambda: self.dns.zone.update({"smtp.example.net": {"A": ["127.0.0.1"]}})

    @shows("dns_failed", ("connector", "out"), saying="did not answer")
    def stage_dns_that_is_down_for_delivery_by_mx(self):
        self.dns.zone["example.org"] = "TIMEOUT"
        self.configure(*self.sections(smart_hosts=None, port=self.next_hop.port), dns='timeout = "200ms"')
        self.serve()
        self.send()
        return lambda: self.dns.zone.update({"example.org": {"A": ["127.0.0.1"]}})

    @shows("tls_failed", ("connector", "out"), saying="STARTTLS")
    def stage_a_host_without_tls(self):
        self.serve(*self.sections(tls="required"))
        self.send()
        return lambda: setattr(self.next_hop, "tls", self.certificate())

    @shows("auth_failed", ("connector", "out"), saying="530", advising="`user`")
    def stage_a_host_that_wants_a_login(self):
        self.serve(*self.sections())
        mend = self.answer("MAIL", "530 5.7.57 Client not authenticated")
        self.send()
        return mend

    @shows("remote_deferred", ("connector", "out"), saying="4.4.62", advising="fault of the set-up")
    def stage_a_host_that_defers_everything(self):
        self.serve(*self.sections())
        mend = self.answer("RCPT", "451 4.4.62 Mail sent to the wrong Office 365 region. ATTR35")
        self.send()
        return mend

    @shows("remote_deferred", ("connector", "out"), saying="logon failure", advising="needs a mailbox")
    def stage_an_account_without_a_mailbox(self):
        self.serve(*self.sections())
        mend = self.answer(".", "430 4.2.0 STOREDRV; mailbox logon failure")
        self.send()
        return mend

    @shows("remote_deferred", ("connector", "out"), saying="5.1.8", advising="will not pass by itself")
    def stage_a_blocked_account(self):
        self.serve(*self.sections())
        mend = self.answer(".", "550 5.1.8 Access denied, bad outbound sender AS(42004)")
        for _ in range(8):
            self.send()
        return mend

    @shows("failed", ("failures", "out"), saying="5.6.0")
    def stage_a_run_of_failures(self):
        self.serve(*self.sections())
        mend = self.answer(".", "554 5.6.0 Invalid content")
        for _ in range(10):
            self.send()
        return mend

    @shows("sender_refused", ("sender", "scanner@example.net"), critical=False, saying="mail from scanner@example.net",
           advising="about the sender")
    def stage_one_refused_sender(self):
        self.serve(*self.sections())
        mend = self.answer(".", SEND_AS_DENIED, sender="scanner@example.net")
        for _ in range(12):
            self.send(sender="scanner@example.net")
        return mend

    @shows("copy_refused", ("bcc", "archive"), critical=False, saying="5.2.2")
    def stage_a_refused_blind_copy(self):
        self.serve(*self.sections(entry("rule", name="archive", bcc=["vault@example.net"])))
        self.reply = lambda step, text, _: "552 5.2.2 Full" if (step, text) == ("RCPT", "vault@example.net") else None
        self.send(SENDER)
        return lambda: self.answer("", None)

    @shows("journal_refused", ("journal", "archive"), critical=False, saying="5.2.2")
    def stage_a_refused_journal_report(self):
        self.serve(*self.sections(entry("rule", name="archive", journal="vault@example.net")))
        self.reply = lambda step, text, _: "552 5.2.2 Full" if (step, text) == ("RCPT", "vault@example.net") else None
        self.send(SENDER)
        return lambda: self.answer("", None)

    @shows("queue_suspended", ("suspension", "queues"), saying="upgrade")
    def stage_a_suspended_queue(self):
        self.serve(*self.sections())
        self.cli("queue", "suspend", "out", "--reason", "upgrade")
        self.send()

    @shows("message_suspended", None, critical=False)
    def stage_mail_that_a_rule_holds(self):
        self.serve(*self.sections(entry("rule", name="invoices", subject="hello", hold="Check it")))
        given = self.send()
        return lambda: self.follow(self.cause(given, "message_suspended")["advice"])

    @shows("no_route", ("route", "Unreachable"), saying="no connector matches")
    def stage_no_route(self):
        self.serve(*self.sections(domains=["example.net"]))
        self.send()
        return lambda: self.configure(*self.sections())

    @shows("agent_deferred", ("agent", "Submission"), saying="scanner is broken")
    def stage_an_agent_that_defers(self):
        self.serve(*self.sections(self.agent("scan", "echo scanner is broken >&2; exit 75")))
        self.send()
        return lambda: self.agent("scan", "exit 0")

    @shows("agent_running", ("agent", "scan"), critical=False, saying="Agent scan")
    def stage_an_agent_that_hangs(self):
        console, alerts, *rest = self.sections(self.agent("scan", "sleep 600"))
        self.serve(console, alerts + 'agent_time = "300ms"', *rest)
        self.send()
        return lambda: self.configure(*self.sections())

    @shows("directory_unavailable", ("directory", None), saying="connect")
    def stage_a_directory_that_is_down(self):
        slapd = Slapd(self, person("cy"), up=False)
        team = entry("group", address="team@example.com", members=["cy@example.com", "bob@example.org"])
        self.serve(*self.sections(slapd.directory(), team))
        self.send("team@example.com")
        return slapd.start

    @shows("policy_failed", ("milter", "policy service of rule grey"), saying="clients get 451")
    def stage_a_policy_service_that_is_down(self):
        self.serve(*self.sections(entry("rule", name="grey", policy_service=self.hop(up=False).address)))
        client = self.client()
        client.expect(f"MAIL FROM:<{SENDER}>", "250")
        client.expect("RCPT TO:<bob@example.org>", "451")
        return lambda: (self.reload(*self.sections()), self.send())

    @shows("milter_failed", ("milter", "milter scan"), saying="clients get 451")
    def stage_a_milter_that_is_down(self):
        milter = self.milter(up=False)
        self.serve(*self.sections(milter.entry()))
        self.client().expect(f"MAIL FROM:<{SENDER}>", "451")
        return lambda: milter.start() and self.send()

    @shows("poison", ("poison", "Poison"), saying="Poison holds 1 message")
    def stage_poison(self):
        self.serve(*self.sections())
        self.cli("queue", "suspend", "out")
        self.send(message=letter(body=filler(1_000_000)))
        [body] = (self.folder / "data/bodies").iterdir()
        body.rename(self.folder / "away")
        self.cli("queue", "resume", "out")
        return lambda: (self.folder / "away").rename(body)

    @shows("storage_failed", ("storage", "server"), saying="cannot be written")
    def stage_a_queue_that_cannot_be_written(self):
        self.serve(*self.sections())
        self.token("operator")
        usual = resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (32768, resource.RLIM_INFINITY))
        self.assertRaises(AssertionError, self.send, message=letter(body=filler(100_000)))

        def mend():
            resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, usual)
            eventually(lambda: self.status_report()["accepting"], "the server has recovered")
            self.send()
        return mend

    @shows("reload_failed", ("configuration", "server"), critical=False, saying="nonsense")
    def stage_a_failed_reload(self):
        self.serve(*self.sections())
        self.configure(*self.sections("nonsense = 1"))
        self.run_cli("config", "reload")
        return lambda: self.configure(*self.sections()) or self.send()

    @shows("config_changed", ("configuration", "server"), critical=False, saying="waypost.toml")
    def stage_an_edit_without_a_reload(self):
        self.serve(*self.sections())
        self.configure(*self.sections(cost=2))
        return self.send

    def follow(self, advice):
        """Runs each command of the advice, except those that end mail or need a value from the operator."""
        for command in re.findall(r"`waypost ([^`]+)`", advice):
            if not re.search(r"remove|export|trace|storage|suspend ", command):
                self.assertNotEqual((done := self.run_cli(*shlex.split(command))).returncode, 2, done.stderr)

    def agree(self, stage, cause, alert, critical, saying, advising):
        mend = stage(self)

        def shown():
            found = [one for one in self.problems(cause) if one["critical"] == critical
                     and saying in one["explanation"] and bool(one["alert"]) == bool(alert)]
            return found and found[0]

        problem = eventually(shown, f"status shows {cause}")
        self.assertIn(advising, problem["advice"])

        def both_forms():
            report, text = self.status_report(), self.run_cli("status")
            return text.stdout.startswith(report["headline"]) and (report, text)

        status, printed = eventually(both_forms, "status says the same as text and as JSON")
        self.assertEqual((status["healthy"], printed.returncode), (not critical, int(critical)), printed.stdout)
        self.assertFalse(critical and "flowing" in status["headline"])

        if alert:
            self.assertEqual(problem["alert"], {"kind": alert[0], "about": alert[1] or problem["alert"]["about"]})
            eventually(lambda: [one for one in self.api("GET", "alerts")
                                if problem["alert"].items() <= one.items() and saying in one["text"]], "the alert")
        severity = "critical" if critical else "alerting" if alert else "warning"
        metrics = self.http("GET", "/metrics").text
        self.assertIn(f'waypost_problems{{cause="{cause}",severity="{severity}"}}', metrics)
        self.assertIn(f"\nwaypost_healthy {int(not critical)}\n", metrics)
        self.assertIn(f'waypost_connector_up{{connector="out"}} {int(alert != ("connector", "out"))}\n', metrics)

        self.browser.sign_in(self.token("operator"))
        self.browser.see(cause.replace("_", " "), f".finding .badge.{'bad' if critical else 'warn'}")
        self.browser.see(saying, ".finding")
        self.assertEqual(bool(self.browser.text(".verdict.bad")), critical)
        if critical:
            self.browser.see(status["headline"], ".verdict")

        taken = len(self.next_hop.mail)
        if mend:
            mend()
        self.follow(problem["advice"])
        self.next_hop.wait(taken + 1)
        self.drained()
        eventually(lambda: self.status_report()["problems"] == [], "the problem is gone")
        eventually(lambda: self.api("GET", "alerts") == [], "the alert has ended")
        self.assertEqual(self.status_report()["headline"], "Mail is flowing.")

    def test_every_cause_on_the_troubleshooting_page_is_staged(self):
        page = (PROJECT / "docs/jobs/troubleshooting.md").read_text()
        rows = page.partition("| Symptom | Cause | See |")[2].partition("\n\n")[0].splitlines()
        listed = {cause for row in rows[2:] for cause in re.findall(r"`(\w+)`", row.split("|")[2])}
        # `why` alone knows of mail that is gone or was never accepted: see advice.py. The flood brake is in there too.
        self.assertEqual(listed - {"refused", "removed", "flood"}, {staged[1] for staged in STAGED.values()})


for name, staged in STAGED.items():
    setattr(Agreement, "test_" + name, lambda self, staged=staged: self.agree(*staged))
