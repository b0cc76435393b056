"""How the server reaches a directory: TLS, the password, and the choice among servers."""
import signal

from rig import eventually
from rig.peers import whole_class
from rig.slapd import PASSWORD, DirectoryCheck, SharedSlapd, Slapd, person

ACCEPTED, UNAVAILABLE = "250 2.1.5", "451 4.4.3"


class Tls(DirectoryCheck):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.slapd = Slapd(whole_class(cls), person("cy"), certified="127.0.0.1")

    def setUp(self):
        super().setUp()
        self.slapd.forget_log()

    def answers(self, slapd, **settings):
        """The reply to RCPT when the directory is reached by STARTTLS, then by ldaps."""
        self.serve()
        replies = []
        for url in (slapd.url, slapd.ldaps_url):
            self.reload(slapd.directory(servers=[url], **settings))
            replies.append(self.rcpt("cy@example.com"))
        return replies

    def test_a_certificate_that_the_ca_file_vouches_for(self):
        self.assertEqual(self.answers(self.slapd), [ACCEPTED] * 2)
        self.assertIn(self.slapd.binds(), (2, 3, 4))  # the health check after each reload may overlap RCPT

    def test_an_unknown_issuer_gets_no_password(self):
        self.assertEqual((self.answers(self.slapd, ca_file=None), self.slapd.binds()), ([UNAVAILABLE] * 2, 0))
        self.assertIn("certificate", self.run_cli("status").stdout)

    def test_a_certificate_for_another_host_gets_no_password(self):
        slapd = Slapd(self, person("cy"), certified="127.0.0.9")
        self.assertEqual((self.answers(slapd), slapd.binds()), ([UNAVAILABLE] * 2, 0))

    def test_a_server_without_starttls_gets_no_password(self):
        slapd = Slapd(self, person("cy"))
        self.serve(slapd.directory(tls=None))
        self.assertEqual((self.rcpt("cy@example.com"), slapd.binds()), (UNAVAILABLE, 0))


class Binding(SharedSlapd, DirectoryCheck):
    def test_anonymously(self):
        self.serve(Slapd(self, person("cy"), anonymous=True).directory(bind_dn=None, password=None))
        self.assertEqual(self.rcpt("cy@example.com"), ACCEPTED)

    def test_with_a_password_from_a_file(self):
        (self.folder / "secret").write_text(PASSWORD + "\n")
        self.serve(self.slapd.reset(person("cy")).directory(password=None, password_file="secret"))
        self.assertEqual(self.rcpt("cy@example.com"), ACCEPTED)

    def test_a_wrong_password_refuses_nobody_for_good_and_is_never_shown(self):
        self.serve(self.slapd.reset(person("cy")).directory(password="stale-secret"))
        self.assertEqual(self.rcpt("cy@example.com"), UNAVAILABLE)
        status, shown = self.run_cli("status").stdout, self.run_cli("config", "show").stdout
        self.assertIn("invalid credentials", status.lower())
        self.assertIn("bind_dn", shown)
        self.assertNotIn("stale-secret", status + shown + str(self.cli("config", "show")) + self.log())

    def test_a_base_that_is_wrong_or_hidden_refuses_nobody_for_good(self):
        slapd = self.slapd.reset(person("cy"))
        self.serve(slapd.directory(base="ou=typo,dc=example,dc=com"))
        self.assertEqual(self.rcpt("cy@example.com"), UNAVAILABLE)
        self.reload(slapd.directory(bind_dn=None, password=None))
        self.assertEqual(self.rcpt("cy@example.com"), UNAVAILABLE)

    def test_settings_that_cannot_work_are_named(self):
        for key, value in (("preset", "novell"), ("servers", ["http://127.0.0.1"]), ("servers", []),
                           ("filter", "(mail=cy)"), ("store", "nowhere"), ("ca_file", "missing.pem"),
                           ("password", None), ("password", ""), ("connections", 0)):
            with self.subTest(key=key, value=value):
                self.configure(self.slapd.directory(**{"tls": None, key: value}))
                done = self.run_cli("config", "check")
                self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
                self.assertIn(key, done.stderr)


class Servers(SharedSlapd, DirectoryCheck):
    def pair(self, **settings):
        first, second = Slapd(self, person("cy"), person("di")), self.slapd.reset(person("cy"), person("di"))
        self.serve(first.directory(servers=[first.url, second.url], **settings))
        self.assertEqual(self.rcpt("cy@example.com"), ACCEPTED)
        self.assertEqual((len(first.searches("cy@")), second.binds()), (1, 0))
        return first

    def test_the_second_takes_over_when_the_first_stops(self):
        self.pair().stop()
        self.assertEqual(self.rcpt("di@example.com"), ACCEPTED)

    def test_the_second_takes_over_when_the_first_hangs(self):
        self.pair(timeout="2s").freeze()  # long enough for one that is only busy
        self.assertEqual(self.rcpt("di@example.com"), ACCEPTED)

    def test_a_connection_that_was_closed_while_idle_is_replaced_unnoticed(self):
        slapd = Slapd(self, person("cy"), person("di"))
        self.serve(slapd.directory())
        self.assertEqual(self.rcpt("cy@example.com"), ACCEPTED)
        self.server.send_signal(signal.SIGSTOP)  # so that none of its regular checks finds the directory down
        slapd.stop()
        slapd.start()
        self.server.send_signal(signal.SIGCONT)
        self.assertEqual(self.rcpt("di@example.com"), ACCEPTED)

    def test_many_clients_share_a_few_connections(self):
        slapd = self.slapd.reset(*(person(f"u{number}") for number in range(0, 20, 2)))
        self.serve(slapd.directory(connections=2))
        # The health check at the start does not count against `connections`.
        eventually(lambda: "SEARCH RESULT" in slapd.log(), "the health check is over")
        clients = [self.client() for _ in range(20)]
        for number, client in enumerate(clients):
            client.expect("MAIL FROM:<>", "250")
            client.socket.sendall(f"RCPT TO:<u{number}@example.com>\r\n".encode())
        self.assertEqual([client.reply()[:3] for client in clients], ["250", "550"] * 10)
        self.assertIn(slapd.binds(), (1, 2))
