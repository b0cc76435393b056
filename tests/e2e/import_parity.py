"""Real Postfix and the imported Waypost get the same generated probes, and must decide and deliver alike.

Both read one copy of a published configuration. In it, hosts, networks and ports are moved to loopback, milters and the
logins at smart hosts are taken out, mailboxes are delivered by LMTP, and the tables that were not published are made
up. A listener that would accept unknown recipients only to bounce them refuses them, as Waypost does.
"""
import base64
import concurrent.futures
import itertools
import os
import random
import re
import shutil
import smtplib
import socket
import ssl

from rig import TIMEOUT, Dovecot, Hop, Postfix, eventually, free_port, letter, parse
from rig.importing import ImportCheck
from rig.peers import UNPACKED, Peer

COMPLETE = ("buildbot-lists filegarden-submission grapheneos-mx jmkristian-small madharjan-amavis meetings-send-only "
            "ocf-null-client opensuse-smart-host puppy-gmail-relay ucla-library-local").split()
OF_THE_MACHINE = re.compile(r"(?m)^(\w+_(directory|milters)|(sendmail|newaliases|mailq)_path|mail_owner|setgid_group"
                            r"|inet_\w+|smtp_(tls|sasl|use|dns)\w+|smtpd_tls_(\w*file\w*|session\w+)|tls_config\w+"
                            r"|smtpd_sasl_(type|path)|debug\w+|maillog\w+|postscreen_greet_wait)\s*=.*(\n[ \t]+\S.*)*")
MOVED = {"127.0.0.0/8": "127.0.0.0/31", "[::ffff:127.0.0.0]/104": "", "192.168.80.0/24": "127.0.80.0/24",
         "172.17.0.0/16": "127.0.80.0/24", "192.168.80.241": "127.0.1.2", "[127.0.0.1]:10024": "[127.0.1.3]",
         "smtp:x:587": "smtp:relay.example", "]:587": "]", "lmdb:": "hash:", "pcre:": "regexp:",
         "/usr/local/etc/postfix": "/etc/postfix",
         "/etc/aliases": "/etc/postfix/aliases", "/etc/mailname": "/etc/postfix/mailname",
         "$_postmaster_address": "ann@far.example"}
MADE_UP = {"aliases": "postmaster: ops@far.example\nteam: root, bob@far.example\n", "mailname": "example.com\n",
           "vhost": "example.com\n", "vmailbox": "ann@example.com x/\n", "access": "spam@sender.example REJECT\n",
           "virtual": "info@example.com ann@example.com\ninfo@grapheneos.app ann@grapheneos.org, bob@far.example\n",
           "virtual_recipient": "ann@grapheneos.org x\n", "sender_login": "ann@example.com ann@example.com\n",
           "relay": "example.org x\n", "relay_recipients": "ann@example.org x\n", "canonical": "", "relocated": "",
           "transport": "", "tls_policy": ""}
SERVICES = Postfix.SERVICES + "".join(f"{name} unix - n n - - {name}\n" for name in ("local", "lmtp", "smtp", "scache"))
SERVICES += "relay unix - - n - - smtp\nflush unix n - n - 0 flush\n"
CLIENTS = "127.0.0.1", "127.0.80.5", "127.0.0.2", "127.0.0.3", "127.0.0.8"  # the last two: listed, and without a name
GREETINGS = "host.sender.example", "pc", "a..b", "[127.0.0.2]", ""
SENDERS = "zed@sender.example", "", "ann@example.com", "spam@sender.example", "zed@pc", "zed@nowhere.example"


class PostfixOfFolder(Peer):
    def __init__(self, check, source, port):
        super().__init__(check, "postfix")
        self.port = port
        etc = shutil.copytree(source, self.folder / "etc")
        (self.folder / "queue").mkdir(0o755)
        for file in filter(os.path.isfile, etc.rglob("*")):
            file.write_text(file.read_text().replace("/etc/postfix", str(etc)))
        with open(etc / "main.cf", "a") as main:
            main.write(f"queue_directory = {self.folder}/queue\ndata_directory = {self.folder}/data\n"
                       f"meta_directory = {UNPACKED}/postfix/etc/postfix\nmaillog_file = {self.folder}/log\n"
                       f"maillog_file_prefixes = {self.folder}\nmail_owner = daemon\nsetgid_group = mail\n")
        for file in etc.rglob("*"):
            os.utime(file, (0, 0))  # Postfix waits for a file that has only just been written
        tables = set(re.findall(rf"hash:({etc}/\S+)", (etc / "main.cf").read_text())) | {f"{etc}/aliases"}
        build = "".join(f"/usr/sbin/{'postalias' if name.endswith('/aliases') else 'postmap'} -c {etc} {name} 2>&-\n"
                        for name in tables)
        self.start(f"{build}/usr/sbin/postfix -c {etc} start-fg 2>&-", dns=check.dns)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def is_idle(self):
        return not [file for name in ("incoming", "active", "deferred")
                    for file in (self.folder / "queue" / name).rglob("*") if file.is_file()]


class ImportParity(ImportCheck):
    def prepare(self, name):
        self.certificate()
        old = shutil.copytree(self.data_set(f"postfix/{name}"), self.folder / "old")
        shutil.copy("/etc/passwd", old)
        self.write("old", **{file: text for file, text in MADE_UP.items() if not (old / file).exists()})
        for file in filter(os.path.isfile, old.rglob("*")):
            text = re.sub(r"(?m)^\s*#.*\n", "", file.read_text())
            for before, after in MOVED.items():
                text = text.replace(before, after)
            file.write_text(text)

        port = free_port()
        self.hops = {f"127.0.1.{n}": Hop(host=f"127.0.1.{n}", port=port).start() for n in range(1, 7)}
        for hop in self.hops.values():
            self.addCleanup(hop.stop)
        self.mailboxes, main = self.hops["127.0.1.6"], OF_THE_MACHINE.sub("", (old / "main.cf").read_text())
        main = re.sub(r"(?m)^virtual_transport.*", "", main)
        logins = Dovecot(self).sasl_port if name in COMPLETE[:3] + COMPLETE[4:5] else 1
        own = {"myhostname": "mx.example.net", "mynetworks": "127.0.0.1", "alias_maps": "hash:/etc/postfix/aliases",
               "smtpd_recipient_restrictions": "permit_mynetworks, reject_unauth_destination"}
        if "compatibility_level" in main or "smtpd_relay_restrictions" in main:
            del own["smtpd_recipient_restrictions"]
        (old / "main.cf").write_text(main + "".join(
            f"{key} = {value}\n" for key, value in own.items() if not re.search(rf"(?m)^{key}\s*=", main)) + f"""
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtp_tcp_port = {port}
mailbox_transport = lmtp:inet:{self.mailboxes.address}
virtual_transport = lmtp:inet:{self.mailboxes.address}
smtpd_tls_chain_files = {self.folder}/key.pem {self.folder}/cert.pem
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{logins}
smtpd_error_sleep_time = 0
postscreen_greet_wait = 1s
""")
        master = (old / "master.cf").read_text() if (old / "master.cf").exists() else "smtp inet n - n - - smtpd\n"
        master = re.sub(r"(?m)^\s+-o (smtpd_sasl_(type|path)|{ smtpd_milters|smtpd_hide|smtpd_reject_unlisted_r).*\n",
                        "", master)
        master = re.sub(r"(?m)^(\S+\s+\S+\s+\S+\s+\S+\s+)[-y]", r"\1n", master)
        master = re.sub(r"(?m)^\S+(?=\s+inet\s)", lambda _: f"127.0.0.1:{free_port()}", master)
        if " inet " not in re.sub(r"\s", " ", master):
            master += f"127.0.0.1:{free_port()} inet n - n - - smtpd\n"
        names = re.findall(r"(?m)^(\S+)\s+unix", master)
        (old / "master.cf").write_text(master + "".join(
            line for line in SERVICES.splitlines(True) if line.split()[0] not in names))
        return old

    def publish_hosts(self):
        for n, client in enumerate(CLIENTS[:-1]):
            self.dns.zone[".".join(reversed(client.split("."))) + ".in-addr.arpa"] = {"PTR": [f"c{n}.sender.example"]}
            self.dns.zone[f"c{n}.sender.example"] = {"A": [client]}
        self.dns.zone.update({"3.0.0.127.zen.spamhaus.org": {"A": ["127.0.0.2"]},
                              "mx.far.example": {"A": ["127.0.1.1"]},
                              "relay-mx.example": {"A": ["127.0.1.5"]}})
        domains = [each["name"].replace("*", "sub") for each in self.shown.get("domain", [])]
        for domain in "far.example", "sender.example", "example.com", "example.org", *domains:
            self.dns.zone[domain] = {"MX": [(10, "mx.far.example")]}
        for connector in self.shown["connector"]:
            for host in connector.get("smart_hosts", []):
                self.dns.zone[host.partition(":")[0]] = {"A": ["127.0.1.4"], "MX": [(10, "relay-mx.example")]}
        return domains

    def probes(self, old, domains):
        """Each value of each factor once, and then random mixtures."""
        chance = random.Random(old.name + str(domains))
        keys = [key for file in old.iterdir() if re.match("aliases$|virt|vmail|transport|relay_", file.name)
                for key in re.findall(r"(?m)^([\w.@-]+)[:\s]", file.read_text())]
        some = domains[:3] + chance.sample(domains[3:], min(3, len(domains[3:])))
        recipients = ["bob@far.example",
                      *sorted({key for key in chance.sample(keys, min(14, len(keys))) if "@" in key})]
        names = ["root", "no-such-user", *sorted({key for key in keys if not re.search("[@.]|postmaster", key)})[:5]]
        recipients += [f"{name}@{domain}" for name in names for domain in some]
        if "recipient_delimiter" in (old / "main.cf").read_text():
            recipients += [each.replace("@", "+tag@") for each in recipients[:4]]
        known = [each["address"] for each in self.shown.get("mailbox", [])
                 if each["address"].partition("@")[2] in domains]
        known = known[0] if known else recipients[0]
        for index, listener in enumerate(self.shown["listener"]):
            logins = [True, False] if listener["auth"] != "none" else [False]
            factors = [CLIENTS, GREETINGS, SENDERS, recipients, logins, [True, False]]
            for place, values in enumerate(factors):
                for usual, value in itertools.product(
                        ([CLIENTS[0], GREETINGS[0], SENDERS[2], recipients[0], logins[0], True],
                         [CLIENTS[2], GREETINGS[0], SENDERS[0], known, False, True]), values):
                    if index == 0 or place != 3:
                        yield index, *usual[:place], value, *usual[place + 1:]
            yield from ((index, *map(chance.choice, factors)) for _ in range(20))

    def answer(self, port, subject, index, client, greeting, sender, recipient, logs_in, uses_tls):
        listener, context = self.shown["listener"][index], ssl._create_unverified_context()
        kind, options = ((smtplib.SMTP_SSL, {"context": context}) if listener["tls"] == "implicit"
                         else (smtplib.SMTP, {}))
        try:
            with kind("127.0.0.1", port, "unused", source_address=(client, 0), timeout=3 * TIMEOUT, **options) as peer:
                if greeting and uses_tls and listener["tls"] in ("starttls", "required"):
                    peer.ehlo(greeting)
                    peer.starttls(context=context)
                if greeting and peer.ehlo(greeting)[0] == 250 and logs_in and peer.has_extn("auth"):
                    peer.docmd("AUTH PLAIN " + base64.b64encode(b"\0ann@example.com\0secret").decode())
                for command in f"MAIL FROM:<{sender}>", f"RCPT TO:<{recipient}>":
                    if (reply := peer.docmd(command))[0] != 250:
                        raise smtplib.SMTPResponseException(*reply)
                return {2: "accepted", 4: "deferred", 5: "refused"}[peer.data(letter(subject))[0] // 100]
        except smtplib.SMTPResponseException as refusal:
            # Waypost answers 550 where defer_unauth_destination answers 454, as the report says.
            # It also defers a client at connect that Postfix would refuse at MAIL for its missing greeting.
            return "deferred" if refusal.smtp_code < 500 and refusal.smtp_code != 454 and greeting else "refused"

    def destinations(self):
        """A filter gets aliases expanded from Waypost, and unexpanded from Postfix, so only its host counts."""
        found = {}
        for host, hop in self.hops.items():
            left_out = (r"[+@].*" if hop is self.mailboxes
                        else ".*" if host == MOVED["[127.0.0.1]:10024"][1:-1] else r"\+tag")
            for mail in hop.mail:
                found.setdefault(parse(mail.data)["Subject"], set()).update(
                    (host, re.sub(left_out, "", address).lower()) for address in mail.recipients)
        return found

    def compare(self, name):
        self.run_import("postfix", self.data_set(f"postfix/{name}"))
        self.assertEqual(self.noted("unsupported"), {})
        self.run_import("postfix", old := self.prepare(name))
        domains, text = self.publish_hosts(), self.config.read_text()
        theirs = [int(each["address"].rpartition(":")[2]) for each in self.shown["listener"]]
        ours = [free_port() for _ in theirs]
        for before, after in zip(theirs, ours):
            text = text.replace(f':{before}"', f':{after}"')
        self.config.write_text(f'{text}\n[[listener]]\nname = "ready"\naddress = "127.0.0.1:{self.port}"\n')
        self.serve()
        postfix = PostfixOfFolder(self, old, theirs[0])
        probes = list(dict.fromkeys(self.probes(old, domains)))
        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            answers = [[pool.submit(self.answer, ports[probe[0]], f"{who} {number}", *probe)
                        for who, ports in (("theirs", theirs), ("ours", ours))] for number, probe in enumerate(probes)]
        eventually(postfix.is_idle, "Postfix has delivered everything:\n" + postfix.log()[-1500:], 3 * TIMEOUT)
        self.drained()
        found = self.destinations()
        results = [[(answer.result(), sorted(found.get(f"{who} {number}", ()))) for who, answer in
                    zip(("theirs", "ours"), pair)] for number, pair in enumerate(answers)]
        self.assertFalse("\n".join(f"{probe}: {old} {new}" for probe, (old, new) in zip(probes, results) if old != new))
        self.assertLessEqual({("accepted", True), ("refused", False)}, {(old[0], bool(old[1])) for old, _ in results})


for each in COMPLETE:
    setattr(ImportParity, f"test_{each.replace('-', '_')}", lambda self, name=each: self.compare(name))
