"""No message, request or configuration costs time or memory out of proportion, and none stays in hand once removed."""
import base64
import http.client
import json
import resource
import socket
import threading

from rig import (FAST_RETRY, NO_RETRY, TIMEOUT, SENDER, TLS, Hop, body_of, connector, entry, eventually, filler,
                 letter,
                 multipart, outcomes, parse)
from rig.bounded import SANITIZED, Bounded

PROGRAMS = entry("rule", name="programs", attachment="*.exe", reject="No programs")


def folded(piece, count):
    return b"\r\n ".join([piece * 100] * (count // 100))


class Content(Bounded):
    def test_nested_address_groups_pass_a_rule_and_a_conversion(self):
        hop = self.hop(extensions=Hop.extensions_without("8BITMIME"))
        self.serve(connector("out", hop, eight_bit="convert"), PROGRAMS)
        groups = b"To: " + folded(b"g:", 100_000) + b"\r\n"
        with self.bounded(16):
            self.send(message=b"From: a@example.net\r\n" + groups + b"\r\n\xe9\r\n")
            [mail] = hop.wait()
        self.assertIn(groups, mail.data)
        self.assertEqual(body_of(mail.data), b"=E9\r\n")

    def test_unclosed_encoded_words_hide_nothing_from_a_rule(self):
        """At quadratic cost these take minutes."""
        self.relay(PROGRAMS, entry("rule", name="words", subject="invoice", reject="No invoices"))
        for message in (b"Subject: " + folded(b"=?a?q?a", 35_000) + b" invoice\r\n\r\n",
                        multipart(b'Content-Type: a/b; name="' + folded(b"=?a?q?a", 70_000) + b'.exe"\r\n\r\n')):
            with self.assertRaisesRegex(AssertionError, "550 5.7.1"):
                self.send(message=message)

    def test_the_samples_keep_their_text_through_a_conversion_or_are_returned(self):
        def texts(data):
            return [part.get_payload(decode=True) for part in parse(data).walk() if not part.is_multipart()]

        samples = sorted(self.data_set("").glob("eml-*/*.eml"))
        plain, old = self.hop(), self.hop(extensions=Hop.extensions_without("8BITMIME"))
        self.serve(connector("plain", plain, domains=["example.net"]), connector("old", old, eight_bit="convert"))
        client = self.client()
        eight_bit = [data for path in samples if not (data := path.read_bytes()).isascii()]
        for number, data in enumerate(eight_bit):
            client.send(f"{number}@example.net", f"{number}@example.org",
                        message=b"".join(line + b"\r\n" for line in data.splitlines()))
        self.drained()
        originals = {mail.recipients[0].split("@")[0]: mail.data for mail in plain.mail}
        for mail in old.mail:
            original = originals[mail.recipients[0].split("@")[0]]
            self.assertTrue(mail.data.isascii())
            if b"message/delivery-status" not in original.lower():  # which Python reads as headers, encoded or not
                self.assertEqual(texts(mail.data), texts(original))
        returned = [status for report in self.inbox() for _, status in outcomes(report).values()]
        self.assertEqual(returned, ["5.6.3"] * (len(eight_bit) - len(old.mail)))
        self.assertGreater(len(old.mail), 4 * len(returned))


class Memory(Bounded):
    def call(self, path, body):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(12 * TIMEOUT)
        connection.sock.connect(str(self.folder / "data/admin.sock"))
        self.addCleanup(connection.close)
        connection.request("POST", "/api/v1/" + path, body)
        response = connection.getresponse()
        return response.status, json.load(response)

    def returns_to(self, before):
        if not SANITIZED:
            eventually(lambda: self.memory("VmRSS") < before + 20, "freed memory has gone back", 3 * TIMEOUT)

    def stall(self, content, count, secure):
        """Gives the sessions, each of which has sent that much of its message."""
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        clients = [self.client(source=f"127.0.{1 + number % 10}.2") for number in range(count)]
        for client in clients:
            if secure:
                client.starttls(self.folder / "cert.pem")
            client.envelope(SENDER, sender="zed@example.net")
            client.socket.sendall(content)
        return clients

    def test_strangers_that_stall_in_their_content(self):
        self.certificate()
        self.serve(TLS)
        before, body = self.memory(), filler(200_000).replace(b".", b"/")
        for content, secure in (letter(body=body), True), (b"X: " + body.replace(b"\n", b"\n ") + b"x\r\n", False):
            with self.bounded(45):
                clients = self.stall(content, 500, secure)
                self.send(SENDER, message=letter(body=body))
                clients[-1].expect(b"\r\nend\r\n.\r\n", "250")
            eventually(lambda: [path for path in self.folder.glob("mail/*/ann/new/*")
                                if path.read_bytes().endswith(content.replace(b"\r", b"") + b"\nend\n")], "it is whole")
            for client in clients:
                client.close()
            eventually(lambda: not self.body_files(), "the files of unfinished messages are gone")
        self.returns_to(before)

    def test_many_messages_at_once_with_the_largest_headers_that_are_read(self):
        hop = self.hop(extensions=Hop.extensions_without("8BITMIME"))
        self.serve(connector("out", hop, eight_bit="convert"), PROGRAMS)
        self.cli("queue", "suspend", "Submission")
        part = b'Content-Type: a/b; name="\xfc' + folded(b"=?a?b?", 80_000) + b'%d"\r\n\r\n'
        for count in [8, 2] * 12:
            self.send(message=multipart(*(part % number for number in range(count))))
        with self.bounded(150):
            self.cli("queue", "resume", "Submission")
            eventually(lambda: len(hop.mail) == 12, "the smaller ones are converted", 6 * TIMEOUT)
            self.assertEqual([outcomes(report)["bob@example.org"][1] for report in self.inbox(count=12)],
                             ["5.6.3"] * 12)

    def test_strangers_that_name_recipients_and_stall(self):
        self.serve()
        replies = []
        with self.bounded(40):
            for number in range(60):
                client = self.client(source=f"127.0.{1 + number}.2")
                client.expect("MAIL FROM:<zed@example.net>", "250")
                client.socket.sendall(f"RCPT TO:<{SENDER}>\r\n".encode() * 1000)
                replies.append([client.reply()[:9] for _ in range(1000)])
        self.assertEqual(replies[0], ["250 2.1.5"] * 1000)
        self.assertEqual((replies[-1][:20], replies[-1][-1]), (["250 2.1.5"] * 20, "452 4.5.3"))

    def test_one_message_to_many_domains_after_a_restart(self):
        hop, count = self.hop(host="127.0.0.3", up=False), 400
        self.dns.zone.update({f"d{number}.example": {"A": ["127.0.0.3"]} for number in range(count)})
        self.serve(connector("mx", port=hop.port, mta_sts=False), FAST_RETRY)
        self.send(*(f"a@d{number}.example" for number in range(count)), message=letter(body=filler(250_000)))
        eventually(lambda: sum(queue["retry_count"] > 0 for queue in self.cli("queue", "list")) == count,
                   "all queues have been tried", 6 * TIMEOUT)
        self.stop()
        hop.start()
        self.serve()
        hop.wait(count, 12 * TIMEOUT)
        if not SANITIZED:
            self.assertLess(self.memory(), 75)

    def test_long_lists_in_a_request(self):
        self.relay()
        before = self.memory()
        ids = json.dumps({"ids": [f"1K3F16FZ93N{number:07}" for number in range(400_000)]})
        with self.bounded(100):
            status, answer = self.call("messages/retry", '{"ids":[' + "0," * 4_500_000 + "0]}")
            self.assertEqual((status, answer["error"]), (400, "ids has more than 1000000 items"))
            self.assertEqual(self.call("messages/retry", '{"ids":[' + "[]," * 3_000_000 + "0]}")[0], 400)
            self.assertEqual(self.call("messages/retry", ids)[0], 404)
        self.returns_to(before)

    def test_whole_messages_in_requests_at_once(self):
        hop = self.relay(PROGRAMS)
        before, message = self.memory(), letter(body=filler(12_000_000))
        body, answers = json.dumps({"message": base64.b64encode(message).decode()}), []
        callers = [threading.Thread(target=lambda path=path: answers.append(self.call(path, body)[0]))
                   for path in ("messages", "route") * 3]
        with self.bounded(130):
            for caller in callers:
                caller.start()
            for caller in callers:
                caller.join()
        self.assertEqual(answers, [200] * 6)
        self.assertTrue(all(mail.data.endswith(message) for mail in hop.wait(3, 6 * TIMEOUT)))
        self.returns_to(before)


class Recipients(Bounded):
    def test_an_agent_is_told_of_each_of_a_thousand_long_addresses(self):
        hop = self.relay(self.agent("note", 'printf "%s\\n" "$WAYPOST_RECIPIENTS" > "$HERE/seen.$$"'))
        addresses = sorted(f"r{number}".ljust(60, "x") + "@" + ("d" * 60 + ".") * 3 + "org" for number in range(1000))
        self.send(*addresses)
        eventually(lambda: hop.recipients() == addresses, "each has one copy")
        self.assertEqual(sorted(word for path in self.folder.glob("seen.*") for word in path.read_text().split()),
                         addresses)

    def test_groups_that_contain_each_other(self):
        groups = [f"g{number}@example.com" for number in range(150)]
        hop = self.relay(*(entry("group", address=group, members=[*groups, "bob@example.org"]) for group in groups),
                         entry("group", address="a@example.com", members=["b@example.com", "c@example.com"]),
                         entry("group", address="b@example.com", members=["c@example.com"]),
                         entry("group", address="c@example.com", members=["a@example.com"]))
        self.send(groups[0], groups[7], "a@example.com")
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])
        self.assertEqual([outcomes(report) for report in self.inbox()], [{"a@example.com": ("failed", "5.2.4")}])

    def test_thousands_of_connectors_and_domains(self):
        hop = self.hop()
        self.configure(*(connector(f"c{number}", hop, domains=[f"d{number}.example", f"*.d{number}.example"])
                         for number in range(5000)),
                       *(entry("domain", name=f"d{number}.example", type="external-relay") for number in range(10_000)))
        self.serve()
        self.stranger().send("a@d4999.example", sender="zed@example.net")
        self.send("a@x.y.d17.example")
        hop.wait(2)
        self.assertEqual({queue["id"] for queue in self.cli("queue", "list")
                          if queue["id"][0] == "c" and queue["entered"]},
                         {"c17", "c4999"})


class Removal(Bounded):
    def test_a_delivery_ends_wherever_it_waits_before_the_final_dot(self):
        waits_at, reached, released = None, threading.Event(), threading.Event()
        self.addCleanup(released.set)

        def script(step, *_):
            if step == waits_at:
                reached.set()
                released.wait(12 * TIMEOUT)

        hop = self.relay(script=script, retry=NO_RETRY)
        for waits_at in "CONNECT", "EHLO", "RCPT", "DATA":
            reached.clear()
            given = self.send(message=letter("removed"))
            self.assertTrue(reached.wait(TIMEOUT), waits_at)
            self.cli("message", "remove", given)
            self.queue("out", message_count=0, active_count=0, retry_count=0)
        waits_at = None
        released.set()
        self.send(message=letter("later"))
        hop.wait()
        self.assertEqual(hop.subjects(), ["later"])
