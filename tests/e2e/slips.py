"""What administrators often write by mistake either works as they meant it, or is pointed out."""
from rig import Check, attachment, entry, free_port, letter, multipart, parse


class Slips(Check):
    def complaint(self, *sections):
        self.configure(*sections)
        return self.run_cli("config", "check").stderr

    def test_a_line_that_is_not_toml_is_told_why(self):
        for line, hint in (("address = 10.0.0.5", "goes in quotes"), ("addresses = [10.0.0.5]", "goes in quotes"),
                           ('addresses = ["::1", 10.0.0.5]', "goes in quotes"), ("name = ann", "goes in quotes"),
                           ("message_size = 50MB", "goes in quotes"), ("name = \u201cann\u201d", "curly quotes"),
                           ("enabled = $false", "without a $"), ("enabled = True", "lower case"),
                           ('name = "ann', "not closed"), ('path = "C:\\mail"', "backslash"),
                           ('name = "ann\'s"  # "\nname = "it\'s"', "cannot redefine")):
            with self.subTest(line):
                self.assertIn(hint, self.complaint("[[client]]\n" + line))
        self.assertNotIn("hunter2", self.complaint("[[connector]]\npassword = hunter2"))

    def test_a_key_in_the_wrong_section_is_shown_its_place(self):
        self.assertIn("a key of [dns]", self.complaint("[limits]\nvalidating = true"))
        self.assertIn("the top of the main file", self.complaint("[limits]\nthreads = 2"))
        self.assertNotIn("the top", self.complaint('[limits]\nwebhook = "x"'))

    def test_discard_is_never_suggested(self):
        self.assertNotIn("did you mean 'discard'", self.complaint(entry("rule", name="a", hold="b", disabled=True)))

    def test_a_rule_that_ends_all_mail(self):
        everything = entry("rule", name="unfinished", discard=True)
        self.assertRegex(self.complaint(everything), "unfinished, which has no condition .* discards all mail")
        self.assertIn("discards all mail", self.complaint(entry("rule", name="star", sender="*", discard=True)))
        exception = entry("rule", name="wanted", sender="ann@example.com", stop=True)
        self.assertEqual(self.complaint(exception, everything), "")

    def test_a_range_that_cannot_be_meant(self):
        for written, hint in (("10.0.0.40-10.0.0.10", "ends before it begins"), ("10.0.0.10-40", "a whole address"),
                              ("10.0.0.5-100.0.0.20", "far apart"), ("10.0.0.5-10.9.0.20", "far apart"),
                              ("10.0.0.*", "instead of a *"), ("10.0.0.0/255.255.255.0", "number of bits"),
                              ("10.0.0.5, 10.0.0.6", "own quotes"), ("10.1.2.5/8", "means all of 10.0.0.0/8")):
            with self.subTest(written):
                self.assertIn(hint, self.complaint(entry("client", name="printer", addresses=[written])))

    def test_a_size_that_cannot_be_meant(self):
        for written, hint in ("25", 'write "25MB"'), ("10240", 'write "10240KB"'), ('"25GB"', "check the unit"):
            self.assertIn(hint, self.complaint("[limits]\nmessage_size = " + written))
        self.assertEqual(self.complaint("[limits]\nmessage_size = 10240000"), "")

    def test_one_address_in_two_clients(self):
        printer = entry("client", name="printer", addresses=["10.0.0.5"])
        self.assertIn("has 10.0.0.5/32, which the client printer has too",
                      self.complaint(printer, entry("client", name="scanner", addresses=["10.0.0.6", "10.0.0.5/32"])))
        self.assertEqual(self.complaint(printer, entry("client", name="office", addresses=["10.0.0.0/24"])), "")

    def test_a_file_that_holds_no_certificate(self):
        (self.folder / "relay.csr").write_text("-----BEGIN CERTIFICATE REQUEST-----\n" + "AAAA\n" * 40)
        self.assertIn("it has none in PEM, DER or PFX form", self.complaint('[tls]\ncertificate = "relay.csr"'))

    def test_an_included_file_that_notepad_has_named(self):
        self.configure()
        self.config.write_text('include = "more/*.toml"\n' + self.config.read_text())
        (self.folder / "more").mkdir()
        (self.folder / "more/printers.toml.txt").touch()
        self.assertIn("printers.toml.txt, since its name ends in .txt", self.run_cli("config", "check").stderr)

    def test_a_failed_reload_is_a_problem_until_one_succeeds(self):
        self.serve()
        valid = self.config.read_text()
        self.config.write_text("nonsense = 1\n" + valid)
        self.assertEqual(self.run_cli("config", "reload").returncode, 2)
        [problem] = self.problems("reload_failed")
        self.assertIn("nonsense is not a known key", problem["explanation"])
        self.config.write_text(valid)
        self.cli("config", "reload")
        self.assertEqual(self.problems("reload_failed"), [])

    def test_doctor_tries_a_directory(self):
        self.configure(entry("directory", name="ad", preset="active-directory", base="dc=example,dc=com", tls="none",
                             servers=[f"ldap://127.0.0.1:{free_port()}"], bind_dn="cn=reader", password="pw"))
        self.assertIn("ad cannot be searched", self.run_cli("doctor").stdout)

    def test_why_takes_what_people_paste(self):
        self.relay()
        given = self.send("bob@example.org", "ann@example.com")
        self.drained()
        self.tracked(given, "SEND")
        for pasted in ('"Smith, Bob" <bob@example.org>; ', "mailto:bob@example.org?subject=Hi", '"bob@example.org"',
                       "To: Bob <mailto:bob@example.org>", "\u201cbob@example.org\u201d", "<bob@example.org>"):
            with self.subTest(pasted):
                self.assertEqual([answer["recipients"] for answer in self.cli("why", pasted)], [["bob@example.org"]])
        self.assertEqual(self.cli("why", "Message-ID: <hello@example.com>")[0]["id"], given)

    def test_help_keeps_a_long_term_apart_from_its_meaning(self):
        self.assertRegex(self.run_cli("init", "--help").stdout, r"--listen ADDRESS:PORT\n {22}where")

    def test_a_local_target_that_nobody_has(self):
        for section in (entry("group", address="all@example.com", members=["typo@example.com"]),
                        entry("rule", name="archive", bcc="typo@example.com"),
                        '[sandbox]\nredirect_to = "typo@example.com"'):
            self.assertIn("leads to typo@example.com, which is no mailbox", self.complaint(section))
        self.assertEqual(self.complaint(entry("rule", name="archive", bcc="ann+archive@example.com")), "")

    def test_strangers_on_a_rewrite_of_recipients(self):
        self.assertEqual(self.complaint(entry("rewrite", sender="*", to="relay@example.com", strangers=True)), "")
        self.assertIn("is for a rewrite of senders",
                      self.complaint(entry("rewrite", recipient="*", to="ann@example.com", strangers=True)))

    def test_one_word_for_an_address_pattern(self):
        self.assertIn("root@*", self.complaint(entry("rewrite", sender="root", to="relay@example.com")))

    def test_an_extension_without_its_star_and_a_star_in_a_header_name(self):
        hop = self.relay(entry("rule", name="programs", attachment=".exe", discard=True),
                         entry("rule", name="clean", remove_header="X-Spam-*"))
        self.tracked(self.send(message=multipart(attachment("a.exe"))), "REMOVE", "programs")
        self.send(message=b"X-Spam-Flag: YES\r\nX-Spammer: stays\r\n" + letter())
        self.assertEqual([name for name in parse(hop.wait()[0].data) if name.startswith("X-Spam")], ["X-Spammer"])

    def test_a_tag_is_no_way_round_a_rule_on_an_alias(self):
        self.serve(entry("mailbox", address="di@example.com", aliases=["d@example.com"]),
                   entry("rule", name="retired", recipient="d@example.com", discard=True))
        self.tracked(self.send("d+x@example.com"), "REMOVE", "retired")

    def test_why_forgets_the_failure_of_a_group_that_a_restore_has_expanded(self):
        outer = entry("group", address="outer@example.com", members=["inner@example.com"])
        inner = {"address": "inner@example.com", "members": ["ann@example.com"]}
        self.serve(outer, entry("group", senders=["boss@example.com"], **inner))
        given = self.send("outer@example.com")
        self.cause(given, "failed")
        self.reload(outer, entry("group", **inner))
        self.cli("message", "restore", given)
        self.cause(given, "delivered")
        self.assertEqual([finding["cause"] for finding in self.cli("why", given)], ["delivered"])
