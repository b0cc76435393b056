"""Clients, logins, aliases and blocks that are changed without an edit of the configuration file."""
import concurrent.futures
import grp
import json
import os
import signal
import subprocess
import tarfile
import tomllib
import unittest
from pathlib import Path

from logins import LoginCheck, plain
from rig import TLS, Check, entry, eventually
from rig.console import WithConsole
from rig.organization import Organization, soon

DEVICE = "127.0.0.12"


def reply_to(check, recipient="bob@example.org", source=DEVICE):
    """The code of the first refusal, or 250."""
    client = check.client(source=source, greeting=None)
    reply = client.banner
    for command in "EHLO client.example.net", "MAIL FROM:<scan@example.com>", f"RCPT TO:<{recipient}>":
        reply = client.say(command) if reply.startswith("2") else reply
    return reply[:3]


def refusal(check, *words):
    done = check.run_cli(*words)
    check.assertNotEqual(done.returncode, 0, done.stdout)
    return done.stderr


def names(check, *words):
    return [row["name"] for row in check.cli(*words)]


class Devices(Check):
    def test_a_change_applies_at_once_is_audited_survives_a_kill_and_can_be_undone(self):
        self.relay()
        written = self.config.read_bytes()
        self.assertEqual(reply_to(self), "550")
        self.cli("client", "add", "Drucker Büro 打印机", DEVICE, "--recipients", "internal", "--owner",
                 "Ann $HOME ${HOME}")
        self.assertEqual((reply_to(self), reply_to(self, "ann@example.com")), ("550", "250"))
        change = self.cli("client", "set", "drucker büro 打印机", "--recipients", "any")["change"]
        self.stop(signal.SIGKILL)
        self.serve()
        self.assertEqual(reply_to(self), "250")
        self.assertIn("recipients internal → any", self.cli("audit")[-1]["result"])
        self.cli("change", "undo", change)
        self.assertEqual((reply_to(self), self.cli("client", "list")[0]["owner"]), ("550", "Ann $HOME ${HOME}"))
        self.assertIn("changed again", refusal(self, "change", "undo", change))
        self.cli("client", "remove", "Drucker Büro 打印机")
        self.assertEqual((self.cli("client", "list"), self.config.read_bytes()), ([], written))

    def test_addresses_are_taken_as_people_write_them(self):
        self.configure()
        for written, wanted in {"10.0.0.0, 255.255.255.0": ["10.0.0.0/24"], "10.0.0.0 (255.255.0.0)": ["10.0.0.0/16"],
                                "10.0.0.5 – 20": ["10.0.0.5-10.0.0.20"], "192.168.001.010": ["192.168.1.10"],
                                "10.1.2.*; FD00::1": ["10.1.2.0/24", "fd00::1"], "10.0.0.0 / 8": ["10.0.0.0/8"],
                                "10.0.0.1,10.0.0.100\u00a0": ["10.0.0.1", "10.0.0.100"]}.items():
            detail = self.cli("client", "add", "x", written, "--dry-run")["entries"][0]["detail"]
            self.assertEqual(detail, "addresses " + " ".join(wanted))
        for written, cause in {"10.0.0.5, 255.255.255.0": "one address or a whole network", "10.0.0.256": "no IP",
                               "0.0.0.0/0": "Internet", "::/0": "Internet", "1.0.0.1-223.0.0.1": "far apart",
                               "file:/etc/passwd": "no IP", "10.0.6.0 0.0.0.255": "a mask is written"}.items():
            self.assertIn(cause, refusal(self, "client", "add", "x", written))
        self.assertIn("from a file", refusal(self, "client", "add", "x", DEVICE, "--senders", "file:/etc/passwd"))
        self.assertIn("larger than", refusal(self, "client", "add", "x", DEVICE, "--message-size", "1GB"))

    def test_the_file_wins_and_an_unfinished_edit_of_it_stays_out_of_force(self):
        self.relay(entry("client", name="nas", addresses="127.0.0.20"))
        for words in ("add", "NAS", DEVICE), ("add", "other", "127.0.0.20"):
            self.assertIn("the configuration file wins", refusal(self, "client", *words))
        self.assertIn("never rewrites", refusal(self, "client", "remove", "nas"))
        written = self.config.read_text()
        self.config.write_text(written + "[[client\n")
        self.cli("client", "add", "scanner", DEVICE)
        self.assertEqual(reply_to(self), "250")
        self.config.write_text(written + entry("client", name="kiosk", addresses=DEVICE, recipients="internal"))
        self.assertIn("scanner is not in force", self.cli("config", "reload")["warnings"][0])
        self.assertEqual(reply_to(self), "550")

    def test_a_rule_follows_the_device_that_it_names(self):
        self.configure()
        self.cli("client", "add", "scanner", "127.0.0.13")
        self.relay(entry("rule", name="no", client="scanner", recipient="*", reject="No scans"))
        self.cli("client", "set", "scanner", "--addresses", DEVICE)
        self.assertEqual(reply_to(self, "ann@example.com"), "550")
        self.assertEqual(reply_to(self, "ann@example.com", "127.0.0.13"), "250")
        self.assertIn("rule no names it", refusal(self, "client", "remove", "scanner"))

    def test_changes_at_the_same_time_are_all_kept(self):
        self.relay()
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: self.cli("client", "add", f"d{n}", f"10.0.0.{n}") if n % 2
                          else self.cli("token", "create", f"t{n}", "--role", "viewer"), range(24)))
        self.assertEqual((len(self.cli("client", "list")), len(self.cli("token", "list"))), (12, 12))

    def test_an_alias_works_and_the_export_is_a_configuration(self):
        self.relay()
        self.cli("alias", "add", "scans@example.com", "ann@example.com")
        self.assertIn("file wins", refusal(self, "alias", "add", "ann@example.com", "bob@example.org"))
        self.stranger().send("scans@example.com")
        self.inbox(count=1)
        self.cli("client", "add", 'A "$x" ü', DEVICE, "--description", "2nd floor")
        self.cli("block", "127.0.0.66", "--reason", "spam")
        exported = self.run_cli("config", "export").stdout
        self.assertEqual(set(tomllib.loads(exported)), {"client", "mailbox", "rule"})
        self.stop()
        (self.folder / "data/entries.json").unlink()
        self.configure(exported)
        self.assertEqual((names(self, "client", "list"), names(self, "alias", "list")),
                         (['A "$x" ü'], ["scans@example.com"]))

    def test_an_alias_that_could_have_no_effect_is_refused(self):
        self.configure(entry("domain", name="b.example", type="external-relay"))
        self.assertIn("internal-relay", refusal(self, "alias", "add", "scans@b.example", "ann@example.com"))

    def test_a_block_can_be_undone_both_ways(self):
        self.relay()
        self.assertIn("one network", refusal(self, "block", "10.0.0.1-10.0.0.9"))
        self.assertEqual(self.cli("block", "10.20.0.0, 255.255.255.0")["target"], "10.20.0.0/24")
        block = self.cli("block", "127.0.0.1")["change"]
        lifted = self.cli("change", "undo", block)["change"]
        self.assertEqual(reply_to(self, source="127.0.0.1"), "250")
        self.cli("change", "undo", lifted)
        self.assertEqual(reply_to(self, source="127.0.0.1"), "554")

    def test_a_damaged_file_of_entries_is_named(self):
        self.configure()
        self.cli("client", "add", "x", DEVICE)
        stored = self.folder / "data/entries.json"
        stored.write_text(stored.read_text()[:40])
        self.assertIn("entries.json cannot be used", refusal(self, "serve"))


class Lists(Check):
    def imported(self, content, *words):
        self.configure(entry("client", name="lan", addresses="10.9.0.0/16"))
        (self.folder / "list.csv").write_bytes(content)
        return self.run_cli("client", "import", self.folder / "list.csv", *words, "--json")

    def test_each_way_of_saving_gives_the_same_devices(self):
        wanted = [("Büro, 2", "addresses 10.0.0.5 10.0.0.6"), ("lab", "addresses 10.1.0.0/24")]
        german = "Geräte 2026;;\r\n;;\r\nName;IP-Adresse;Raum\r\n" \
                 "Büro, 2;10.0.0.5, 10.0.0.6;1\r\n\r\nlab;10.1.0.0, 255.255.255.0;\r\n"
        for content in (german.encode("utf-8-sig"), german.encode("cp1252"), ("sep=;\n" + german).encode(),
                        german.replace(";", "\t").encode("utf-16"), german.replace("\r\n", "\r").encode(),
                        german.replace(" ", "\xa0").encode(),
                        '#TYPE X\r\n"IPAddress","Name"\r\n'
                        '"10.0.0.5 10.0.0.6","Büro, 2"\r\n"10.1.0.0/24","lab"'.encode("utf-16"),
                        '"Büro, 2",10.0.0.5\n"Büro, 2",10.0.0.6\nlab,10.1.0.0, 255.255.255.0\nlan,10.9.0.1\n'.encode(),
                        "Büro, 2;10.0.0.5, 10.0.0.6\nlab;10.1.0.0, 255.255.255.0\n".encode(),
                        "Device;Address;IP;Subnet mask\nBüro, 2;Main St;10.0.0.5;255.255.255.0\n"
                        "Büro, 2;;10.0.0.6;\nlab;;10.1.0.0;255.255.255.0".encode()):
            done = self.imported(content, "--dry-run")
            self.assertEqual(done.stderr, "", content)
            self.assertEqual([(one["name"], one["detail"]) for one in json.loads(done.stdout)["entries"]], wanted,
                             content)
        self.assertEqual(names(self, "client", "list"), ["lan"])

    def test_one_bad_row_changes_nothing(self):
        for content, cause in {b"name,ip\na,10.0.0.1\nb,10.0.0\n": "line 3: '10.0.0' is no IP",
                               b"a,10.0.0.300\nb,10.0.0.2\n": "line 1: '10.0.0.300'",
                               b"a,10.0.0.1\nb,10.0.0.1\n": "line 2: b: 10.0.0.1 belongs to the client a",
                               b"a,10.0.0.1\nlan,10.0.0.2\n": "file wins",
                               b"name,ip\na,\n": "line 2: the IP address is missing",
                               b"name,ip\na,10.0.0.1,10.0.0.2\n": "more cells", b'a,"10.0.0.1\n': "never closed",
                               b"name,ip,recipients\na,10.0.0.1,inside\n": '"internal"', b"PK\3\4": "workbook",
                               b"": "no column", b"x" * (9 << 20): "limit of 8"}.items():
            self.assertIn(cause, self.imported(content).stderr)
            self.assertEqual(names(self, "client", "list"), ["lan"])

    def test_an_import_is_one_change_and_keeps_what_the_list_does_not_say(self):
        self.imported(b"name,ip,owner\na,10.0.0.1,Ann\n", "--recipients", "internal")
        change = json.loads(self.imported(b"a,10.0.0.2\nb,10.0.0.1\nc,10.0.0.3\n").stdout)["change"]
        self.assertEqual([(one["addresses"], one["owner"], one["recipients"]) for one in self.cli("client",
                                                                                                  "list")[:2]],
                         [(["10.0.0.2"], "Ann", "internal"), (["10.0.0.1"], None, "any")])
        self.cli("client", "set", "c", "--owner", "Cy")
        self.assertIn("1 of its entries", self.cli("change", "undo", change)["warnings"][0])
        self.assertEqual(names(self, "client", "list"), ["a", "c", "lan"])

    def test_recipients_file_takes_an_export(self):
        table = 'Staff list\r\n\r\n"Name";"EmailAddresses"\r\n' \
                '"Zoë";"SMTP:zoe@b.example smtp:z@b.example sip:s@b.example"\r\n"Room";""\r\n;\r\n'
        table = "Staff of @b.example;\r\n" + table + '#Sales;x@b.example\r\nRoom #2 @ HQ;y@b.example\r\n'
        for encoding in "utf-16", "utf-8-sig", "cp1252":
            (self.folder / "valid.csv").write_bytes(table.encode(encoding))
            self.configure(entry("domain", name="b.example", type="internal-relay", recipients_file="valid.csv"),
                           entry("connector", name="b", domains="b.example", smart_hosts="127.0.0.1:9"))
            found = [json.loads(self.run_cli("route", f"{user}@b.example", "--client", DEVICE, "--json").stdout)
                     for user in ("zoe", "z", "x", "y", "s")]
            self.assertEqual([one["recipients"][0]["queue"] for one in found], ["b", "b", "b", "b", None])


class Logins(LoginCheck):
    def test_a_managed_login_needs_no_auth_section_and_its_password_is_in_no_record(self):
        self.start(auth="")
        self.assertNotIn("AUTH", self.secure().offers)
        subprocess.run([*self.command, "user", "add", "nas", "--recipients", "internal"], input=b"sesame\n",
                       check=True, capture_output=True)
        client = self.logged_in("nas", "sesame")
        client.expect("MAIL FROM:<nas@example.com>", "250")
        client.expect("RCPT TO:<bob@example.org>", "550")
        self.add_user("nas", "other\n")
        self.secure().expect(plain("nas", "sesame"), "535")
        client = self.logged_in("nas", "other")
        self.cli("user", "remove", "nas")
        client.expect("MAIL FROM:<nas@example.com>", "421")
        self.assertNotRegex(json.dumps([self.cli("audit"), self.cli("change", "list")]) + self.log(), "sesame|argon")


class Roles(WithConsole):
    def test_a_colleague_s_change_is_not_overwritten(self):
        self.relay(self.console)
        version = self.api("POST", "devices", name="nas", addresses=DEVICE)["change"]
        plan = self.api("POST", "devices/import", file="bmFzLDEwLjAuMC4x", dry_run=True)
        self.api("POST", "devices/set", "helpdesk", name="nas", owner="Bob", version=version)
        for method, route in ("POST", "devices/set"), ("DELETE", "devices"):
            self.assertIn("token:the-helpdesk has meanwhile",
                          self.api(method, route, status=409, name="nas", version=version)["error"])
        self.api("POST", "devices", status=409, name="NAS", addresses="10.0.0.1")
        self.api("POST", "devices/import", status=409, file="bmFzLDEwLjAuMC4x", version=plan["version"])

    def test_the_help_desk_reads_no_body_and_opens_no_wide_network(self):
        self.relay(self.console, entry("client", name="lan", addresses="10.9.0.0/16", recipients="internal"), up=False)
        given = self.send()
        self.assertTrue(self.api("GET", "why", "helpdesk", text=given))
        wide = self.api("POST", "devices", name="site", addresses="10.1.0.0/16")["change"]
        alias = self.api("POST", "aliases", name="a@example.com", forward_to="ann@example.com")["change"]
        self.api("POST", "devices", name="exception", addresses="10.9.0.2")
        self.api("DELETE", "devices", "helpdesk", 403, name="exception")
        self.api("POST", "devices", "helpdesk", name="floor", addresses="10.0.0.0/24")
        for method, route, values in (("POST", "messages/export", {"ids": [given]}), ("GET", "trace", {}),
                                      ("GET", "config", {}),
                                      ("POST", "config/export", {}), ("POST", "logins", {"name": "a", "password": "b"}),
                                      ("POST", "aliases", {"name": "b@example.com", "forward_to": "me@example.org"}),
                                      ("POST", "devices/set", {"name": "floor", "addresses": "10.0.0.0/23"}),
                                      ("POST", "devices", {"name": "b", "addresses": "fd00::/64"}),
                                      ("POST", "devices", {"name": "b", "addresses": "198.51.100.0/24"}),
                                      ("POST", "devices", {"name": "b", "addresses": "10.9.0.1"}),
                                      ("POST", "devices/import", {"file": "YSwxMC4yLjAuMC8yNApiLDEwLjMuMC4wLzI0"}),
                                      ("DELETE", "devices", {"name": "site"}),
                                      ("POST", "changes/undo", {"change": wide}),
                                      ("POST", "changes/undo", {"change": alias})):
            self.api(method, route, "helpdesk", 403, **values)
        self.api("POST", "devices", "viewer", 403, name="b", addresses="10.5.0.1")

    @unittest.skipUnless(os.geteuid() == 0, "only root can act as another user")
    def test_the_viewer_group_of_the_socket_only_reads(self):
        self.relay('[admin]\nviewer_group = "nogroup"')

        def as_member(*words, group=grp.getgrnam("nogroup").gr_gid):
            return subprocess.run(["/proc/self/fd/0", *self.command[1:], *words], user=54321, group=group,
                                  extra_groups=[],
                                  stdin=self.enterContext(open(self.command[0])), capture_output=True, text=True)

        self.assertIn("Mail is flowing", as_member("status").stdout)
        self.assertIn("viewer may not", as_member("client", "add", "x", DEVICE).stderr)
        self.assertIn("permission denied", as_member("status", group=54321).stderr)


class Servers(Organization):
    def setUp(self):
        super().setUp()
        self.a, self.b, self.c = self.add(a="one", b="two", c="three")
        self.link("ab", "one", "two")
        self.link("bc", "two", "three")
        self.shared += entry("connector", name="out", domains="example.org", smart_hosts="127.0.0.1:9")
        self.start()

    def test_entries_and_tokens_hold_everywhere_also_on_a_server_that_was_down(self):
        self.c.stop()
        self.b.cli("queue", "suspend", "Submission")
        self.b.client(source="127.0.0.1").send("bob@example.org")
        self.assertEqual(self.a.cli("client", "add", "nas", DEVICE)["pending_servers"], ["c.test"])
        self.assertEqual(reply_to(self.b), "250")
        self.a.cli("token", "create", "ann", "--role", "viewer")
        self.a.cli("block", "127.0.0.1")
        self.b.listed("message", status="suspended")
        self.assertIn("c.test could not be asked", refusal(self.a, "clients", "--unseen"))
        self.c.serve()
        soon(lambda: self.c.cli("block") and names(self.c, "token", "list") == ["ann"], "c has caught up")
        self.c.cli("token", "remove", "ann")
        self.assertEqual(self.c.cli("client", "remove", "nas")["pending_servers"], [])
        self.assertEqual((reply_to(self.a), self.a.cli("token", "list")), ("550", []))

    def test_a_change_that_is_overtaken_is_audited(self):
        self.a.cli("client", "add", "nas", DEVICE)
        self.cut(self.a, self.b, self.c)
        self.a.cli("client", "set", "nas", "--owner", "Ann")
        self.b.cli("client", "set", "nas", "--owner", "Bob")
        self.cut(self.a, self.b, self.c, is_cut=False)
        [lost] = soon(lambda: self.a.cli("audit", "--filter", "action -eq 'change overtaken'"), "the loss is told")
        self.assertIn("Ann", lost["detail"])
        soon(lambda: self.a.cli("client", "list")[0]["owner"] == "Bob", "the later change holds")

    def test_a_report_counts_a_message_once_in_the_organisation(self):
        self.a.cli("client", "add", "nas", DEVICE)
        self.a.client(source=DEVICE).send("ann@three.example")
        eventually(self.c.delivered, "it arrives")
        [row] = soon(lambda: [one for one in self.b.cli("report") if one["delivered_count"]], "it is counted")
        self.assertEqual((row["client"], row["message_count"], row["delivered_count"]), ("nas", 1, 1))
        self.assertEqual(self.c.cli("clients", "--unseen"), [])


class Rebuilding(Check):
    def test_one_file_rebuilds_the_server(self):
        self.certificate()
        (self.folder / "more.toml").write_text('[auth]\nusers_file = "users"\n')
        (self.folder / "users").write_text("")
        next_hop = self.hop(up=False)
        self.configure(TLS, self.agent("scan", "cat"),
                       entry("connector", name="out", domains="*", smart_hosts=next_hop.address),
                       top_level='include = "more.toml"')
        self.serve()
        self.cli("client", "add", "nas", DEVICE)
        self.send()
        archive = self.folder / "backup.tar"
        self.assertEqual(self.cli("storage", "backup", "--with-config", archive)["message_count"], 1)
        self.assertEqual(archive.stat().st_mode & 0o777, 0o600)
        self.assertIn("is not empty", refusal(self, "storage", "restore", archive))
        trial = self.cli("storage", "restore", archive, "--root", self.folder / "trial")
        self.assertIn(f'data_dir = "{trial["data_dir"]}"', Path(trial["config"]).read_text())
        self.stop()
        with tarfile.open(archive) as saved:
            self.assertIn("backup.json", saved.getnames())
        (self.folder / "cut.tar").write_bytes(archive.read_bytes()[:30_000])
        subprocess.run("rm -r data *.pem *.toml users scan.sh", shell=True, cwd=self.folder, check=True)
        self.assertIn("no whole backup", refusal(self, "storage", "restore", self.folder / "cut.tar"))
        self.config.write_text("from the package")
        self.cli("storage", "restore", archive)
        self.assertEqual((self.folder / "waypost.toml.~1~").read_text(), "from the package")
        self.assertEqual((self.folder / "key.pem").stat().st_mode & 0o777, 0o600)
        next_hop.start()
        self.serve()
        self.cli("queue", "retry", "out")
        eventually(lambda: next_hop.mail, "the queued message goes")
        self.assertEqual(reply_to(self), "250")
