"""Rules answer during the session, as early as their conditions allow."""
import socket
import threading
import time

from rig import FAST_RETRY, SENDER, Check, connector, entry, eventually, letter, multipart, outcomes, stuffed

GATEWAY = entry("domain", name="example.org", type="external-relay")


def rule(name="r", **keys):
    return entry("rule", name=name, **keys)


class SessionCheck(Check):
    def setUp(self):
        super().setUp()
        self.dns.zone.update({"example.net": {"MX": [(10, "mx.example.net")]},
                              "client.example.net": {"A": ["127.0.0.2"]},
                              "2.0.0.127.in-addr.arpa": {"PTR": ["client.example.net"]}})

    def answer(self, recipient="bob@example.org", sender="zed@example.net", source="127.0.0.2",
               greeting="EHLO client.example.net", message=None):
        """The step that was refused and its reply, or ("taken", the id)."""
        client = self.client(source=source, greeting=None)
        if not client.banner.startswith("220"):
            return "connect", client.banner
        if greeting:
            client.expect(greeting, "250")
        for step, command in (("MAIL", f"MAIL FROM:<{sender}>"), ("RCPT", f"RCPT TO:<{recipient}>"), ("DATA", "DATA"),
                              ("end", stuffed(message or letter()))):
            if (reply := client.say(command))[0] not in "23":
                return step, reply
        return "taken", reply.split()[-1]

    def step(self, **probe):
        return self.answer(**probe)[0]


class Moments(SessionCheck):
    def test_each_condition_refuses_at_the_first_step_that_knows_it(self):
        hop = self.relay(GATEWAY, rule("a", client="127.0.0.3", reject="Not from there"),
                         rule("b", sender="spam.example.net", reject="450 4.7.1 Later"),
                         rule("c", recipient="all@example.org", reject="553 5.7.2 Staff only"),
                         rule("d", subject="lottery", reject="No, thanks"))
        self.assertEqual(self.answer(source="127.0.0.3"), ("connect", "554 5.7.1 Not from there"))
        self.assertEqual(self.answer(sender="x@spam.example.net"), ("MAIL", "450 4.7.1 Later"))
        self.assertEqual(self.answer("ALL+x@example.org"), ("RCPT", "553 5.7.2 Staff only"))
        self.assertEqual(self.answer(message=letter("Lottery")), ("end", "550 5.7.1 No, thanks"))
        self.tracked(None, "REJECT", "rule d")
        self.assertIn("rule b", self.cause("x@spam.example.net", "refused")["explanation"])
        self.assertEqual(self.step(), "taken")
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])

    def test_a_refusal_waits_while_an_earlier_rule_may_still_accept(self):
        self.relay(GATEWAY, rule("abuse", recipient="abuse@example.org", accept=True),
                   rule("partner", header="X-Partner", accept=True, sender="partner.example"),
                   rule(client="127.0.0.2", reject="Go away"))
        self.assertEqual([self.step(), self.step(recipient="abuse@example.org")], ["RCPT", "taken"])
        self.assertEqual(self.step(sender="a@partner.example"), "end")
        self.assertEqual(self.step(sender="a@partner.example", message=letter(headers="X-Partner: 1\r\n")), "taken")

    def test_accept_ends_the_checks_but_opens_no_relay_and_skips_no_change(self):
        hop = self.relay(GATEWAY, rule("all", accept=True), rule("no", subject="hello", discard=True),
                         rule("tag", tag_subject="[x]"))
        self.assertEqual(self.answer("bob@elsewhere.example")[1][:9], "550 5.7.1")
        self.assertEqual(self.answer("nobody@example.com")[1][:9], "550 5.1.1")
        self.assertEqual(self.step(), "taken")
        hop.wait()
        self.assertEqual(hop.subjects(), ["[x] hello"])

    def test_only_a_trusted_sender_hears_of_some_recipients_that_content_has_ruled_out(self):
        hop = self.relay(GATEWAY, rule(recipient="cy@example.org", subject="hello", reject="Not for Cy"))
        given = self.stranger().send("bob@example.org", "cy@example.org", sender="zed@example.net")
        self.tracked(given, "FAIL", "Not for Cy")
        self.send("bob@example.org", "cy@example.org")
        self.assertEqual(outcomes(self.inbox(count=1)[0]), {"cy@example.org": ("failed", "5.7.1")})
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"] * 2)
        self.assertEqual(self.step(recipient="cy@example.org"), "end")

    def test_a_deferral_of_some_recipients_by_content_holds_them(self):
        self.relay(rule(recipient="cy@example.org", subject="hello", reject="451 4.7.1 Not now"))
        self.message(self.send("bob@example.org", "cy@example.org"), status="suspended")

    def test_a_condition_on_the_session_outlasts_a_restart(self):
        hop = self.relay(GATEWAY, rule(flaw="unqualified-greeting", tag_subject="[odd]"))
        self.cli("queue", "suspend", "Submission")
        self.assertEqual([self.step(greeting="HELO pc"), self.step(message=letter("plain"))], ["taken"] * 2)
        self.stop()
        self.serve()
        self.cli("queue", "resume", "Submission")
        hop.wait(2)
        self.assertEqual(hop.subjects(), ["[odd] hello", "plain"])


class Conditions(SessionCheck):
    def test_each_flaw(self):
        self.dns.zone.update({"4.0.0.127.in-addr.arpa": {"PTR": ["client.example.net"]},
                              "null.example": {"MX": [(0, "")]}})
        probes = {
            "no-reverse-name": {"source": "127.0.0.3"},
            "unconfirmed-reverse-name": {"source": "127.0.0.4"},
            "no-greeting": {"greeting": None},
            "invalid-greeting": {"greeting": "EHLO a..b"},
            "unqualified-greeting": {"greeting": "EHLO pc"},
            "unknown-greeting": {"greeting": "EHLO nowhere.example"},
            "own-greeting": {"greeting": "EHLO relay.example.com"},
            "unqualified-sender": {"sender": "zed@pc"},
            "unknown-sender-domain": {"sender": "zed@null.example"},
            "own-sender-domain": {"sender": "ceo@example.org"},
            "unknown-sender": {"sender": "nobody@example.com"},
            "unqualified-recipient": {"source": "127.0.0.1", "recipient": "bob@pc"},
            "unknown-recipient-domain": {"source": "127.0.0.1", "recipient": "bob@nowhere.example"}}
        hop = self.relay()
        for flaw, probe in probes.items():
            with self.subTest(flaw):
                self.reload(connector("out", hop), GATEWAY, rule(flaw=flaw, reject="Flawed"))
                self.assertIn("Flawed", self.answer(**probe)[1])
                self.assertEqual([self.step(), self.step(sender="")], ["taken"] * 2)

    def test_a_lookup_that_fails_defers(self):
        self.dns.zone["example.net"] = "SERVFAIL"
        self.relay(GATEWAY, rule(flaw="unknown-sender-domain", reject="No such domain"))
        self.assertEqual(self.answer()[1][:9], "451 4.4.3")

    def test_a_slow_lookup_holds_up_no_other_session(self):
        self.dns.zone["slow.example"] = "TIMEOUT"
        self.configure(GATEWAY, rule(flaw="unknown-sender-domain", reject="No"), top_level="threads = 1")
        self.serve()
        waiting = [self.stranger() for _ in range(40)]
        for client in waiting:
            client.socket.sendall(b"MAIL FROM:<a@slow.example>\r\n")
        eventually(lambda: ("slow.example", "MX") in self.dns.asked, "the lookup has begun")
        self.assertEqual(self.step(), "taken")
        waiting[0].socket.setblocking(False)
        self.assertRaises(BlockingIOError, waiting[0].socket.recv, 1)

    def test_a_client_that_does_not_wait_for_the_reply_to_its_greeting(self):
        self.relay(GATEWAY, rule(flaw="early-talker", reject="Wait"))
        client = self.client(source="127.0.0.2", greeting=None)
        client.expect(b"EHLO client.example.net\r\nMAIL FROM:<zed@example.net>\r\n", "250")
        self.assertEqual(client.reply(), "550 5.7.1 Wait")
        self.assertEqual(self.step(), "taken")

    def test_block_lists_add_up_and_an_allow_list_subtracts(self):
        listed = {"A": ["127.0.0.2"]}
        self.dns.zone.update({"5.0.0.127.a.example": listed, "6.0.0.127.a.example": listed,
                              "7.0.0.127.a.example": listed, "6.0.0.127.b.example": listed,
                              "7.0.0.127.b.example": listed, "7.0.0.127.allow.example": listed,
                              "8.0.0.127.a.example": "SERVFAIL", "spam.example.names.example": listed})
        self.relay(GATEWAY, rule(listed=["a.example", "b.example", "allow.example*-1", "sender:names.example*2"],
                                 score=2, reject="Listed"))
        self.assertEqual([self.step(source=f"127.0.0.{n}") for n in (5, 6, 7, 8)], ["taken", "MAIL", "taken", "taken"])
        self.assertEqual(self.step(sender="a@spam.example"), "MAIL")
        self.tracked(None, "REJECT", "b.example")

    def test_names_logins_and_groups(self):
        self.relay(GATEWAY, entry("group", address="staff@example.com", members=[SENDER]),
                   rule("a", client_name="*.example.net", recipient="a@example.org", reject="Name"),
                   rule("b", greeting="client.*", recipient="b@example.org", reject="Greeting"),
                   rule("c", not_sender_in="staff@example.com", recipient="c@example.org", reject="Group"))
        self.assertEqual([self.answer(f"{name}@example.org")[1][10:] for name in "abc"], ["Name", "Greeting", "Group"])
        self.assertEqual([self.step(recipient="a@example.org", source="127.0.0.3"),
                          self.step(recipient="b@example.org", greeting="EHLO other.example"),
                          self.step(recipient="c@example.org", sender="ANN+x@example.com")], ["taken"] * 3)

    def test_words_are_found_however_the_body_is_encoded(self):
        self.relay(GATEWAY, rule(body="grüne wiese", reject="Secret"))
        for part in (b"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n\r\n"
                     b"RGllIGdyw7xuZSBXaWVzZQ==",
                     b"Content-Type: text/plain; charset=latin1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
                     b"Die gr=FCne\r\nWie=\r\nse",
                     b"Content-Type: text/html\r\n\r\n<p>Die gr&#252;ne&nbsp;<b>Wiese</b></p>"):
            self.assertEqual(self.step(message=multipart(part)), "end", part)
        self.assertEqual(self.step(message=letter("grüne wiese")), "taken")

    def test_a_list_of_100000_lines_comes_from_an_access_table(self):
        (self.folder / "access").write_text("".join(f"d{n}.example REJECT spam\n" for n in range(100_000))
                                            + "friend@d7.example OK\n")
        (self.folder / "networks").write_text("".join(f"10.{n >> 8}.{n & 255}.0/24\n" for n in range(60_000))
                                              + "127.0.0.8/31 # the last\n")
        self.relay(GATEWAY, rule("a", sender="file:access OK", accept=True),
                   rule("b", sender="file:access REJECT", reject="Listed"),
                   rule("c", client="file:networks", reject="Network"))
        self.assertEqual([self.step(sender=s) for s in ("a@d99999.example", "friend@d7.example", "a@d100000.example")],
                         ["MAIL", "taken", "taken"])
        self.assertEqual(self.answer(source="127.0.0.9")[1], "550 5.7.1 Network")
        self.configure(rule(sender="file:access", reject="Listed"))
        self.assertIn('access:1: "d0.example REJECT spam" has an action', self.run_cli("config", "check").stderr)

    def test_an_access_table_decides_as_in_postfix(self):
        (self.folder / "senders").write_text(
            "bad.example REJECT\ngood@bad.example DUNNO\ncoded.example 554 5.7.1 No\nfolded.example\n  REJECT Long\n"
            "u@c.example REJECT\nspam@ REJECT\n.sub.example REJECT\ntypo.example REJCT\n")
        (self.folder / "clients").write_text("127.0.1 REJECT\n127.0.1.9 OK\nhost.example REJECT\n")
        (self.folder / "empty").write_text("# nobody yet\n")
        self.relay(GATEWAY, rule("a", sender="file:senders REJECT", reject="4.7.1 Listed"),
                   rule("b", client="file:clients REJECT", reject="Network"),
                   *(rule(key, reject="No", **{key: "file:empty"}) for key in ("sender", "client", "greeting")))
        for sender in ("a@bad.example", "a@x.bad.example", "a@coded.example", "a@folded.example", "u+t@c.example",
                       "spam@example.net", "a@x.sub.example"):
            self.assertEqual(self.answer(sender=sender), ("MAIL", "450 4.7.1 Listed"), sender)
        for sender in "good@bad.example", "good+t@bad.example", "v@c.example", "a@sub.example":
            self.assertEqual(self.step(sender=sender), "taken", sender)
        self.assertEqual([self.step(source=f"127.0.1.{n}") == "taken" for n in (8, 9)], [False, True])
        self.assertRegex(str(self.cli("config", "check")["warnings"]), "senders:9.*no known action.*clients:3")

    def test_route_asks_dns_in_a_running_server(self):
        self.dns.zone["9.0.0.127.bl.example.net"] = {"A": ["127.0.0.2"]}
        self.relay(GATEWAY, rule(listed="bl.example.net", reject="Listed"))
        errors = [self.cli("route", "ann@example.com", "--client", f"127.0.0.{n}")["recipients"][0]["error"]
                  for n in (8, 9)]
        self.assertEqual(errors, [None, "5.7.1 Listed"])

    def test_a_rewrite_takes_the_same_conditions(self):
        hop = self.relay(entry("client", name="printers", addresses=["127.0.0.5"]),
                         entry("rewrite", sender="*", to="scan@example.com", client="printers"))
        self.client(source="127.0.0.5").send()
        hop.wait()
        self.send()
        self.assertEqual([mail.sender for mail in hop.wait(2)], ["scan@example.com", SENDER])


class Filters(SessionCheck):
    def test_a_filter_gets_a_mailbox_s_mail_and_hands_it_back(self):
        back = self.hop(up=False)
        scanner = self.hop()
        self.serve(connector("amavis", scanner, domains=["filter.invalid"]), FAST_RETRY,
                   entry("listener", name="back", address=back.address, relay_networks=["127.0.0.1"]),
                   rule(not_listener="back", connector="amavis"))
        self.assertEqual(self.step(recipient=SENDER), "taken")
        [mail] = scanner.wait()
        self.assertEqual(self.inbox(), [])
        self.client(back.port).send(*mail.recipients, sender=mail.sender, message=b"X-Scanned: yes\r\n" + mail.data)
        self.assertEqual(self.inbox(count=1)[0]["X-Scanned"], "yes")


class PolicyService(SessionCheck):
    def service(self, answer):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        self.asked = []

        def talk(peer):
            request = {}
            with peer:
                for line in peer.makefile():
                    if line != "\n":
                        request.update([line.rstrip("\n").split("=", 1)])
                        continue
                    self.asked.append(request)
                    peer.sendall(f"action={answer(request)}\n\n".encode())
                    request = {}

        def accept():
            while listener.fileno() >= 0:
                try:
                    threading.Thread(target=talk, args=(listener.accept()[0],), daemon=True).start()
                except OSError:
                    time.sleep(0.01)

        threading.Thread(target=accept, daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def test_each_action(self):
        actions = {"a": "DUNNO", "b": "REJECT No", "c": "450 4.7.1 Later", "d": "OK", "e": "PREPEND X-Policy: 1",
                   "f": "HOLD look", "g": "DISCARD", "h": "DEFER_IF_PERMIT Grey", "i": "FILTER smtp:elsewhere"}
        address = self.service(lambda request: actions[request["recipient"][0]])
        hop = self.relay(GATEWAY, rule(policy_service=address), rule("late", recipient="d@example.org", reject="Late"))
        answers = {name: self.answer(f"{name}@example.org") for name in actions}
        self.assertEqual({name: reply[0] for name, (step, reply) in answers.items() if step != "taken"},
                         {"b": "5", "c": "4", "h": "4", "i": "4"})
        self.message(answers["f"][1], status="suspended")
        hop.wait(3)
        self.assertEqual(hop.recipients(), ["a@example.org", "d@example.org", "e@example.org"])
        self.assertEqual(hop.copies()["e@example.org"]["X-Policy"], "1")
        self.assertLessEqual({"request": "smtpd_access_policy", "client_address": "127.0.0.2",
                              "client_name": "client.example.net", "helo_name": "client.example.net",
                              "sender": "zed@example.net"}.items(), self.asked[0].items())

    def test_it_never_hears_of_a_recipient_that_is_refused_anyway(self):
        self.relay(GATEWAY, rule(policy_service=self.service(lambda _: "OK")))
        self.assertEqual([self.step(recipient=r) for r in ("nobody@example.com", "a@elsewhere.example")], ["RCPT"] * 2)
        self.assertEqual(self.asked, [])

    def test_its_ok_does_not_skip_checks_of_the_content(self):
        self.relay(GATEWAY, rule("a", policy_service=self.service(lambda _: "OK")),
                   rule("b", subject="pills", reject="No"))
        self.assertEqual([self.step(message=letter(subject)) for subject in ("pills", "news")], ["end", "taken"])

    def test_one_that_is_down_defers_and_shows_in_status(self):
        self.relay(GATEWAY, rule(policy_service=self.hop(up=False).address))
        self.assertEqual(self.answer()[1][:4], "451 ")
        self.assertIn("connection refused", self.problems("policy_failed")[0]["explanation"])


class Route(SessionCheck):
    def test_it_shows_each_answer(self):
        self.configure(GATEWAY, connector("out", self.hop()), rule(flaw="unqualified-greeting", reject="Full name"))
        words = "route", "bob@example.org", "--client", "127.0.0.2", "--from", "zed@example.net"
        self.assertRegex(self.run_cli(*words).stdout, "(?s)connection gets 220.*gets 250.*gets 250.*data gets 250")
        self.assertRegex(self.run_cli(*words, "--greeting", "pc").stdout, "MAIL .* gets 550 5.7.1 Full name")

    def test_the_recipe_for_an_mx_checks_strangers_but_lets_them_reach_the_postmaster(self):
        inside = self.hop()
        self.cli("init", "internet-mx", "--domain", "example.org", "--host", inside.address, "--data-dir", "data",
                 "--listen", f"127.0.0.1:{self.port}", "--networks", "127.0.0.1", "--hostname", "relay.example.com")
        self.config.write_text(self.config.read_text().replace("127.0.0.0/8", "127.0.0.1")
                               + f'[dns]\nservers = ["127.0.0.1:{self.dns.port}"]\n')
        self.serve()
        for probe in ({"greeting": "HELO pc"}, {"source": "127.0.0.3"}, {"sender": "zed@nowhere.example"}):
            self.assertEqual(self.step(**probe), "RCPT", probe)
            self.assertEqual(self.step(recipient="postmaster@example.org", **probe), "taken", probe)
        self.assertEqual([self.step(), self.step(recipient="abuse@elsewhere.example")], ["taken", "RCPT"])
