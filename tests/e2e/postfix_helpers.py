"""The helpers of a Postfix site work with Waypost: postgrey, socketmaps, Dovecot's logins, fail2ban and certbot."""
import base64
import grp
import os
import re
import subprocess
from pathlib import Path

from rig import FAST_RETRY, SENDER, TLS, Check, Dovecot, connector, entry, eventually, free_port, letter
from rig.loopback import Threads, in_background
from rig.peers import UNPACKED, Postgrey

ETC = Path(__file__).resolve().parents[2] / "etc"


def plain(user, password):
    return "AUTH PLAIN " + base64.b64encode(f"\0{user}\0{password}".encode()).decode()


class Greylisting(Check):
    def test_postgrey_defers_a_stranger_once(self):
        self.serve(entry("rule", name="grey", trusted=False, policy_service=Postgrey(self).address))
        self.send(SENDER)
        self.inbox(count=1)
        client = self.stranger()
        client.expect("MAIL FROM:<zed@example.net>", "250")
        self.assertIn("Greylisted", client.expect(f"RCPT TO:<{SENDER}>", "450"))

        def is_let_through():
            again = self.stranger()
            again.expect("MAIL FROM:<zed@example.net>", "250")
            return again.say(f"RCPT TO:<{SENDER}>").startswith("250") and again

        client = eventually(is_let_through, "postgrey lets it through")
        client.expect("DATA", "354")
        client.expect(letter() + b".\r\n", "250")
        self.assertIn("delayed", self.inbox(count=2)[1]["X-Greylist"])


class Socketmap(Check):
    TABLES = {"users": {"cy@example.com": "OK 1", "di@example.com": "OK 1", "odd@example.com": "TEMP no database"},
              "aliases": {"team@example.com": "OK cy@example.com, bob@example.org", "@old.example": "OK @example.com",
                          "di@example.com": "OK di@example.com di@example.org"}}

    def setUp(self):
        super().setUp()
        self.map_port, self.asked, self.peers = free_port(), [], []

    def start_map(self):
        def talk(peer, *_):
            self.peers.append(peer)
            stream = peer.makefile("rb")
            while size := b"".join(iter(lambda: stream.read(1).strip(b":"), b"")):
                name, _, key = stream.read(int(size) + 1)[:-1].decode().partition(" ")
                self.asked.append(key)
                reply = self.TABLES[name].get(key, "NOTFOUND ").encode()
                peer.sendall(b"%d:%s," % (len(reply), reply))

        server = in_background(Threads(("127.0.0.1", self.map_port), talk))
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)

    def start(self):
        address = f"127.0.0.1:{self.map_port}"
        return self.relay(entry("domain", name="old.example"),
                          entry("directory", name="aliases", socketmap=address, holds="aliases", store="local"),
                          entry("directory", name="db", map="users", socketmap=address, holds="recipients",
                                store="local"))

    def rcpt(self, address):
        client = self.stranger()
        client.expect("MAIL FROM:<>", "250")
        return client.say(f"RCPT TO:<{address}>")[:9]

    def test_recipients_aliases_and_a_catch_all(self):
        self.start_map()
        hop = self.start()
        self.assertEqual([self.rcpt(f"{name}@example.com") for name in ("CY+x", "nobody", "odd")],
                         ["250 2.1.5", "550 5.1.1", "451 4.4.3"])
        self.send("team@example.com", "di@old.example")
        self.drained()
        self.assertEqual((hop.recipients(), len(self.inbox("cy")), len(self.inbox("di"))),
                         (["bob@example.org", "di@example.org"], 1, 1))
        self.asked.clear()
        self.assertEqual((self.rcpt("cy@example.com"), self.asked), ("250 2.1.5", []))

    def test_a_connection_that_was_closed_meanwhile_is_replaced(self):
        self.start_map()
        self.start()
        self.rcpt("cy@example.com")
        for peer in self.peers:
            peer.shutdown(2)
        self.assertEqual(self.rcpt("team@example.com"), "250 2.1.5")

    def test_while_it_is_down_clients_wait_and_status_says_why(self):
        self.start()
        self.assertEqual(self.rcpt("cy@example.com"), "451 4.4.3")
        self.assertIn("connection refused", self.problems("directory_unavailable")[0]["explanation"])
        self.assertEqual(self.run_cli("probe", "aliases").returncode, 1)
        self.start_map()
        eventually(lambda: self.rcpt("cy@example.com") == "250 2.1.5", "the directory is back")


class Logins(Check):
    def start(self, auth, *sections):
        self.configure(f"[auth]\n{auth}", *sections, listener="auth_without_tls = true")
        self.serve()

    def test_dovecot_checks_the_password(self):
        dovecot, hop = Dovecot(self), self.hop()
        self.start(f'dovecot = "127.0.0.1:{dovecot.sasl_port}"', connector("out", hop),
                   entry("user", name="*", own_address=True), entry("rule", name="r", login="cy@*", reject="Not Cy"))
        self.stranger().expect(plain(SENDER, "wrong"), "535")
        self.stranger().expect(plain("ann@example.com\tservice=imap", "secret"), "535")
        client = self.stranger()
        client.expect(plain("Ann@example.com", "secret"), "235")
        client.expect("MAIL FROM:<ceo@example.com>", "553")
        client.send()
        hop.wait()
        client = self.stranger()
        client.expect(plain("cy@example.com", "secret"), "235")
        client.expect("MAIL FROM:<cy@example.com>", "550 5.7.1 Not Cy")
        self.assertIn("Dovecot answers", str(self.findings()))

    def test_without_dovecot_a_login_is_deferred(self):
        self.start('dovecot = "nowhere"')
        self.stranger().expect(plain(SENDER, "secret"), "454")
        self.assertIn("Dovecot cannot be asked", str(self.findings()))

    def test_the_usual_crypt_hashes(self):
        hashes = {method: subprocess.run(["openssl", "passwd", f"-{method}", "secret"], capture_output=True, text=True,
                                         check=True).stdout.strip() for method in "156"}
        hashes["y"] = subprocess.run(["perl", "-e", r'print crypt("secret", q($y$j9T$abcdefgh$))'], capture_output=True,
                                     text=True, check=True).stdout
        (self.folder / "users").write_text(
            "".join(f"u{name}:{{CRYPT}}{text}:19000::::\n" for name, text in hashes.items()))
        self.start('users_file = "users"')
        for name in hashes:
            self.stranger().expect(plain(f"u{name}", "secret"), "235")
        self.stranger().expect(plain("u6", "Secret"), "535")
        for unusable in "password12345", "$6$salt$", "$apr1$salt$0123456789012345678901":
            (self.folder / "users").write_text(f"ann:{unusable}\n")
            self.assertIn("line 1 is not NAME:HASH", self.run_cli("config", "check").stderr)


class Habits(Check):
    def test_fail2ban_bans_the_client_and_nobody_that_a_sender_names(self):
        (self.folder / "users").write_text("ann:$argon2id$v=19$m=8,t=1,p=1$c2FsdHNhbHQ$aGFzaA\n")
        self.configure('[auth]\nusers_file = "users"', listener="auth_without_tls = true")
        self.serve()
        bait = "> to=<> client=192.0.2.66: 535 5.7.8 x"
        self.client(source="127.0.0.3").expect(plain(f"x {bait}", "wrong"), "535")
        client = self.client(source="127.0.0.4")
        client.expect(f'MAIL FROM:<"{bait}"@example.net>', "250")
        client.expect(f'RCPT TO:<"{bait}"@example.net>', "550 5.7.1")
        client.expect(f"RCPT TO:<{SENDER}>", "250")
        client.expect("DATA", "354")
        client.expect(letter(headers=f"Message-ID: <info receive: REJECT - from=<{bait}>\r\n") + b".\r\n", "250")
        self.inbox(count=1)
        self.stop()
        files = UNPACKED / "fail2ban/usr"
        for mode, banned in ("logins", ["127.0.0.3"]), ("aggressive", ["127.0.0.3", "127.0.0.4"]):
            found = subprocess.run(["/usr/bin/python3", files / "bin/fail2ban-regex", "--usedns", "no", "-o", "ip",
                                    self.folder / "log", f"{ETC}/fail2ban-filter.conf[mode={mode}]"],
                                   env={"PYTHONPATH": files / "lib/python3/dist-packages"},
                                   capture_output=True, text=True)
            self.assertEqual(found.stdout.split(), banned, found.stderr)

    def test_the_log_has_the_message_id_the_delay_and_tls(self):
        context = self.certificate()
        hop = self.hop(tls=context)
        self.serve(TLS, connector("out", hop), FAST_RETRY)
        client = self.client()
        client.starttls(self.folder / "cert.pem")
        client.expect("EHLO client.example.net", "250")
        client.send()
        self.drained()
        self.stop()
        self.assertRegex(self.log(), r"(?m)RECEIVE .* message-id=<hello@example.com> tls=TLSv1.3$")
        self.assertRegex(self.log(), r"(?m)SEND .* Kept delay=\d+\.\d{3} tls=TLSv1.3$")

    def test_the_journal_gets_priorities(self):
        (self.folder / "log").touch()
        stream = (self.folder / "log").stat()
        self.launcher = "env", f"JOURNAL_STREAM={stream.st_dev}:{stream.st_ino}"
        self.serve(entry("rule", name="all", discard=True))
        self.stop()
        self.assertEqual(set(re.findall(r"(?m)^(<\d>)\S+ (\w+)", self.log())), {("<6>", "info"), ("<4>", "warning")})

    def test_the_hook_for_certbot_renews_the_certificate_in_use(self):
        self.certificate()
        (self.folder / "cert.pem").rename(self.folder / "fullchain.pem")
        self.deploy()
        self.serve('[tls]\ncertificate = "live/fullchain.pem"\nkey = "live/key.pem"\n')
        self.certificate()
        (self.folder / "cert.pem").rename(self.folder / "fullchain.pem")
        self.deploy()

        def has_new_certificate():
            try:
                self.client().starttls(self.folder / "fullchain.pem")
            except OSError:
                return False
            return True

        eventually(has_new_certificate, "the new certificate is served")
        self.assertEqual((self.folder / "live/key.pem").stat().st_mode & 0o777, 0o640)

    def deploy(self):
        (self.folder / "live").mkdir(exist_ok=True)
        (self.folder / "key.pem").rename(self.folder / "privkey.pem")
        subprocess.run([ETC / "certbot-deploy-hook"], check=True, env={
            "PATH": os.environ["PATH"], "RENEWED_LINEAGE": self.folder, "WAYPOST_CERTIFICATE_DIR": self.folder / "live",
            "WAYPOST_GROUP": grp.getgrgid(os.getegid()).gr_name})
