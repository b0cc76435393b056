"""`waypost import postfix` reads as Postfix does, accounts for every setting, and never widens who may relay."""
import re

from rig.importing import ImportCheck
from rig.slapd import BASE, PASSWORD, READER, Slapd, person

BASICS = "compatibility_level = 3.6\nmyhostname = mx.example.com\nmydestination =\n"
SMTP = "smtp inet n - n - - smtpd\n"


class PostfixCheck(ImportCheck):
    def postfix(self, main, master=SMTP, basics=BASICS, **tables):
        self.run_import("postfix", self.write("old", main_cf=basics + main, master_cf=master, **tables))


class Reading(PostfixCheck):
    def test_continuations_expansions_and_a_later_line(self):
        self.postfix("relayhost = [first.example]\nnet = 10.1.0.0/16\nempty =\nmynetworks = $net,\n# between\n"
                     "\t${net?10.2.0.1} ${empty?10.3.0.1} ${empty:10.4.0.1} $(unset)\n"
                     "  ${{$compatibility_level} <level {3.10} ? {10.5.0.1} : {10.6.0.1}} ${empty?{10.7.0.1}:{[::1]}}\n"
                     "relayhost = [second.example]:submission\n")
        self.assertEqual(self.shown["listener"][0]["relay_networks"],
                         ["10.1.0.0/16", "10.2.0.1", "10.4.0.1", "10.5.0.1", "::1"])
        self.assertEqual(self.shown["connector"][0]["smart_hosts"], ["second.example:587"])
        self.assertEqual([(each["line"], each["outcome"]) for each in self.report if each["name"] == "relayhost"],
                         [(4, "not_needed"), (11, "converted")])

    def test_windows_spellings_give_the_same_file(self):
        main = BASICS + "# für den Drucker\nmynetworks = 10.0.0.0/8\n  192.168.0.0/16\n"
        texts = set()
        for saved in main.encode(), main.replace("\n", "\r\n").encode("utf-8-sig"), main.encode("utf-16"), \
                main.encode("cp1252"):
            self.run_import("postfix", self.write("old", main_cf=saved, master_cf=SMTP))
            texts.add(self.text)
        self.assertEqual(len(texts), 1)

    def test_defaults_that_differ_are_written_out_and_follow_the_level(self):
        self.postfix("mydestination = example.com\n")
        self.assert_has(self.shown["retry"], expiry="5d", delay_notice="5d")
        self.assert_has(self.shown["limits"], message_size="10000KB", hops=50)
        self.assertEqual(self.way("a@sub.example.com", "203.0.113.9"), "5.7.1")
        self.postfix("mydestination = example.com\ncompatibility_level = 0\n")
        self.assertEqual(self.way("a@sub.example.com", "203.0.113.9"), "internet/sub.example.com")

    def test_overrides_apply_to_their_listener(self):
        self.postfix("mynetworks = 10.0.0.0/8\nlocked = permit_mynetworks, reject\n", SMTP + (
            "127.0.0.1:2525 inet n - n - - smtpd\n  -o { mynetworks = 192.168.0.0/16 }\n"
            "  -o smtpd_client_restrictions=$locked\n"))
        self.assert_has(self.shown["listener"][1], relay_networks=["192.168.0.0/16"], clients_only=True)
        self.assert_has(self.shown["listener"][0], relay_networks=["10.0.0.0/8"], clients_only=False)
        self.assertIn({"file": "master.cf", "line": 4, "name": "smtpd_client_restrictions"}.items(),
                      [{key: each[key] for key in ("file", "line", "name")}.items() for each in self.report])

    def test_a_password_goes_only_into_its_own_file(self):
        self.postfix("relayhost = [smtp.example.net]:587\nsmtp_sasl_auth_enable = yes\nsmtp_use_tls = yes\n"
                     "smtp_sasl_password_maps = hash:$config_directory/logins\n",
                     logins="[smtp.example.net]:587 ann:se:cr$et\nstray-secret\n")
        [connector] = self.shown["connector"]
        self.assert_has(connector, user="ann", tls="verify")
        file = self.folder / connector["password_file"]
        self.assertEqual((file.read_text(), file.stat().st_mode & 0o777), ("se:cr$et\n", 0o600))
        self.assertNotRegex(self.text + str(self.report), "cr.et|stray")

    def test_what_cannot_be_converted_is_reported_and_the_file_stays_valid(self):
        self.postfix('frobnicate = 7\nloop = $loop\nalways_bcc = $loop\nsmtp_helo_name = "a b"\nno equals sign\n'
                     "header_checks = pcre:/etc/postfix/checks\ntransport_maps = hash:/etc/postfix/gone\n",
                     checks="/^Subject: (?!x)/ REJECT\n/^Subject: \\$\\{HOME}/ REJECT Costs ${HOME}\n")
        self.assertLessEqual({"frobnicate", "always_bcc", "smtp_helo_name", "no", "/^Subject: (?!x)/ REJECT"},
                             set(self.noted("unsupported")))
        self.assertIn("/etc/postfix/gone is missing", self.noted("needs_file")["transport_maps"])
        self.assertIn("Costs ${HOME}", self.shown["rule"][0]["reject"])

    def test_it_replaces_nothing_unasked(self):
        self.postfix("")
        done = self.run_cli("import", "postfix", self.folder / "old")
        self.assertEqual((done.returncode, "--force" in done.stderr), (1, True))
        self.assertIn("has no main.cf", self.run_cli("import", "postfix", self.folder, "--force").stderr)


class Relaying(PostfixCheck):
    def relayers(self, main, *words, **tables):
        self.postfix(main, **tables)
        return [client for client in ("127.0.0.1", "10.0.0.5", "10.0.0.6", "203.0.113.9")
                if self.relays(client, *words)]

    def test_exclusions_and_tables_of_networks(self):
        self.assertEqual(self.relayers("mynetworks = !10.0.0.5 10.0.0.0/8"), ["10.0.0.6"])
        self.assertEqual(self.relayers("mynetworks = 10.0.0.5 !hash:/etc/postfix/gone 10.0.0.0/8"), ["10.0.0.5"])
        self.assertEqual(self.relayers("mynetworks = cidr:/etc/postfix/nets", nets="10.0.0.4/31 OK"), ["10.0.0.5"])
        self.assertEqual(self.relayers(
            "smtpd_relay_restrictions = check_client_access cidr:/etc/postfix/nets, reject_unauth_destination",
            nets="10.0.0.5 DUNNO\n10.0.0.0/8 OK\n"), ["10.0.0.6"])

    def test_every_list_must_let_a_client_through(self):
        self.assertEqual(
            self.relayers("mynetworks = 10.0.0.0/8\nsmtpd_recipient_restrictions = reject_unauth_destination"), [])
        self.assertEqual(self.relayers("mynetworks = 10.0.0.0/8\nsmtpd_client_restrictions = hash:/etc/postfix/clients",
                                       clients="10.0 REJECT\n10.0.0.6 OK\n"), ["10.0.0.6"])

    def test_a_class_limits_one_client_to_its_senders(self):
        main = ("mynetworks = 10.0.0.0/8\nsmtpd_restriction_classes = scans\n"
                "scans = check_sender_access regexp:/etc/postfix/senders, reject\n"
                "smtpd_client_restrictions = check_client_access hash:/etc/postfix/clients\n")
        tables = {"clients": "10.0.0.5 scans\n", "senders": "/^scan-/ OK\n"}
        self.assertEqual(self.relayers(main, "--from", "scan-1@example.com", **tables), ["10.0.0.5", "10.0.0.6"])
        self.assertEqual(self.relayers(main, "--from", "ceo@example.com", **tables), ["10.0.0.6"])

    def test_nothing_unknown_or_open_lets_anyone_else_relay(self):
        own = "mynetworks = 127.0.0.1 10.0.0.5\nsmtpd_relay_restrictions = "
        for main, wanted in (
                ("mynetworks = 0.0.0.0/0", ["127.0.0.1"]), ("mynetworks = !10.0.0.5 0.0.0.0/0", ["127.0.0.1"]),
                ("mynetworks = mysql:/etc/postfix/nets.cf", []), ("mynetworks = .example.com", []),
                (own + "permit", ["127.0.0.1", "10.0.0.5"]),
                (own + "permit_mynetworks permit_mx_backup reject", ["127.0.0.1", "10.0.0.5"]),
                (own + "check_sender_access static:OK reject", ["127.0.0.1", "10.0.0.5"]),
                (own + "check_sender_access inline:{example.com=OK} reject", []),
                (own + "check_sender_access mysql:/etc/postfix/a.cf permit_mynetworks reject", ["127.0.0.1"]),
                (own + "reject_the_unknown permit_mynetworks reject", ["127.0.0.1"]),
                (own + "reject_rbl_client no_list permit_mynetworks reject", ["127.0.0.1", "10.0.0.5"])):
            self.assertEqual(self.relayers(main, "--from", "ann@example.com"), wanted, main)
            self.assertTrue(self.noted("unsupported"), main)


class Tables(PostfixCheck):
    def test_a_permit_ends_only_its_own_list(self):
        self.postfix("relay_domains = example.com\nsmtpd_sender_restrictions = hash:/etc/postfix/senders\n"
                     "smtpd_recipient_restrictions = hash:/etc/postfix/closed\n",
                     senders="bad.example REJECT\ngood@bad.example OK\nmeh@bad.example DUNNO\nspam@ 450 Later\n",
                     closed="old@example.com 550 5.1.6 Gone\n")
        ways = [self.way(to, "203.0.113.9", "--from", sender) for sender, to in (
            ("a@x.bad.example", "a@example.com"), ("good@bad.example", "a@example.com"),
            ("meh@bad.example", "a@example.com"), ("good@bad.example", "old@example.com"),
            ("spam@far.example", "a@example.com"))]
        self.assertEqual(ways, ["5.7.1", "internet/example.com", "internet/example.com", "5.1.6", "deferred"])

    def test_transports(self):
        self.postfix("transport_maps = hash:/etc/postfix/routes\nrelayhost = [out.example]\n",
                     SMTP + "tickets unix - n n - - pipe\n user=rt argv=/bin/rt --queue ${user}\n",
                     routes="a.example smtp:[a.lan]:26\n.a.example error:No more\nx.a.example :\n"
                            "bob@a.example smtp:[b.lan]\nhelp.example tickets:\nodd.example nowhere:\n")
        self.assertEqual([self.way(to) for to in ("u@a.example", "u@y.a.example", "u@x.a.example", "bob@a.example",
                                                  "u@help.example", "u@odd.example", "u@far.example")],
                         ["a.lan", "5.7.1", "out.example", "b.lan", "tickets", "Unreachable", "out.example"])
        self.assertEqual(self.entry_named("store", "tickets")["command"], ["/bin/rt", "--queue", "{user}"])

    def test_an_error_or_a_discard_spares_what_postfix_finds_first(self):
        for kind, table in (("regexp", "/^boss@/ smtp:[in.lan]\n/./ error:No\n"),
                            ("regexp", "/^boss@/ smtp:[in.lan]\n!/^boss@/ error:No\n"),
                            ("hash", "boss@a.example smtp:[in.lan]\n* error:No\n"),
                            ("hash", "boss@a.example smtp:[in.lan]\na.example discard:\n")):
            self.postfix(f"transport_maps = {kind}:/etc/postfix/routes\n", routes=table)
            self.assertEqual([self.way(to) for to in ("boss@a.example", "x@a.example")], ["in.lan", "5.7.1"], table)

    def test_a_transport_without_a_next_hop_bypasses_the_relay_host(self):
        self.postfix("relayhost = [out.lan]\ntransport_maps = inline:{a.example=smtp:, b.example=:}\n")
        self.assertEqual([self.way(to) for to in ("u@a.example", "u@b.example")], ["internet/a.example", "out.lan"])

    def test_a_relay_domain_s_subdomain_has_its_listed_recipients(self):
        self.postfix("relay_domains = example.org\nrelay_recipient_maps = inline:{b@sub.example.org=x}\n")
        self.assertEqual([self.way(to, "203.0.113.9") for to in ("b@sub.example.org", "c@sub.example.org")],
                         ["internet/sub.example.org", "5.1.1"])

    def test_mail_waits_for_unknown_domains_and_routes(self):
        self.postfix("virtual_mailbox_domains = mysql:/etc/postfix/a.cf\nrelay_domains = example.org\n"
                     "transport_maps = hash:/etc/postfix/gone\n")
        self.assertEqual([self.way(to, "203.0.113.9") for to in ("a@example.com", "a@example.org")],
                         ["deferred", "Unreachable"])

    def test_aliases_of_both_kinds(self):
        self.postfix("mydestination = example.com $myhostname\nmyorigin = example.com\n"
                     "virtual_alias_maps = hash:/etc/postfix/virtual pcre:/etc/postfix/more\n",
                     passwd="root:x:0:0\ndaemon:x:1:1\nann:x:1000:1000\n",
                     aliases='root: ann,\n  Bob <bob@far.example>\nlist: "|/bin/list post"\n',
                     virtual="example.net x\ninfo@example.net root\nann@example.com ann@example.com, a@far.example\n",
                     more="/^sales-(.*)@example\\.net$/ ${1}@far.example\n")
        stranger = "203.0.113.9"
        self.assertEqual(self.way("info@example.net", stranger), ["internet/far.example"] * 2 + ["users"])
        self.assertEqual([self.way(to, stranger) for to in ("daemon@example.com", "x@example.net", "list@example.com",
                                                            "sales-x@example.net", "ann@mx.example.com")],
                         ["5.1.1", "5.1.1", "Aliases", "internet/far.example", "users"])

    def test_a_missing_table_of_recipients_defers_and_never_bounces(self):
        self.postfix("virtual_mailbox_domains = example.com\nvirtual_mailbox_maps = hash:/etc/postfix/gone\n")
        self.assertIn("451 4.3.5", str(self.cli("route", "a@example.com", "--client", "203.0.113.9")["steps"]))

    def test_long_tables_go_into_files(self):
        self.postfix("relay_domains = example.com\nsmtpd_sender_restrictions = hash:/etc/postfix/senders\n",
                     senders="".join(f"d{n}.example REJECT spam {n}\n" for n in range(20_000)))
        self.assertLess(self.text.count("\n"), 60)
        self.assertEqual(self.way("a@example.com", "203.0.113.9", "--from", "a@d19999.example"), "5.7.1")

    def test_an_ldap_table_is_asked_as_before(self):
        slapd = Slapd(self, person("ann", uid="a.lee"))
        self.postfix("relay_domains = example.com\nrelay_recipient_maps = proxy:ldap:/etc/postfix/users.cf\n",
                     users_cf=f"server_host = {slapd.url}\nsearch_base = {BASE}\nbind_dn = {READER}\n"
                              f"bind_pw = {PASSWORD}\nquery_filter = (&(uid=%u)(mail=*@%d))\nresult_attribute = mail\n")
        self.assertEqual([self.way(to, "203.0.113.9") for to in ("a.lee@example.com", "ann@example.com")],
                         ["internet/example.com", "5.1.1"])
        self.assertNotIn(PASSWORD, self.text + str(self.report))


class Published(ImportCheck):
    def test_each_setting_of_each_configuration_is_accounted_for(self):
        for folder in sorted(path.parent for path in self.data_set("postfix").glob("*/main.cf")):
            with self.subTest(folder.name):
                self.run_import("postfix", folder)
                places = {(each["file"], each["line"]) for each in self.report}
                for file in folder.glob("ma[is]*.cf"):
                    for number, line in enumerate(file.read_text().split("\n"), 1):
                        if re.match(r"\w|\s+-o", line):
                            self.assertIn((file.name, number), places, line)
                self.assertTrue(all(each["note"] for each in self.report))
                self.assertNotIn("was left out, because", str(self.report))
                self.assertFalse(self.relays("203.0.113.9", "--from", "zed@far.example"))
