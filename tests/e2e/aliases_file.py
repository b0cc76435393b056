"""A file in the form of /etc/aliases says where mail for this host's own names goes."""
import os
import re
import unittest

from rig import FAST_RETRY, SENDER, Check, connector, entry, outcomes


class Aliases(Check):
    def write(self, text, *sections):
        (self.folder / "aliases").write_text(text)
        self.configure(*sections, top_level='aliases_file = "aliases"')

    def start(self, text, *sections):
        hop = self.hop()
        self.write(text, connector("out", hop), *sections)
        self.serve()
        return hop

    def reached(self, hop, address):
        hop.mail.clear()
        self.send(address)
        self.drained()
        return hop.recipients()

    def test_a_name_is_known_bare_at_the_hostname_and_at_localhost(self):
        hop = self.start("root: ops@example.org\n")
        for address in ("root", "ROOT@relay.example.com", "root@localhost", "root+cron@localhost"):
            self.assertEqual(self.reached(hop, address), ["ops@example.org"], address)
        self.assertEqual(self.reached(hop, "root@example.org"), ["root@example.org"])

    def test_comments_continuation_lines_quotes_and_chains(self):
        hop = self.start('# Who is on call\n\n'
                         'WWW-Data:root\n'
                         'root: bob@example.org,\n'
                         '\t"cy@example.org" ,\n'
                         '  "night-shift"\n'
                         '"night-shift": di@example.org, bob@example.org')
        self.assertEqual(self.reached(hop, "www-data"), ["bob@example.org", "cy@example.org", "di@example.org"])

    def test_a_backslash_keeps_a_copy_in_the_mailbox_of_that_name(self):
        hop = self.start("root: \\root, ops@example.org\n", entry("mailbox", address="root@relay.example.com"))
        self.assertEqual(self.reached(hop, "root"), ["ops@example.org"])
        self.assertEqual(len(list(self.folder.glob("mail/relay.example.com/root/new/*"))), 1)

    def test_a_star_takes_the_other_names(self):
        hop = self.start("*: rest@example.org\nroot: ops@example.org\n")
        self.assertEqual([self.reached(hop, name) for name in ("root", "backup", "backup@localhost")],
                         [["ops@example.org"], ["rest@example.org"], ["rest@example.org"]])

    def test_names_that_lead_only_to_each_other_are_reported(self):
        self.start("root: admin\nadmin: root\n")
        self.send("root")
        self.assertEqual(list(outcomes(self.inbox(count=1)[0]).values()), [("failed", "5.4.6")])

    def test_a_reload_reads_it_again(self):
        hop = self.start("root: ops@example.org\n")
        (self.folder / "aliases").write_text(f"root: {SENDER}\n")
        self.cli("config", "reload")
        self.assertEqual((self.reached(hop, "root"), len(self.inbox())), ([], 1))

    def test_newaliases_applies_a_change_and_needs_no_running_server(self):
        hop = self.start("root: ops@example.org\n")
        (self.folder / "aliases").write_text("root: night@example.org\n")
        self.assertEqual(self.run_cli("sendmail", "-bi").returncode, 0)
        self.assertEqual(self.reached(hop, "root"), ["night@example.org"])
        (self.folder / "aliases").write_text("root night@example.org\n")
        done = self.run_cli("sendmail", "-bi")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("aliases:1", done.stderr)
        self.stop()
        self.assertEqual(self.run_cli("sendmail", "-bi").returncode, 0)

    def test_newaliases_reloads_nothing_where_there_is_no_aliases_file(self):
        hop = self.relay()
        self.config.write_text(self.config.read_text() + "half an edit")
        self.assertEqual(self.run_cli("sendmail", "-bi").returncode, 0)
        self.assertEqual(self.reached(hop, "bob@example.org"), ["bob@example.org"])

    def test_each_command_runs_once_though_another_is_retried(self):
        hop = self.start('tickets: "|cat >> one; echo $SENDER,$EXTENSION >> one", ops@example.org,\n'
                         '  "|test -e again || { touch again; exit 75; }; cat >> two"\n', FAST_RETRY)
        self.assertEqual(self.reached(hop, "tickets+new"), ["ops@example.org"])
        self.assertEqual([(self.folder / name).read_text().count("Hello.") for name in ("one", "two")], [1, 1])
        self.assertTrue((self.folder / "one").read_text().endswith(f"{SENDER},new\n"))

    def test_includes_and_dev_null(self):
        (self.folder / "staff").write_text("# all of us\nbob@example.org, cy@example.org\n:include:night\n")
        (self.folder / "night").write_text("di@example.org\n")
        hop = self.start("all: :include:staff\nnoreply: /dev/null\nboth: /dev/null, ed@example.org\n")
        self.assertEqual(self.reached(hop, "all"), ["bob@example.org", "cy@example.org", "di@example.org"])
        self.assertEqual((self.reached(hop, "noreply"), self.reached(hop, "both"), self.inbox()),
                         ([], ["ed@example.org"], []))
        for text, complaint in ('"|touch owned"', "command in an included file"), (":include:staff", "includes itself"):
            (self.folder / "night").write_text(text)
            self.assertIn(complaint, self.run_cli("config", "check").stderr)

    def test_what_cannot_be_delivered_is_named_with_its_line(self):
        for line in ("log: /var/log/mail.txt", "all: :include:missing", "no colon here", "root: a@b@example.org"):
            with self.subTest(line):
                self.write(f"# staff\nadmin: ops@example.org\n{line}\n")
                done = self.run_cli("config", "check")
                self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
                self.assertRegex(done.stderr, r"aliases\D+3\b")

    def test_a_missing_file_is_named(self):
        self.configure(top_level='aliases_file = "nowhere"')
        done = self.run_cli("config", "check")
        self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
        self.assertIn("nowhere", done.stderr)


@unittest.skipUnless(os.geteuid() == 0, "an /etc/aliases of the test's own needs root")
class SystemAliases(Check):
    def setUp(self):
        super().setUp()
        (self.folder / "etc").mkdir()
        (self.folder / "etc/aliases").write_text('root: ops@example.org\n'
                                                 'tickets: /var/log/tickets\n'
                                                 'audit: /var/log/audit.mail, root\n'
                                                 'root: second@example.org\n')
        self.command[:0] = ["unshare", "--mount", "sh", "-ec",
                            f'mount -t overlay overlay -o lowerdir={self.folder}/etc:/etc /etc; exec "$@"', "sh"]

    def test_init_names_it_and_warns_of_each_line_that_cannot_be_used(self):
        done = self.run_cli("init", "local", "--data-dir", "data")
        self.assertEqual((done.returncode, re.findall(r"/etc/aliases:(\d)", done.stderr)), (0, ["2", "3", "4"]))
        self.assertEqual(self.cli("config", "show")["aliases_file"], "/etc/aliases")

    def test_a_file_fails_only_its_own_copy(self):
        hop = self.hop()
        self.configure(connector("out", hop), top_level='aliases_file = "/etc/aliases"')
        self.serve()
        client = self.client()
        client.expect(f"MAIL FROM:<{SENDER}>", "250")
        self.assertIn("names a file", client.expect("RCPT TO:<tickets>", "550 5.2.4"))
        self.send("audit")
        self.assertEqual(outcomes(self.inbox(count=1)[0]), {"audit@relay.example.com": ("failed", "5.2.4")})
        self.drained()
        self.assertEqual(hop.recipients(), ["ops@example.org"])
