"""Metrics, and the rules and the dashboard that are built on them, under Prometheus's own promtool."""
import json
import re
import subprocess

from rig import NO_RETRY, TLS, connector, entry, eventually
from rig.console import OF_AN_ORGANIZATION, PROJECT, WithConsole
from rig.peers import UNPACKED

RULES, DASHBOARD = PROJECT / "etc/prometheus-alerts.yml", PROJECT / "etc/grafana-dashboard.json"


class Metrics(WithConsole):
    def setUp(self):
        super().setUp()
        self.certificate()
        self.down = self.hop(up=False)
        self.dns.zone = {f"d{number}.test": "SERVFAIL" for number in range(20)}
        self.serve(self.console, TLS, NO_RETRY, connector("out", self.down, domains=["example.org"]), connector("mx"),
                   self.agent("scan", "exit 0"),
                   entry("webhook", name="w", url="http://127.0.0.1:9", secret="x", events=[]))

    def scrape(self):
        self.text = self.http("GET", "/metrics", role="viewer").text
        return {name: float(value) for name, value in re.findall(r"(?m)^(\w.*) (\S+)$", self.text)}

    def promtool(self, *words, **options):
        done = subprocess.run([UNPACKED / "prometheus/usr/bin/promtool", *words], capture_output=True, text=True,
                              **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_they_count_the_mail_and_have_no_label_from_it(self):
        before = self.scrape()
        self.send("ann@example.com", "bob@example.org", *(f"bob@{domain}" for domain in self.dns.zone))
        wanted = {"waypost_messages_received_total": 1, 'waypost_recipients_total{result="delivered"}': 1,
                  'waypost_recipients_total{result="deferred"}': 21, 'waypost_queue_messages{queue="mx"}': 20,
                  'waypost_connector_up{connector="out"}': 0, 'waypost_connector_up{connector="local"}': 1,
                  'waypost_delivery_delay_seconds_bucket{le="60"}': 1, "waypost_healthy": 0}
        eventually(lambda: wanted.items() <= self.scrape().items(), f"the metrics have {wanted}")
        self.assertEqual({name for name in self.scrape() if not name.startswith("waypost_problems{")},
                         {name for name in before if not name.startswith("waypost_problems{")})
        self.assertTrue(all(name.startswith("waypost_") for name in before))
        self.promtool("check", "metrics", input=self.text)

    def test_the_rules_and_the_dashboard_are_valid_and_name_only_metrics_that_exist(self):
        known = {name.partition("{")[0] for name in self.scrape()} | OF_AN_ORGANIZATION
        for file in RULES, DASHBOARD:
            self.assertEqual(set(re.findall(r"waypost_\w+", file.read_text())) - known, set())
        queries = [target["expr"].replace("$__rate_interval", "1m")
                   for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]]
        (self.folder / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": [
            {"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]}]}))
        self.promtool("check", "rules", RULES, self.folder / "panels.yml")

    def test_a_rule_fires_on_what_the_server_reports(self):
        self.send()
        self.queue("out", status="retry")
        series = [{"series": name, "values": f"{value}+0x20"} for name, value in self.scrape().items()]
        firing = {"exp_labels": {"connector": "out", "severity": "critical"},
                  "exp_annotations": {"summary": "out takes no mail"}}
        (self.folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [{
            "interval": "1m", "input_series": series,
            "alert_rule_test": [{"eval_time": "15m", "alertname": "WaypostConnectorDown", "exp_alerts": [firing]}]}]}))
        self.promtool("test", "rules", "test.yml", cwd=self.folder)
