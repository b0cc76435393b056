"""Standard error has one line for each acceptance and each delivery result."""
import re

from rig import NO_RETRY, SENDER, Check, eventually, letter


class Log(Check):
    def events(self, given):
        lines = [line for line in self.log().splitlines() if given in line]
        return [found[1] for line in lines if (found := re.search(" (RECEIVE|SEND|DELIVER|DEFER|FAIL) ", line))]

    def test_each_outcome_has_its_line(self):
        replies = {"gone@example.org": "550 5.1.1 No such person", "busy@example.org": "450 4.2.0 Greylisted"}
        self.relay(retry=NO_RETRY, script=lambda step, text, _: replies.get(text) if step == "RCPT" else None)
        results = {self.send(address, rcpt_options="NOTIFY=NEVER"): event for address, event in (
            ("bob@example.org", "SEND"), (SENDER, "DELIVER"), ("busy@example.org", "DEFER"),
            ("gone@example.org", "FAIL"))}
        eventually(lambda: all(event in self.events(given) for given, event in results.items()), "four results")
        self.stop()
        for given, event in results.items():
            self.assertEqual(self.events(given), ["RECEIVE", event])
        for reply in replies.values():
            self.assertIn(reply[10:], self.log())

    def test_text_from_outside_cannot_start_a_line_or_drive_the_terminal(self):
        self.relay(script=lambda step, *_: "250-Kept\r\n250 forged \x1b[2J" if step == "." else None)
        given = self.send(message=letter("=?utf-8?q?a=0Aforged=1B[2J?="))
        eventually(lambda: "SEND" in self.events(given), "the delivery is logged")
        self.stop()
        self.assertNotRegex(self.log(), r"(?m)^(250 )?forged|\x1b")
