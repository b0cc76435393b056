"""A 250 is kept: across crashes, with any number of threads, and for the largest message."""
import random
import time

from rig import FAST_RETRY, TIMEOUT, Check, Load, connector, eventually, filler, letter


class Crashes(Check):
    def test_twenty_sigkills_lose_nothing_that_got_its_250(self):
        hop, chance = self.relay(), random.Random(1)
        with Load(self.port, sessions=8) as load:
            for _ in range(20):
                load.wait_for_more(chance.randrange(15, 40))
                time.sleep(chance.random() / 50)  # so that kills fall at every stage of a commit
                self.crash_and_recover()
        eventually(lambda: set(load.accepted) <= set(load.arrivals(hop)), "all accepted mail arrives", 3 * TIMEOUT)
        self.drained()
        self.assertEqual((load.damaged(hop), self.inbox()), ([], []))


class Threads(Check):
    def relays_each_message_once(self, threads):
        hop = self.hop()
        self.configure(connector("out", hop), FAST_RETRY, top_level=f"threads = {threads}")
        self.serve()
        with Load(self.port, sessions=12) as load:
            load.wait_for_more(150)
        self.drained()
        self.assertEqual(load.arrivals(hop), sorted(load.accepted))
        self.assertEqual(sorted(load.accepted), list(range(len(load.accepted))), "some were refused")
        self.assertEqual(load.damaged(hop), [])
        self.assertEqual(self.stop(), 0)

    def test_one(self):
        self.relays_each_message_once(threads=1)

    def test_four(self):
        self.relays_each_message_once(threads=4)


class LargeMessages(Check):
    def test_fifty_megabytes_arrive_intact(self):
        hop, message = self.relay(), letter(body=filler(50_000_000))
        self.send(message=message)
        [mail] = hop.wait(timeout=3 * TIMEOUT)
        self.assertTrue(mail.data.endswith(message), "the message changed on its way")
