"""Delivery by MX, where this server is one of the hosts or the hosts are on IPv6."""
from rig import FAST_RETRY, NO_RETRY, Check, connector, needs_ipv6


class MailHosts(Check):
    def test_a_backup_mx_tries_only_hosts_preferred_to_itself(self):
        primary = self.hop(host="127.0.0.3", up=False)
        others = self.hop(host="127.0.0.4", port=primary.port)
        self.dns.zone.update({
            "example.org": {"MX": [(10, "primary.example"), (20, "equal.example"), (20, "relay.example.com"),
                                   (30, "worse.example")]},
            "primary.example": {"A": ["127.0.0.3"]},
            **{name: {"A": ["127.0.0.4"]} for name in ("equal.example", "relay.example.com", "worse.example")}})
        self.serve(connector("internet", port=primary.port), FAST_RETRY)
        self.send()
        self.queue("internet/example.org", status="retry", message_count=1)
        primary.start().wait()
        self.assertEqual((others.connections, self.inbox()), ([], []))

    @needs_ipv6
    def test_a_host_with_only_an_aaaa_record(self):
        hop = self.hop(host="::1")
        self.dns.zone.update({"example.org": {"MX": [(10, "six.example")]}, "six.example": {"AAAA": ["::1"]}})
        self.serve(connector("internet", port=hop.port), NO_RETRY)
        self.send("bob@example.org", "cy@six.example")
        hop.wait(2)
        self.assertEqual(hop.recipients(), ["bob@example.org", "cy@six.example"])

    @needs_ipv6
    def test_ipv4_takes_over_when_ipv6_is_refused(self):
        hop = self.hop(host="127.0.0.3")
        self.dns.zone["example.org"] = {"AAAA": ["::1"], "A": ["127.0.0.3"]}
        self.serve(connector("internet", port=hop.port), NO_RETRY)
        self.send()
        self.assertEqual(hop.wait()[0].recipients, ["bob@example.org"])

    def test_idle_connections_leave_descriptors_for_clients(self):
        hop, domains = self.hop(), [f"d{number}.example" for number in range(200)]
        self.dns.zone.update({domain: {"A": ["127.0.0.1"]} for domain in domains})
        self.launcher = ["prlimit", "--nofile=200"]
        self.serve(connector("internet", port=hop.port), NO_RETRY)
        for number, domain in enumerate(domains, 1):
            self.send("bob@" + domain)
            if number % 10 == 0:
                hop.wait(number)
        self.assertEqual(len(hop.mail), len(domains))

    def test_a_dns_failure_for_the_mail_host_never_bounces(self):
        hop = self.hop(host="127.0.0.3")
        self.dns.zone.update({"example.org": {"MX": [(10, "host.example")]}, "host.example": "SERVFAIL"})
        self.serve(connector("internet", port=hop.port), FAST_RETRY)
        self.send()
        self.queue("internet/example.org", status="retry")
        self.dns.zone["host.example"] = {"A": ["127.0.0.3"]}
        hop.wait()
        self.assertEqual(self.inbox(), [])
