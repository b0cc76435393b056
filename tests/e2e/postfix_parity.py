"""Real Postfix runs three published configurations. Waypost, set up by hand, must decide and route as it does."""
import os
import re
import socket

from rig import FAST_RETRY, TIMEOUT, Check, Postfix, connector, entry, eventually, letter, parse, stuffed

# What a configuration says about its own machine, and not about mail.
OF_THE_MACHINE = re.compile(r"(?m)^(\w+_(directory|path|milters)|mail_owner|setgid_group|inet_\w+|smtpd?_(tls|sasl)\w+"
                            r"|smtp_use_tls|content_filter|mailbox_command|alias_maps|debug\w+)\s*=.*(\n[ \t]+\S.*)*")
MORE_SERVICES = "smtp unix - - n - - smtp\nrelay unix - - n - - smtp\nscache unix - - n - 1 scache\n"
LISTED = {"A": ["127.0.0.2"]}


def rule(name, **keys):
    return entry("rule", name=name, trusted=False, **keys)


class Parity(Check):
    def setUp(self):
        super().setUp()
        self.hops = {name: self.hop() for name in ("inside", "mailboxes", "internet")}
        for n in range(2, 8):
            self.dns.zone.update({f"{n}.0.0.127.in-addr.arpa": {"PTR": [f"host{n}.sender.example"]},
                                  f"host{n}.sender.example": {"A": [f"127.0.0.{n}"]}})
        for domain in "sender.example", "far.example", "example.com", "example.net", "example.org", "buildbot.net":
            self.dns.zone[domain] = {"MX": [(10, "host2.sender.example")]}

    def next_hop(self, name):
        return f"[127.0.0.1]:{self.hops[name].port}"

    def start_postfix(self, name, inside, settings="", **options):
        """`inside` matches the next hops that the tables name."""
        self.tables = self.folder / "tables"
        self.tables.mkdir(0o755)
        source = self.data_set(f"postfix/{name}")
        for table in source.iterdir():
            (self.tables / table.name).write_text(re.sub(inside, self.next_hop("inside"), table.read_text()))
            os.utime(self.tables / table.name, (0, 0))  # Postfix waits for a file that has only just been written
        real = OF_THE_MACHINE.sub("", (source / "main.cf").read_text())
        real = re.sub(r"(/usr/local)?/etc/postfix", str(self.tables), real).replace("hash:", "texthash:")
        self.postfix = Postfix(self, f"""\
smtpd_tls_security_level = none
smtpd_peername_lookup = yes
smtpd_helo_required = no
smtpd_helo_restrictions =
smtpd_data_restrictions =
strict_rfc821_envelopes = no
virtual_mailbox_domains =
default_transport = smtp
{real}
mynetworks = 127.0.0.1/32
relayhost = {self.next_hop("internet")}
local_transport = smtp:{self.next_hop("mailboxes")}
smtpd_error_sleep_time = 0
{settings}
""", services=MORE_SERVICES, dns=self.dns, **options)

    def start_waypost(self, hostname, *sections, listener=""):
        self.config.write_text("\n".join((
            f'hostname = "{hostname}"\ndata_dir = "data"\n[dns]\nservers = ["127.0.0.1:{self.dns.port}"]',
            entry("listener", name="smtp", address=f"127.0.0.1:{self.port}", relay_networks=["127.0.0.1"]) + listener,
            entry("store", name="local", lmtp=self.hops["mailboxes"].address), FAST_RETRY,
            connector("internet", self.hops["internet"]), *sections)))
        self.serve()

    def outcome(self, port, subject, recipient, source=2, greeting="host2.sender.example", sender="zed@sender.example",
                talks_early=False):
        """The class of the first refusal, or else where the message went."""
        with socket.create_connection(("127.0.0.1", port), TIMEOUT, (f"127.0.0.{source}", 0)) as peer:
            lines = peer.makefile("rb")
            commands = ([f"EHLO {greeting}"] * bool(greeting)
                        + [f"MAIL FROM:<{sender}>", f"RCPT TO:<{recipient}>", "DATA"])
            commands = [b"", *(each.encode() + b"\r\n" for each in commands), stuffed(letter(subject))]
            if talks_early:
                commands[0] = b"NOOP\r\n"
            for command in commands:
                peer.sendall(command)
                while (reply := lines.readline())[3:4] == b"-":
                    pass
                if reply[:1] not in b"23":
                    return {b"4": "deferred", b"5": "refused"}[reply[:1]]
        return eventually(lambda: [(name, address.partition("@")[0] if name == "mailboxes" else address)
                                   for name, hop in self.hops.items() for mail in list(hop.mail)
                                   if parse(mail.data)["Subject"] == subject for address in mail.recipients], subject)

    def compare(self, *probes):
        seen = set()
        for number, (recipient, options) in enumerate(probes):
            with self.subTest(recipient=recipient, **options):
                theirs = self.outcome(self.postfix.port, f"postfix {number}", recipient, **options)
                self.assertEqual(self.outcome(self.port, f"waypost {number}", recipient, **options), theirs)
                seen.add(theirs if isinstance(theirs, str) else theirs[0][0])
        self.assertLessEqual({"refused", "inside", "internet"}, seen)

    def test_a_gateway_before_exchange(self):
        self.dns.zone.update({"3.0.0.127.zen.spamhaus.org": LISTED, "4.0.0.127.bl.spamcop.net": LISTED,
                              "9.0.0.127.in-addr.arpa": {"PTR": ["host2.sender.example"]},
                              "broken.example": "SERVFAIL"})
        self.start_postfix("mailshield-exchange-gateway", r"\[10\.0\.201\.6\]:25")
        self.start_waypost(
            "mail.example.com",
            *(entry("domain", name=name, type="external-relay") for name in ("example.com", "example.net")),
            connector("inside", self.hops["inside"], domains=["example.com", "example.net"]),
            entry("rule", name="greet", flaw="no-greeting", reject="503 5.5.1 Greet first"),
            rule("client", flaw="unconfirmed-reverse-name", reject="450 4.7.25 No name"),
            rule("syntax", flaw=["invalid-greeting", "unqualified-sender", "unqualified-recipient"], reject="Bad name"),
            rule("sender", flaw="unknown-sender-domain", reject="450 4.1.8 No such domain"),
            rule("lists", listed=["zen.spamhaus.org", "bl.spamcop.net"], reject="554 5.7.1 Listed"))
        ours = "ann@example.com"
        self.compare(
            (ours, {}), ("bob+tag@example.net", {}), ("bob@far.example", {}), ("bob@far.example", {"source": 1}),
            (ours, {"source": 3}), (ours, {"source": 4}), (ours, {"source": 8}), (ours, {"source": 9}),
            (ours, {"greeting": ""}), (ours, {"greeting": "", "source": 1}), (ours, {"greeting": "a..b"}),
            (ours, {"greeting": "pc"}), (ours, {"greeting": "[127.0.0.2]"}), (ours, {"sender": ""}),
            (ours, {"sender": "zed@pc"}), (ours, {"sender": "zed"}), (ours, {"sender": "zed@nowhere.example"}),
            (ours, {"sender": "zed@broken.example"}), (ours, {"sender": "zed@nowhere.example", "source": 1}),
            (ours, {"sender": "ceo@example.com"}), ("ann", {}), ("bob%far.example@example.com", {}),
            (ours, {"source": 8, "greeting": "a..b"}))

    def test_an_mx_for_mailing_lists(self):
        self.dns.zone["3.0.0.127.dul.dnsbl.sorbs.net"] = LISTED
        # The file is older than that setting, whose default would defer a stranger's relaying.
        self.start_postfix("buildbot-lists", r"192\.168\.80\.241", "smtpd_relay_restrictions =")
        aliases = [f"{name}@buildbot.net" for name in "postmaster hostmaster usenet news webmaster www admin".split()]
        self.start_waypost(
            "mx.buildbot.net",
            entry("domain", name="buildbot.net", type="internal-relay", recipients_file="tables/transport"),
            entry("mailbox", address="user1@buildbot.net", aliases=aliases, forward_to=["person7@example.org"]),
            entry("mailbox", address="abuse@buildbot.net", forward_to=["sysadmin@buildbot.net"]),
            connector("inside", self.hops["inside"], domains=["buildbot.net"]),
            entry("rule", name="greet", flaw="no-greeting", reject="503 5.5.1 Greet first"),
            rule("syntax", flaw=["invalid-greeting", "unqualified-sender", "unqualified-recipient"], reject="Bad name"),
            rule("lists", listed=["zen.spamhaus.org", "dul.dnsbl.sorbs.net"], reject="554 5.7.1 Listed"))
        ours = "mailman-request@buildbot.net"
        self.compare(
            (ours, {}), ("Mailman@buildbot.net", {}), ("mailman-confirm+7f3a@buildbot.net", {}),
            ("webmaster@buildbot.net", {}), ("postmaster@buildbot.net", {}), ("abuse@buildbot.net", {}),
            ("nobody@buildbot.net", {}), ("nobody@buildbot.net", {"source": 1}), ("bob@far.example", {}),
            ("bob@far.example", {"source": 1}), (ours, {"source": 3}), (ours, {"source": 8}), (ours, {"greeting": ""}),
            (ours, {"greeting": "-pc"}), (ours, {"sender": "zed@pc"}), (ours, {"sender": "zed@nowhere.example"}))

    def test_an_mx_with_postscreen(self):
        self.dns.zone.update({"3.0.0.127.zen.spamhaus.org": LISTED, "4.0.0.127.bl.spamcop.net": LISTED})
        # Postfix's timers count whole seconds, so a wait of one can end at once.
        self.start_postfix("quinn-mx", r"\[cloud\.example\.net\]:587", postscreen=True, settings=(
            "myhostname = mx.example.net\nmydestination = $myhostname\npostscreen_greet_wait = 2s\n"
            "postscreen_cache_map ="))
        aliases = ["dev@example.net", "info@example.net", "user2@example.org", "info@example.org"]
        self.start_waypost(
            "mx.example.net", entry("domain", name="example.net"), entry("domain", name="example.org"),
            entry("mailbox", address="user1@example.net", aliases=aliases),
            entry("rewrite", recipient="/(hostmaster|postmaster|root)@/", to="user1@example.net", headers=False),
            connector("inside", self.hops["inside"], domains=["cloud.example.net"]),
            rule("early", flaw="early-talker", reject="550 5.5.1 Protocol error"),
            rule("lists", listed=["zen.spamhaus.org*2", "bl.spamcop.net*2"], score=2, reject="Listed"),
            listener='greeting_delay = "100ms"')
        ours = "info@example.org"
        self.compare(
            (ours, {}), ("nobody@example.org", {}), ("hostmaster@example.org", {}), ("root@far.example", {"source": 1}),
            ("root@far.example", {}), ("app@cloud.example.net", {"source": 1}), ("bob@far.example", {"source": 1}),
            (ours, {"source": 3}), (ours, {"source": 4}), (ours, {"source": 5, "talks_early": True}),
            (ours, {"source": 8, "greeting": "pc", "sender": "zed@nowhere.example"}))
