"""`waypost report`, the lists of devices to look at, and the monthly mail."""
import csv
import datetime
import sqlite3

from rig import TLS, Check, entry, eventually

TODAY = datetime.date.today()
LAST_MONTH = TODAY.replace(day=1) - datetime.timedelta(days=1)


def add_past_mail(check, name, day, messages):
    """Writes the rows of one client's day, as the server would have."""
    def number(date):
        return (date - datetime.date(1970, 1, 1)).days

    starts = day, day.replace(day=min((day.day - 1) // 10, 2) * 10 + 1), day.replace(day=1)
    with sqlite3.connect(check.folder / "data/totals.db") as database:
        database.executemany("INSERT INTO total VALUES (?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0, 0, 0, ?, 0)",
                             [(kind, span, number(start), key, messages, number(day) * 86_400_000)
                              for kind, key in ((0, name), (5, "")) for span, start in enumerate(starts)])
    database.close()


class Totals(Check):
    def setUp(self):
        super().setUp()
        self.certificate()
        self.next_hop = self.relay(TLS, entry("client", name="=nas", addresses="127.0.0.12"),
                                   entry("client", name="safe", addresses="127.0.0.13"),
                                   entry("client", name="old", addresses="127.0.0.14"), '[tracking]\nkeep = "1s"')
        self.next_hop.script = lambda step, *words: step == "RCPT" and "gone@" in str(words) and "550 5.1.1 No"
        for _ in range(2):
            self.client(source="127.0.0.12").send("a@x.org", "b@X.org", "gone@y.org", sender="Scan@example.net")
        client = self.client(source="127.0.0.13")
        client.starttls(self.folder / "cert.pem")
        client.expect("EHLO safe", "250")
        client.send("ann@example.com")
        stranger = self.stranger()
        stranger.say("MAIL FROM:<spam@example.net>")
        stranger.expect("RCPT TO:<c@x.org>", "550")
        self.drained()

    def counts(self, by, *words):
        return [(row[by], *(row[key + "_count"] for key in ("message", "recipient", "refusal", "failure", "delivered")))
                for row in self.cli("report", "--by", by, *words)]

    def test_each_kind_is_counted_and_outlasts_a_restart(self):
        self.stop()
        self.assertEqual(self.counts("client"),
                         [("=nas", 2, 6, 0, 2, 4), ("safe", 1, 1, 0, 0, 1), ("127.0.0.2", 0, 0, 1, 0, 0)])
        self.serve()
        self.assertEqual(self.counts("domain"),
                         [("x.org", 2, 4, 1, 0, 4), ("y.org", 2, 2, 0, 2, 0), ("example.com", 1, 1, 0, 0, 1)])
        self.assertEqual(self.counts("sender")[0], ("scan@example.net", 2, 6, 0, 2, 4))
        self.assertEqual(self.counts("connector"), [("out", 4, 6, 0, 2, 6), ("local", 1, 1, 0, 0, 1)])
        self.assertEqual(self.counts("day"), [(str(TODAY), 3, 7, 1, 2, 5)])
        self.assertEqual(self.counts("client", "--until", LAST_MONTH), [])
        self.cli("track", "purge", "scan@example.net")
        self.assertEqual(self.counts("sender")[0][:2], ("(purged)", 2))
        row = next(csv.DictReader(self.run_cli("report", "--csv").stdout.splitlines()))
        self.assertEqual((row["client"], row["without_tls_count"]), ("'=nas", "2"))
        self.assertIn("such as 2026-11-05", self.run_cli("report", "--since", "05.11.2026").stderr)

    def test_a_period_whose_first_totals_are_gone_is_refused(self):
        self.assertEqual(self.counts("day", "--since", "2001-01"), [(str(TODAY), 3, 7, 1, 2, 5)])
        self.stop()
        oldest = LAST_MONTH.replace(day=1, year=LAST_MONTH.year - 1)
        add_past_mail(self, "old", oldest, 7)
        self.assertIn(f"the first day is {oldest}", self.run_cli("report", "--since", "2001-01").stderr)
        self.assertEqual(self.counts("client", "--since", oldest)[0][:2], ("old", 7))

    def test_the_devices_to_look_at_and_the_monthly_mail(self):
        self.send()
        self.cli("client", "add", "named later", "127.0.0.1")
        self.cli("client", "add", "not moved", "127.0.0.15")
        self.stop()
        add_past_mail(self, "old", LAST_MONTH.replace(day=2), 7)
        self.config.write_text(self.config.read_text() + '\n[reports]\nmail = "ann@example.com"\n')
        self.serve()
        self.assertEqual({only: [row["name"] for row in self.cli("clients", "--" + only)]
                          for only in ("unseen", "silent", "without-tls")},
                         {"unseen": ["not moved"], "silent": ["old"], "without-tls": ["=nas", "named later"]})
        self.assertEqual(self.counts("client", "--since", f"{LAST_MONTH:%Y-%m}")[0][:2], ("old", 7))
        [mail] = eventually(lambda: [one for one in self.inbox() if "Mail report" in one["Subject"]], "the report")
        parts = {part.get_filename(): part.get_payload(decode=True).decode("utf-8-sig") for part in mail.get_payload()}
        self.assertIn("never sent: 1\n  not moved", parts[None].replace("\r", ""))
        self.assertIn("\nold,7,", parts[f"{LAST_MONTH:%Y-%m}-by-client.csv"])
        self.stop()
        self.serve()
        self.send("ann@example.com")
        self.drained()
        self.assertEqual(sum("Mail report" in one["Subject"] for one in self.inbox()), 1)
