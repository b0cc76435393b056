"""Stores that hand mail to a command, to an HTTP address or to a drop folder."""
import hashlib
import hmac
import http.server
import signal

from rig import FAST_RETRY, NO_RETRY, SENDER, Check, entry, eventually, filler, free_port, letter, outcomes, parse
from rig.loopback import Threads, in_background


class StoreCheck(Check):
    def start(self, retry=NO_RETRY, more="", **store):
        self.serve(entry("store", name="app", **store) + more, retry, entry("domain", name="app.example"),
                   entry("mailbox", address="*@app.example", store="app"))


class Command(StoreCheck):
    def script(self, text, *arguments, **options):
        self.start(command=["/bin/sh", "-c", text, "sh", *arguments], **options)

    def test_it_runs_once_for_each_recipient_with_the_envelope_as_text(self):
        self.script('cat > "$1.eml"; printf "%s|" "$@" "$SENDER" "$RECIPIENT" > "$1.words"',
                    "{user}", "--tag={extension}", "{sender}")
        large, sender = letter(body=filler(1_000_000)), '"$(touch x) {user}"@example.net'
        self.send("Cy+sales@app.example", "di@app.example", message=large, sender=sender)
        self.drained()
        self.assertEqual((self.folder / "cy.words").read_text(),
                         f"cy|--tag=sales|{sender}|{sender}|Cy+sales@app.example|")
        content = (self.folder / "di.eml").read_bytes()
        self.assertTrue(content.endswith(large.replace(b"\r\n", b"\n")))
        self.assertEqual(parse(content)["Delivered-To"], "di@app.example")
        self.assertFalse((self.folder / "x").exists())

    def test_only_an_exit_status_that_blames_the_mail_returns_it(self):
        self.script('[ $1 = kill ] && kill -9 $$; echo "said $1" >&2; exit $1', "{user}")
        given = self.send(*(f"{code}@app.example" for code in (0, 1, 65, 67, 75, 77, 127, "kill")))
        self.assertEqual({address[:2]: status for address, (_, status) in outcomes(self.inbox(count=1)[0]).items()},
                         {"65": "5.6.0", "67": "5.1.1", "77": "5.7.0"})
        waiting = self.message(given, status="retry")
        self.assertEqual([each["address"].split("@")[0] for each in waiting["recipients"]], ["1", "75", "127", "kill"])
        self.assertIn("ended with 1: said 1", waiting["last_error"])

    def test_an_address_cannot_become_an_option_or_leave_a_folder(self):
        self.script("true", "{user}", "mail/{extension}")
        self.send("-rf@app.example", "a+../x@app.example", '"a+.."@app.example')
        self.assertEqual([status for _, status in outcomes(self.inbox(count=1)[0]).values()], ["5.1.3"] * 3)

    def test_one_that_hangs_is_ended_and_one_that_is_missing_holds_the_queue(self):
        self.script("sleep 100", more='[store.timeouts]\ndata_end = "200ms"\n')
        self.assertIn("did not end in time", self.message(self.send("a@app.example"), status="retry")["last_error"])
        self.stop()
        self.start(command=["./missing"])
        self.assertIn("cannot start its command",
                      self.cause(self.send("a@app.example"), "connect_failed")["explanation"])

    def test_a_kill_during_the_command_loses_nothing(self):
        self.script("[ -e began ] && exec cat > got; touch began; sleep 100")
        self.send("a@app.example")
        eventually((self.folder / "began").exists, "the command runs")
        self.stop(signal.SIGKILL)
        self.serve()
        self.drained()
        self.assertIn(b"Hello.", (self.folder / "got").read_bytes())

    def test_slips_are_named(self):
        for store, complaint in (({"command": ["lda", "{usr}"]}, "{usr} is none of"),
                                 ({"command": ["/bin/{user}"]}, "must not choose the program"),
                                 ({"command": ["lda"], "drop": "x"}, "only one"),
                                 ({"url": "https://app.example/"}, "secret")):
            self.configure(entry("store", name="app", **store))
            self.assertIn(complaint, self.run_cli("config", "check").stderr)


class Http(StoreCheck):
    def setUp(self):
        super().setUp()
        self.status, self.posts, port = 204, [], free_port()
        self.url, test = f"http://127.0.0.1:{port}/in?key=hush", self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                test.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(test.status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = in_background(Threads(("127.0.0.1", port), Handler))
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)

    def test_the_signature_covers_the_envelope_and_the_message(self):
        self.start(url=self.url, secret="open-sesame")
        large = letter(body=filler(2_000_000))
        given = self.send("cy@app.example", "di@app.example", message=large)
        self.drained()
        [(headers, body)] = self.posts
        mac = hmac.new(b"open-sesame", headers["Waypost-Timestamp"].encode() + b"." + body, hashlib.sha256)
        self.assertEqual((headers["Waypost-Signature"], headers["Waypost-Id"]), ("sha256=" + mac.hexdigest(), given))
        self.assertTrue(
            body.startswith(f"X-Sender: {SENDER}\r\nX-Receiver: cy@app.example\r\nX-Receiver: di@".encode()))
        self.assertTrue(body.endswith(large))

    def test_a_status_about_the_service_holds_the_queue_and_one_about_the_mail_returns_it(self):
        self.status = 404
        self.start(url=self.url, secret="open-sesame", retry=FAST_RETRY)
        given = self.send("cy@app.example")
        explanation = self.cause(given, "remote_deferred")["explanation"]
        self.assertIn("status 404", explanation)
        self.status = 422
        self.assertEqual(outcomes(self.inbox(count=1)[0]), {"cy@app.example": ("failed", "5.6.0")})
        self.assertNotIn("hush", explanation + self.log() + str(self.cli("config", "show")) + str(self.queue("app")))


class Drop(StoreCheck):
    def test_one_file_has_the_envelope_as_iis_writes_it_and_can_be_picked_up(self):
        self.start(drop="drop", more='[pickup]\ndirectory = "pickup"\n')
        self.stranger().send("cy@app.example", "di@app.example", sender="")
        self.drained()
        [file] = (self.folder / "drop").iterdir()
        self.assertRegex(file.read_bytes(),
                         b"^X-Sender: <>\r\nX-Receiver: cy@app.example\r\nX-Receiver: di@app.example\r\n")
        self.assertEqual((file.suffix, file.stat().st_mode & 0o777), (".eml", 0o640))
        file.rename(self.folder / "pickup/again.eml")
        [again] = eventually(lambda: list(self.folder.glob("drop/*.eml")), "the file comes round")
        self.assertEqual(parse(again.read_bytes()).get_all("X-Receiver"), ["cy@app.example", "di@app.example"])

    def test_a_folder_that_cannot_be_written_holds_the_queue(self):
        (self.folder / "drop").touch()
        self.start(drop="drop")
        self.assertIn("drop folder", self.cause(self.send("cy@app.example"), "connect_failed")["explanation"])
