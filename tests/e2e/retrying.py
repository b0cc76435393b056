"""Whose retry settings apply, and to which mail."""
import time

from rig import NO_RETRY, Check, connector, lmtp_store, outcomes

PATIENT = NO_RETRY + 'local_interval = "1h"\n'


class Overrides(Check):
    def test_a_connector_retries_on_its_own_ladder(self):
        eager, usual = self.hop(up=False), self.hop(up=False)
        self.serve(connector("eager", eager, domains=["example.net"]), '[connector.retry]\nintervals = ["200ms"]',
                   connector("usual", usual), PATIENT)
        self.send("cy@example.net", "bob@example.org")
        for name in ("eager", "usual"):
            self.queue(name, status="retry")
        usual.start()
        eager.start().wait()
        time.sleep(0.5)
        self.assertEqual(usual.connections, [])

    def test_a_store_retries_at_its_own_interval(self):
        store = self.hop(up=False)
        self.serve(lmtp_store(store.address, "cy", retry='[store.retry]\nlocal_interval = "200ms"'), PATIENT)
        self.send("cy@example.com")
        self.queue("imap", status="retry")
        self.assertEqual(store.start().wait()[0].recipients, ["cy@example.com"])

    def test_a_connector_has_its_own_expiry(self):
        down = self.hop(up=False)
        self.serve(connector("brief", down, domains=["example.net"]), '[connector.retry]\nexpiry = "1s"',
                   connector("usual", down), PATIENT)
        given = self.send("cy@example.net", "bob@example.org")
        [dsn] = self.inbox(count=1)
        self.assertEqual({address: action for address, (action, _) in outcomes(dsn).items()},
                         {"cy@example.net": "failed"})
        self.message(given, queue="usual")


class ChangedExpiry(Check):
    def restart_with_queued_mail(self, expiry, new_expiry):
        out = connector("out", self.hop(up=False))
        self.serve(out, f'{NO_RETRY}expiry = "{expiry}"')
        given = self.send()
        self.queue("out", status="retry")
        self.assertEqual(self.stop(), 0)
        self.serve(out, f'{NO_RETRY}expiry = "{new_expiry}"')
        return given

    def test_a_shorter_one_applies_to_queued_mail(self):
        self.restart_with_queued_mail("2d", "1s")
        self.assertEqual(outcomes(self.inbox(count=1)[0])["bob@example.org"][0], "failed")
        self.drained()

    def test_a_longer_one_applies_to_queued_mail(self):
        given = self.restart_with_queued_mail("3s", "1h")
        time.sleep(3.5)
        self.message(given, queue="out")
        self.assertEqual(self.inbox(), [])
