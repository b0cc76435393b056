"""Each listener has its own address and its own idea of who may relay."""
from rig import SENDER, Check, entry, free_port, needs_ipv6, parse


class Listeners(Check):
    def refuses_to_relay(self, client):
        client.expect(f"MAIL FROM:<{SENDER}>", "250")
        client.expect("RCPT TO:<bob@example.org>", "5")
        client.expect("RSET", "250")

    def test_a_client_is_trusted_on_one_and_a_stranger_on_another(self):
        port = free_port()
        self.relay(entry("listener", name="mx", address=f"127.0.0.1:{port}"), up=False)
        self.refuses_to_relay(self.client(port))
        self.assertEqual(self.message(self.send())["listener"], "smtp")
        self.client(port).send(SENDER, sender="zed@example.net")
        self.inbox(count=1)

    @needs_ipv6
    def test_ipv6_on_both_legs(self):
        port = free_port()
        hop = self.relay(entry("listener", name="six", address=f"[::1]:{port}", relay_networks=["::1/128"]), host="::1")
        self.client(port, source="::1").send()
        self.assertIn("[IPv6:::1]", parse(hop.wait()[0].data)["Received"])

    @needs_ipv6
    def test_an_ipv4_client_of_a_dual_stack_listener_matches_as_ipv4(self):
        port = free_port()
        hop = self.relay(entry("listener", name="both", address=f"[::]:{port}", relay_networks=["127.0.0.1/32"]))
        for stranger in ("127.0.0.2", "::1"):
            self.refuses_to_relay(self.client(port, source=stranger))
        self.client(port).send()
        self.assertIn("[127.0.0.1]", parse(hop.wait()[0].data)["Received"])

    def test_every_extension_is_offered(self):
        self.serve()
        offers = {line[4:].split()[0] for line in self.client().offers.splitlines()[1:]}
        wanted = {"PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "CHUNKING", "DSN", "ENHANCEDSTATUSCODES"}
        self.assertEqual(wanted - offers, set())
        self.assertNotIn("STARTTLS", offers, "there is no certificate")

    def test_a_port_in_use_is_named(self):
        taken = self.hop()
        self.configure(entry("listener", name="second", address=taken.address))
        done = self.run_cli("serve")
        self.assertEqual(done.returncode, 1)
        self.assertIn(str(taken.port), done.stderr)
