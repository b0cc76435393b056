"""`waypost init internet-mx`, and what `waypost doctor` says of a domain's records."""
import json
import re

from rig import Check, dkimpy, letter
from rig.internet import Authority, PolicyHost


class InternetMx(Check):
    def setUp(self):
        super().setUp()
        self.inner = self.hop()
        self.cli("init", "internet-mx", "--hostname", "mx.example.com", "--domain", "example.com", "--host",
                 self.inner.address, "--listen", f"127.0.0.1:{self.port}", "--data-dir", "data")
        self.add(f'[dns]\nservers = ["127.0.0.1:{self.dns.port}"]')
        self.config.write_text(re.sub(r"(?m)^run_as.*", "", self.config.read_text()).replace("0.0/8", "0.1"))
        self.dns.zone["mx.example.com"] = {"A": ["192.0.2.25"]}

    def add(self, text):
        self.config.write_text(self.config.read_text() + text + "\n")

    def examine(self, *domains):
        self.report = json.loads(self.run_cli("doctor", *domains, "--json").stdout)
        return {one["check"]: one["verdict"] for one in self.report["findings"] if one["check"].isupper()}

    def publish_as_told(self):
        for record in self.report["records"]:
            value = record["value"]
            value = (10, value.split()[1]) if record["type"] == "MX" else value
            self.dns.zone.setdefault(record["name"], {})[record["type"]] = [value]

    def test_the_records_that_doctor_prints_satisfy_it(self):
        self.dns.zone["example.com"] = {"TXT": ["v=spf1 ip4:192.0.2.1 -all"]}
        self.assertEqual(self.examine(), {"PTR": "failed", "MX": "failed", "SPF": "failed", "DKIM": "failed",
                                          "DMARC": "warning", "MTA-STS": "warning"})
        self.assertIn('example.com. IN TXT "v=spf1 ip4:192.0.2.25 ip4:192.0.2.1 -all"', self.run_cli("doctor").stdout)
        self.publish_as_told()
        authority = Authority(self)
        web = PolicyHost(self, "example.com", authority.context("mta-sts.example.com"))
        web.text = self.report["pages"][0]["text"]
        self.config.write_text(self.config.read_text().replace("preset =", f'ca_file = "{authority.file}"\npreset ='))
        self.assertEqual(self.examine()["MTA-STS"], "warning")  # there is no certificate yet
        authority.context("mx.example.com")
        self.add('[tls]\ncertificate = "authority/mx.example.com.chain"\nkey = "authority/mx.example.com.key"')
        self.assertEqual(set(self.examine().values()), {"ok"})
        self.assertEqual((self.report["healthy"], self.report["records"]), (True, []))
        web.publish("old.example.com")
        self.assertEqual(self.examine("Example.com.")["MTA-STS"], "failed")

    def test_another_key_in_dns_fails_and_a_failed_lookup_proposes_nothing(self):
        other = self.cli("dkim", "generate", "example.com", "--selector", "s1", "--key", self.folder / "other.pem")
        self.dns.zone.update({other["name"]: {"TXT": [other["record"]]}, "example.com": "SERVFAIL"})
        verdicts = self.examine()
        self.assertEqual((verdicts["DKIM"], verdicts["SPF"], verdicts["MX"]), ("failed", "warning", "warning"))
        self.assertNotIn("example.com", [record["name"] for record in self.report["records"]])

    def test_broken_records_fail_and_no_private_address_is_proposed(self):
        self.dns.zone["example.com"] = {"MX": [(0, ".")], "TXT": ["v=spf1 ip4:192.0.2.25 include:gone.test -all"]}
        for records in ["v=DMARC1; p=rejct; rua=mailto:a@example.com"], ["v=DMARC1; p=reject", "v=DMARC1; p=none"]:
            self.dns.zone["_dmarc.example.com"] = {"TXT": records}
            verdicts = self.examine()
            self.assertEqual([verdicts[check] for check in ("MX", "SPF", "DMARC")], ["failed"] * 3)
        self.dns.zone = {"mx.example.com": {"A": ["10.0.0.4"]}}
        self.examine()
        self.assertNotRegex(json.dumps(self.report["records"]), r"10\.0\.0\.4|PTR")

    def test_it_signs_and_verifies_as_it_is_written(self):
        self.examine()
        self.publish_as_told()
        self.dns.zone["_dmarc.example.com"] = {"TXT": ["v=DMARC1; p=reject"]}
        self.dns.zone["2.0.0.127.in-addr.arpa"] = {"PTR": ["client.example.net"]}
        self.serve()
        self.send("bob@example.com")
        signed = self.inner.wait()[0].data
        self.assertEqual(dkimpy.verify([signed], self.dns), [[True]])
        self.stranger().send("bob@example.com", message=signed)
        with self.assertRaisesRegex(AssertionError, "550 5.7.26"):
            self.stranger().send("bob@example.com", message=letter())
