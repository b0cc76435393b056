"""The small settings that Postfix and IIS sites rely on."""
import os
import pwd
import ssl

from rig import NO_RETRY, TLS, Check, body_of, connector, entry, eventually, letter


class Receiving(Check):
    def test_an_extension_that_is_off_is_neither_offered_nor_taken(self):
        self.configure(listener='disable_extensions = ["dsn", "chunking"]')
        self.serve()
        client = self.client()
        self.assertNotRegex(client.offers, "DSN|CHUNKING")
        self.assertIn("PIPELINING", client.offers)
        client.expect("MAIL FROM:<a@example.net> RET=HDRS", "55")

    def test_a_listener_offers_only_its_ciphers(self):
        self.certificate()
        self.configure(TLS, listener='tls_max = "1.2"\ntls_ciphers = "CHACHA20"')
        self.serve()
        client = self.client()
        client.starttls(self.folder / "cert.pem")
        self.assertIn("CHACHA20", client.socket.cipher()[0])
        self.configure(TLS, listener='tls_ciphers = "aNULL"')
        self.assertIn("has a cipher", self.run_cli("config", "check").stderr)

    def test_pickup_files_may_have_doubled_dots(self):
        hop = self.relay('[pickup]\ndirectory = "pickup"\ndoubled_dots = true')
        eventually((self.folder / "pickup").exists, "the folder is made")
        (self.folder / "pickup/a.eml").write_bytes(letter(body=b"example\r\n..com\r\n...\r\n.x\r\n..\r\n.\r\n"))
        self.assertEqual(body_of(hop.wait()[0].data), b"example\r\n.com\r\n..\r\n.x\r\n.\r\n")

    def test_only_some_users_may_call_sendmail(self):
        user, hop = pwd.getpwuid(os.geteuid()).pw_name, self.hop()
        self.configure(connector("out", hop), f'[sendmail]\nnot_users = ["{user}"]')
        self.assertEqual(self.run_cli("sendmail", "bob@example.org").returncode, 0)  # no server has published its terms
        self.serve()
        [reason] = eventually(lambda: list(self.folder.glob("data/drop/*.bad.txt")), "the file is set aside")
        self.assertIn(f"the user {user} may not send mail", reason.read_text())
        self.assertEqual(self.run_cli("sendmail", "bob@example.org").returncode, 77)
        self.reload(connector("out", hop), f'[sendmail]\nusers = ["{user}"]')
        self.assertEqual(self.run_cli("sendmail", "cy@example.org").returncode, 0)
        self.assertEqual(hop.wait()[0].recipients, ["cy@example.org"])


class Sending(Check):
    def test_a_smart_host_may_be_looked_up_by_mx_and_a_fault_there_bounces_nothing(self):
        hop = self.hop()
        self.serve(entry("connector", name="out", domains=["*"], smart_hosts=[f"isp.example:{hop.port}"],
                         lookup_mx=True))
        self.cause(self.send(), "dns_failed")
        self.dns.zone.update({"isp.example": {"MX": [(10, "down.isp.example"), (20, "mx.isp.example")]},
                              "down.isp.example": {"A": ["127.0.0.9"]}, "mx.isp.example": {"A": ["127.0.0.1"]}})
        self.cli("config", "reload")
        self.cli("queue", "retry", "out")
        hop.wait()

    def test_the_certificate_must_have_the_configured_name_and_not_one_from_dns(self):
        hop = self.hop(tls=self.certificate())
        self.dns.zone.update({"isp.example": {"MX": [(10, "cname.example")]},
                              "example.com": {"MX": [(10, "cname.example")]},
                              "relay.example.com": {"A": ["127.0.0.1"]}, "cname.example": {"A": ["127.0.0.1"]}})
        for host, keys, works in (("isp.example", {"lookup_mx": True}, False),
                                  ("example.com", {"lookup_mx": True}, True),
                                  ("cname.example", {}, False), ("cname.example", {"tls_name": "*.example.com"}, True),
                                  ("relay.example.com", {"tls_name": "other.example"}, False)):
            self.configure(entry("connector", name="out", domains=["*"], smart_hosts=[f"{host}:{hop.port}"],
                                 tls="verify", ca_file="cert.pem", **keys))
            self.assertEqual(self.run_cli("probe", "out").returncode == 0, works, (host, keys))

    def test_a_connector_keeps_to_its_versions_and_ciphers(self):
        context = self.certificate()
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("AESGCM")
        hop = self.hop(tls=context)
        for keys, works in ({}, True), ({"tls_min": "1.3"}, False), ({"tls_ciphers": "CHACHA20"}, False):
            self.configure(connector("out", hop, tls="required", **keys))
            self.assertEqual(self.run_cli("probe", "out").returncode == 0, works, keys)

    def test_a_store_may_take_one_recipient_for_each_transaction(self):
        hop = self.hop()
        self.serve(entry("store", name="imap", lmtp=hop.address, max_recipients=1), NO_RETRY,
                   entry("mailbox", address="*@example.com", store="imap"))
        self.send("cy@example.com", "di@example.com", "ed@example.com")
        self.assertEqual([len(mail.rcpt_commands) for mail in hop.wait(3)], [1, 1, 1])
