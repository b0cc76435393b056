"""A gateway refuses, at RCPT, the addresses of a relay domain that are not in its list."""
from rig import Check, connector, entry


class Lists(Check):
    def write(self, content, *sections, kind="external-relay"):
        (self.folder / "valid.txt").write_bytes(content)
        self.configure(entry("domain", name="example.org", type=kind, recipients_file="valid.txt"), *sections)

    def accepted(self, *users):
        """Those of the users at example.org to whom a stranger may write."""
        client = self.stranger()
        client.expect("MAIL FROM:<zed@example.net>", "250")
        replies = {user: client.say(f"RCPT TO:<{user}@example.org>")[:9] for user in users}
        self.assertLessEqual(set(replies.values()), {"250 2.1.5", "550 5.1.1"})
        return [user for user in users if replies[user] == "250 2.1.5"]

    def test_only_listed_addresses_are_relayed_and_they_keep_their_form(self):
        hop = self.hop()
        self.write(b"bob@example.org\n", connector("inside", hop))
        self.serve()
        self.assertEqual(self.accepted("bob", "bo", "bobby", "zed+bob"), ["bob"])
        self.stranger().send("Bob+News@example.org")
        self.assertEqual(hop.wait()[0].recipients, ["Bob+News@example.org"])

    def test_lists_as_postfix_and_powershell_write_them(self):
        self.write(b'\xef\xbb\xbfa@example.org\r\n\r\n# z@example.org\r\nb@example.org\tOK\r\n  smtp:c@example.org\r\n'
                   b'SMTP:D@Example.ORG\r\n"e@example.org"\r\nf@example.org')
        self.serve()
        self.assertEqual(self.accepted(*"abcdefz"), list("abcdef"))

    def test_a_whole_domain_can_be_listed(self):
        self.write(b"@example.net\nbob@example.org\n")
        self.serve()
        self.assertEqual(self.accepted("anyone"), [])
        self.write(b"@example.org OK\n")
        self.cli("config", "reload")
        self.assertEqual(self.accepted("anyone"), ["anyone"])

    def test_mailboxes_here_and_the_postmaster_need_no_line(self):
        self.write(b"bob@example.org\n", entry("mailbox", address="cy@example.org"), kind="internal-relay")
        self.serve()
        self.assertEqual(self.accepted("cy", "postmaster", "bob", "zed"), ["cy", "postmaster", "bob"])

    def test_an_export_that_came_out_empty_does_not_replace_the_list(self):
        self.write(b"bob@example.org\n")
        self.serve()
        self.write(b"")
        self.assertEqual(self.run_cli("config", "reload").returncode, 2)
        self.assertEqual(self.accepted("bob", "zed"), ["bob"])

    def complaint(self):
        done = self.run_cli("config", "check")
        self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
        return done.stderr

    def test_a_list_that_cannot_be_used_is_named(self):
        for content, words in (("bob@example.org\r\n".encode("utf-16-le"), "recipients_file is not text"),
                               (b"# nobody\n\n", "recipients_file has no address"),
                               (b"bob@example.org\nPrimarySmtpAddress\n", r"valid\.txt\D+2\b")):
            with self.subTest(content):
                self.write(content)
                self.assertRegex(self.complaint(), words)
        (self.folder / "valid.txt").unlink()
        self.assertIn("valid.txt", self.complaint())

    def test_an_authoritative_domain_takes_no_list(self):
        self.write(b"bob@example.org\n", kind="authoritative")
        self.assertIn("recipients_file", self.complaint())
