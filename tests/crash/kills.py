"""SIGKILL at random moments under load."""
import collections
import time

from ordeal import Ordeal

WORKING, SUSPECT, UNDER_TEST = 2, 3, 4  # in the file `slots`


class Kills(Ordeal):
    def kill(self):
        super().kill()
        self.figures["kills"] += 1

    def in_slots(self, *states):
        content = (self.server.data / "slots").read_bytes()
        return {content[at + 1:at + 32].rstrip(b"\0").decode() for at in range(64, len(content), 32)
                if content[at] in states}

    def test_kill(self):
        """Kills of a server that has recovered lose nothing, and put in Poison only a message that two of them hit"""
        hits = collections.Counter()
        with self.load():
            for _ in range(self.rounds or 20):
                self.random_moment()
                self.kill()
                hits.update(self.in_slots(WORKING))
                self.empty_maildirs()
                self.server.with_agent = self.chance.random() < 0.25
                self.start()
                self.server.until(lambda: not self.in_slots(SUSPECT, UNDER_TEST), "the file has no suspects either")
        self.assert_all_accounted_for(may_be_poison=lambda given: hits[given] >= 2)

    def test_recovery(self):
        """Kills during recovery lose nothing"""
        rounds, self.server.with_agent = self.rounds or 15, True
        with self.load():
            while self.figures["kills"] < rounds:
                self.random_moment()
                self.kill()
                for _ in range(min(self.chance.randint(1, 4), rounds - self.figures["kills"])):
                    self.server.launch()
                    if self.chance.random() < 0.5:
                        self.server.until(self.server.status, "the start")  # now the suspects are being tested
                    time.sleep(self.chance.random() * self.start_seconds)
                    self.kill()
                    self.figures["kills during recovery"] += 1
                self.empty_maildirs()
                self.start()
        self.assert_all_accounted_for(may_be_poison=lambda given: True)
