"""Journal reports: their form, and that none is lost."""
import re

from disclaimers import read
from rig import Check, Load, connector, entry, eventually, letter

JOURNAL = entry("rule", name="all", journal="archive@example.net")


class Journal(Check):
    def start(self, *sections):
        self.archive = self.hop()
        return self.relay(connector("archive", self.archive, domains=["example.net"]), JOURNAL, *sections)

    def test_the_report_names_every_recipient_and_holds_the_original(self):
        self.start(entry("group", address="team@example.com", members=["ann@example.com", "cy@example.org"]),
                   entry("mailbox", address="old@example.com", forward_to="new@example.org"),
                   entry("rule", name="more", recipient="example.org", journal="archive@example.net",
                         bcc="boss@example.org", append_text="Ltd"))
        message = letter("=?utf-8?q?Gr=C3=BC=C3=9Fe=0ABcc:_x@y?=", to="bob@example.org, team@example.com",
                         headers="Cc: old@example.com\r\n")
        self.send("bob@example.org", "team@example.com", "old@example.com", "di@example.org", message=message)
        self.drained()
        [report] = self.archive.mail
        envelope, original = read(report.data).get_payload()
        lines = envelope.get_content().splitlines()
        self.assertEqual(lines[:3], ["Sender: ann@example.com", "Subject: Grüße Bcc: x@y",
                                     "Message-Id: " + original.get_content()["Message-ID"]])
        self.assertCountEqual(lines[3:], [
            "To: bob@example.org", "To: ann@example.com, Expanded: team@example.com",
            "To: cy@example.org, Expanded: team@example.com", "Cc: new@example.org, Forwarded: old@example.com",
            "Bcc: di@example.org", "Bcc: boss@example.org"])
        self.assertEqual((original.get_content_type(), original.get_content().get_content().strip()),
                         ("message/rfc822", "Hello."))
        self.send("archive@example.net", message=report.data)
        self.drained()
        self.assertEqual(len(self.archive.mail), 2, "a report that comes back is not journaled")

    def test_a_member_who_is_also_blind_or_forwarded_has_a_line_for_each(self):
        self.start(entry("group", address="team@example.com", members=["old@example.com", "cy@example.org"]),
                   entry("mailbox", address="old@example.com", forward_to="new@example.org"))
        self.send("team@example.com", "cy@example.org", message=letter(to="team@example.com"))
        self.drained()
        self.assertCountEqual(read(self.archive.mail[0].data).get_payload(0).get_content().splitlines()[3:], [
            "To: cy@example.org, Expanded: team@example.com", "Bcc: cy@example.org",
            "To: new@example.org, Expanded: team@example.com", "To: new@example.org, Forwarded: old@example.com"])

    def test_a_refused_report_waits_beyond_the_expiry_and_raises_an_alert(self):
        self.archive = self.hop(script=lambda step, *_: step == "RCPT" and "550 5.2.2 The archive is full")
        self.serve(connector("out", self.hop()), connector("archive", self.archive, domains=["example.net"]), JOURNAL,
                   '[retry]\nexpiry = "1s"\nmessage_interval = "500ms"')
        self.send()
        [problem] = eventually(lambda: self.problems("journal_refused"), "status names it")
        self.assertEqual((problem["alert"]["kind"], "archive is full" in problem["explanation"]), ("journal", True))
        eventually(lambda: self.listed("message", source="journal", expires=None)["retry_count"] >= 3, "it is retried")
        self.archive.script = lambda *_: None
        self.cli("message", "retry", "--filter", "source -eq 'journal'")
        self.drained()
        self.assertEqual((len(self.archive.mail), self.inbox(), self.problems("journal_refused")), (1, [], []))

    def test_a_report_for_an_unknown_mailbox_waits_until_it_exists(self):
        rule = entry("rule", name="all", journal="archive@example.com")
        next_hop = self.relay(rule)
        self.send()
        eventually(lambda: self.problems("journal_refused"), "status names it")
        self.reload(connector("out", next_hop), rule, entry("mailbox", address="archive@example.com"))
        self.inbox("archive", 1)

    def test_kills_lose_no_report(self):
        next_hop = self.start(entry("rule", name="legal", append_text="Ltd"))
        with Load(self.port, 4) as load:
            for _ in range(8):
                load.wait_for_more(15)
                self.crash_and_recover()
        self.drained()
        for hop in self.archive, next_hop:
            arrived = {int(re.search(rb"Subject: (.*)\r", one.data)[1]) for one in hop.mail}
            self.assertEqual(set(load.accepted) - arrived, set())
        self.assertEqual({one.data.count(b"\r\nLtd\r\n") for one in next_hop.mail}, {1})
