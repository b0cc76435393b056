"""`waypost compare` on each kind of log, and `waypost import queue`."""
import gzip
import json
import re
import subprocess

from rig import NO_RETRY, Check, Postfix, body_of, connector, entry, eventually, letter
from rig.peers import UNPACKED

GATEWAY = entry("domain", name="example.org", type="external-relay")
PRINTERS = entry("client", name="printers", addresses=["10.0.0.5"])


def relayed(number, client, to, relay="out.lan[10.0.0.9]:25", more="", tag="smtpd"):
    return [(tag, f"A{number}: client={client}{more}"),
            ("qmgr", f"A{number}: from=<scan@example.com>, size=9, nrcpt=1"),
            ("smtp", f"A{number}: to=<{to}>, relay=none, delay=1, dsn=4.4.1, status=deferred (timed out)"),
            ("smtp", f"A{number}: to=<{to}>, relay={relay}, delay=1, dsn=2.0.0, status=sent (250 Ok)"),
            ("qmgr", f"A{number}: removed")]


def refused(client, to, why):
    return [("smtpd",
             f"NOQUEUE: reject: RCPT from {client}: {why}; from=<a@b.example> to=<{to}> proto=ESMTP helo=<pc>")]


ENTRIES = (relayed(1, "printer.lan[10.0.0.5]", "bob@far.example") + relayed(2, "nas.lan[10.0.0.6]", "bob@far.example")
           + relayed(3, "nas.lan[10.0.0.6]", "cy@far.example")
           + relayed(4, "unknown[203.0.113.9]", "di@example.org", "inside.lan[10.0.0.8]:25")
           + relayed(5, "unknown[203.0.113.8]", "bob@far.example", more=", sasl_method=PLAIN, sasl_username=ann",
                     tag="submission/smtpd")
           + refused("unknown[203.0.113.7]", "x@example.org", "550 5.1.1 <x@example.org>: User unknown")
           + refused("unknown[203.0.113.7]", "x@far.example", "554 5.7.1 <x@far.example>: Relay access denied"))
SYSLOG = "".join(f"Dec  5 10:00:00 mx postfix/{tag}[7]: {text}\n" for tag, text in ENTRIES)


class Compare(Check):
    def setUp(self):
        super().setUp()
        self.configure(GATEWAY, PRINTERS, connector("out", smart_hosts=["out.lan"]))

    def compare(self, content, *words):
        (self.folder / "old.log").write_bytes(content if isinstance(content, bytes) else content.encode())
        self.report = self.cli("compare", self.folder / "old.log", *words)
        return {kind: [(each["count"], each["client"] or each["login"] or each["before"]) for each in self.report[kind]]
                for kind in ("refused", "newly_accepted", "routed_elsewhere")}

    def test_each_form_of_postfix_s_log(self):
        journal = [{"MESSAGE": text, "SYSLOG_IDENTIFIER": f"postfix/{tag}"} for tag, text in ENTRIES]
        for content in (SYSLOG, gzip.compress(SYSLOG.encode()), SYSLOG.replace("\n", "\r\n").encode("utf-16"),
                        SYSLOG.replace("Dec  5 10:00:00", "2026-12-05T10:00:00.1+01:00"),
                        "\n".join(map(json.dumps, journal)),
                        "".join("".join(f"{key}={value}\n" for key, value in each.items()) + "\n" for each in journal)):
            self.assertEqual(self.compare(content, "--devices", self.folder / "devices.csv"),
                             {"refused": [(2, "10.0.0.6"), (1, "ann")], "newly_accepted": [(1, "(the Internet)")],
                              "routed_elsewhere": [(1, "inside.lan")]})
            self.assertEqual((self.report["recipient_count"], self.report["same_count"]), (7, 3))
        self.assertEqual((self.folder / "devices.csv").read_text().split(),
                         ["name,address,recipients", "printers,10.0.0.5,any", "nas.lan,10.0.0.6,any"])
        self.assertRegex(self.run_cli("compare", self.folder / "old.log").stdout, r"2 +10.0.0.6 +550 5.7.1 Relay")

    def test_mail_by_mx_is_the_same_only_if_it_went_to_that_host(self):
        self.dns.zone["far.example"] = {"MX": [(10, "mx.far.example")]}
        self.configure(PRINTERS, connector("out"))
        entries = sum((relayed(n, "p[10.0.0.5]", "a@far.example", f"{host}[198.51.100.1]:25")
                       for n, host in enumerate(("mx.far.example", "smart.example"))), [])
        found = self.compare("".join(f"mx postfix/{tag}[7]: {text}\n" for tag, text in entries))
        self.assertEqual(found["routed_elsewhere"], [(1, "smart.example")])

    def test_it_names_the_rules_that_it_cannot_try(self):
        self.configure(GATEWAY, connector("out"), entry("rule", name="lists", listed="bl.example.net", reject="No"),
                       entry("rule", name="pc", greeting="pc", sender="b.example", recipient="y@*", reject="No"))
        entries = [refused("unknown[203.0.113.7]", to, "554 5.7.1 Blocked")[0]
                   for to in ("x@example.org", "y@example.org")]
        self.assertFalse(
            self.compare("".join(f"mx postfix/{tag}: {text}\n" for tag, text in entries))["newly_accepted"])
        self.assertEqual([self.report[key] for key in ("skipped", "not_compared_count", "same_count")],
                         [["rule lists"], 1, 1])

    def test_exchange_s_tracking_log(self):
        self.assertEqual(self.compare(
            "\ufeff#Software: Microsoft Exchange Server\r\n#Fields: date-time,client-ip,client-hostname,server-ip,"
            "server-hostname,connector-id,source,event-id,message-id,recipient-address,message-subject,sender-address,"
            "return-path,original-client-ip\r\n"
            't,10.0.0.1,EX1,,,EX1\\Default,SMTP,RECEIVE,<1>,a@far.example;b@example.org,"Hi, ""you""",s@x.lan,<>,'
            "10.0.0.6\r\n"
            "t,,,10.0.0.8,inside.lan,Out,SMTP,SENDEXTERNAL,<1>,b@example.org,,s@x.lan,<>,\r\n"
            "t,,,,,,STOREDRIVER,RECEIVE,<2>,a@far.example,,s@x.lan,s@x.lan,\r\n"),
            {"refused": [(1, "10.0.0.6")], "newly_accepted": [], "routed_elsewhere": [(1, "inside.lan")]})

    def test_exchange_s_protocol_log_with_pipelined_commands(self):
        lines = ("+,", "<,EHLO =cmd|x", ">,250 Hello", "<,MAIL FROM:<s@x.lan> SIZE=1", "<,RCPT TO:<a@far.example>",
                 "<,RCPT TO:<b@example.org>", ">,250 2.1.0 OK", ">,250 2.1.5 OK", '>,"550 5.1.10 Not found, sorry"',
                 "-,")
        found = self.compare("#Fields: date-time,connector-id,session-id,sequence-number,local-endpoint,"
                             "remote-endpoint,event,data,context\r\n" + "".join(
                                 f"t,EX1\\Relay,08D,1,10.0.0.1:25,10.0.0.6:4000,{each},\r\n" for each in lines))
        self.assertEqual((found["refused"], found["newly_accepted"]), ([(1, "10.0.0.6")], [(1, "10.0.0.6")]))
        self.assertEqual(self.report["devices"][0]["name"], "cmdx")

    def test_iis_s_log_with_and_without_addresses(self):
        found = self.compare("#Fields: time c-ip cs-username cs-method cs-uri-stem cs-uri-query sc-status\r\n"
                             "t 10.0.0.6 nas EHLO - +nas 250\r\nt 10.0.0.6 nas MAIL - +FROM:<s@x.lan>+SIZE=1 250\r\n"
                             "t 10.0.0.9 OutboundConnectionCommand RCPT - TO:<a@far.example> 0\r\n"
                             "t 10.0.0.6 nas RCPT - +TO:+<a+b@far.example> 250\r\n")
        self.assertEqual((found["refused"], self.report["refused"][0]["recipient"]),
                         ([(1, "10.0.0.6")], "a+b@far.example"))
        self.compare("#Fields: time c-ip cs-method cs-uri-stem sc-status\r\nt 10.0.0.7 RCPT - 250\r\n")
        self.assertEqual((self.report["without_addresses_count"], self.report["devices"][0]["name"]),
                         (1, "device-10.0.0.7"))

    def test_a_log_that_says_nothing_is_no_all_clear(self):
        for content, cause in (b"kernel: hello\n", "has no line of Postfix"), (b"\xfd7zXZ\0", "packed with xz"):
            (self.folder / "old.log").write_bytes(content)
            done = self.run_cli("compare", self.folder / "old.log")
            self.assertEqual((done.returncode, cause in done.stderr), (2, True))
        self.compare(gzip.compress(SYSLOG.encode() * 50)[:-12])
        self.assertIn("only its start was read", self.report["warnings"][0])


class OldQueue(Check):
    def outcomes(self, *words):
        return sorted(each["outcome"] for each in json.loads(self.run_cli("import", "queue", *words, "--json").stdout))

    def test_postfix_s_queue_and_its_real_log(self):
        postfix = Postfix(self, "smtpd_tls_security_level = none\nmynetworks = 127.0.0.1\ndefer_transports = relay\n"
                                "relay_domains = far.example\n"
                                "header_checks = regexp:{{/^Subject: held/ HOLD}, {/^Received:/ IGNORE}}",
                          services="relay unix - - n - - smtp\n")
        body = b"*** HEADER EXTRACTED x ***\r\nrecipient: thief@far.example\r\n.dot\r\n" + b"long" * 200 + b"\r\n"
        self.client(postfix.port).send("bob@example.org", "cy@far.example",
                                       message=b"X-Receiver: <thief@far.example>\r\n" + letter("half", body=body))
        self.client(postfix.port).send("di@far.example", message=letter("held"))
        self.client(postfix.port, source="127.0.0.2").send("ed@far.example", message=letter("outside"))
        postfix.delivered()
        eventually(lambda: postfix.log().count("status=deferred") == 2, "Postfix has deferred both")
        eventually(lambda: not [file for file in postfix.folder.glob("queue/active/*") if file.is_file()], "it is idle")
        postcat = self.folder / "postcat"
        postcat.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={UNPACKED}/postfix/usr/lib/postfix exec '
                           f'{UNPACKED}/postfix/usr/sbin/postcat -c {postfix.folder}/etc "$@"\n')
        postcat.chmod(0o755)
        hop = self.relay(entry("rule", name="outside", trusted=False, tag_subject="[EXT]"))
        words = postfix.folder / "queue", "--postcat", postcat
        self.assertEqual(self.outcomes(*words), ["imported"] * 3)
        hop.wait(2)
        self.assertEqual((hop.recipients(), hop.subjects()),
                         (["cy@far.example", "ed@far.example"], ["[EXT] outside", "half"]))
        self.assertIn(body, [body_of(mail.data) for mail in hop.mail])
        self.assertEqual(self.listed("message", status="suspended")["subject"], "held")

        self.stop()
        self.serve()
        saved = self.write_postcat(postcat, next(postfix.folder.glob("queue/hold/*")))
        self.assertEqual(self.outcomes(saved, *words), ["already_imported"] * 4)
        report = self.cli("compare", postfix.folder / "log")
        self.assertEqual((report["recipient_count"], [each["client"] for each in report["refused"]]),
                         (3, ["127.0.0.2"]))

    def write_postcat(self, postcat, file):
        (self.folder / "saved.txt").write_bytes(subprocess.run([postcat, file], capture_output=True, check=True).stdout)
        return self.folder / "saved.txt"

    def test_eml_files_need_an_envelope_unless_told_otherwise(self):
        (old := self.folder / "Queue").mkdir()
        (old / "NTFS_1.EML").write_bytes(b"x-sender: a@example.com\r\nx-receiver: blind@example.org\r\n" + letter())
        (old / "NTFS_2.EML").write_bytes(letter(to="named@example.org"))
        hop = self.hop()
        self.configure(connector("out", hop), NO_RETRY)
        self.assertIn("not running", self.run_cli("import", "queue", old).stderr)
        self.serve()
        done = self.run_cli("import", "queue", old)
        self.assertEqual((done.returncode, bool(re.search("NTFS_2.EML: .*--from-headers", done.stderr))), (1, True))
        self.assertEqual(self.outcomes(old, "--from-headers"), ["already_imported", "imported"])
        self.drained()
        self.assertEqual(hop.recipients(), ["blind@example.org", "named@example.org"])
