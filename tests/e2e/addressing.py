"""Which recipients are accepted, and where their mail is kept."""
from rig import SENDER, Check, entry


class Recipients(Check):
    def test_a_stranger_cannot_route_through_a_relay_domain(self):
        hop = self.relay(entry("domain", name="*.example.org", type="external-relay"))
        stranger = self.client(source="127.0.0.2")
        stranger.expect("MAIL FROM:<zed@example.net>", "250")
        for local_part in ("bob%example.net", "example.net!bob", '"bob@example.net"'):
            stranger.expect(f"RCPT TO:<{local_part}@sub.example.org>", "5")
        stranger.expect("RSET", "250")
        stranger.send("bob@sub.example.org", sender="zed@example.net")
        self.assertEqual(hop.wait()[0].recipients, ["bob@sub.example.org"])

    def test_postmaster_exists_at_this_host_and_each_accepted_domain(self):
        self.serve()
        stranger = self.client(source="127.0.0.2")
        for address in ("postmaster@relay.example.com", "PostMaster@example.com"):
            stranger.send(address, sender="zed@example.net")
        self.assertEqual(len(self.inbox(count=2)), 2)

    def test_a_repeated_recipient_gets_one_copy(self):
        hop = self.relay()
        self.send("bob@example.org", "bob@EXAMPLE.org", SENDER, SENDER.upper())
        self.drained()
        self.assertEqual((len(hop.recipients()), len(self.inbox())), (1, 1))

    def test_a_senders_text_never_names_a_folder(self):
        self.serve(entry("mailbox", address="*@example.com"))
        for local_part in ("ann+a/planted", "a/planted", '"../../planted"'):
            self.send(f"{local_part}@example.com")
        self.drained()
        self.assertEqual(len(list(self.folder.glob("mail/example.com/*/new/*"))), 3)
        self.assertEqual(list(self.folder.rglob("*planted*")), [])
