"""The filter language, Exchange's spellings, and ids piped between commands."""
import shlex
import subprocess

from rig import NO_RETRY, Check, filler, letter


class Filters(Check):
    def setUp(self):
        super().setUp()
        self.relay(retry=NO_RETRY, up=False)
        self.a = self.send(message=letter("it's 100%"))
        self.b = self.send("cy@example.org", "di@example.net", message=letter("=?utf-8?q?=C3=84rger?=", filler(9000)))
        self.c = self.send(message=letter("a_b [x]?"), sender="")
        self.queue("out", status="retry", message_count=3)

    def ids(self, *words):
        return [row["id"] for row in self.cli(*words)]

    def pipe(self, first, second):
        return subprocess.run(f"{shlex.join(self.command + first)} | {shlex.join(self.command + second)}",
                              shell=True, capture_output=True, text=True, timeout=30)

    def test_expressions(self):
        a, b, c = self.a, self.b, self.c
        for text, wanted in {
            "subject -eq 'IT''S 100%'": [a], "subject -like '%'": [], "subject -like '*_*'": [c],
            "subject -like '*[x]?'": [c], "subject -eq 'äRGER'": [b], "from -eq ''": [c],
            "{FromAddress -eq '<>'}": [c], "recipient -like '*.NET'": [b], "-not (recipient -like '*.net')": [a, c],
            "received -lt '2h ago'": [], "received -gt '2h ago' -and expires -lt 'in 3d'": [a, b, c],
            "size -gt 8KB -or from -eq '' -and size -lt 1": [b], "user -ne 'cy'": [a, b, c],
            "user -eq $null": [a, b, c], "subject -eq 'x'' OR 1=1 --'": [], "Size –gt 8KB –and Queue –eq ‘OUT’": [b],
            "Queue -eq 'relay\\out'": [a, b, c],
        }.items():
            with self.subTest(text):
                self.assertEqual(self.ids("message", "list", "--filter", text), wanted)
        self.assertEqual(self.ids("track", "--filter", "event -eq 'receive' -and recipient -eq 'DI@example.net'"), [b])
        self.assertEqual(self.ids("message", "list", "--sort=-size", "--limit", 1), [b])

    def test_an_error_points_at_the_word(self):
        for text, word in {"size -gt 1 -and sbject -eq 'a'": "sbject", "size -gtt 1": "-gtt", "size -gt big": "big",
                           "status -eq 'retyr'": "'retyr'", "received -lt 'soon'": "'soon'",
                           "subject -eq 'ää' oops": "oops"}.items():
            with self.subTest(text):
                done = self.run_cli("message", "remove", "--filter", text)
                self.assertEqual(done.returncode, 2)
                shown, marks = done.stderr.splitlines()[-2:]
                self.assertEqual(shown[marks.index("^"):marks.rindex("^") + 1], word)
        for text in "", " ", "{}", "(" * 5000:
            self.assertEqual(self.run_cli("message", "remove", "--filter", text).returncode, 2, text[:9])
        self.queue("out", message_count=3)

    def test_exchange_spellings(self):
        self.assertEqual(self.ids("get-queue", "–SortOrder:-MessageCount", "-Results:1", "-Server", "RELAY"), ["out"])
        self.assertEqual(self.ids("Get-Queue", "-Identity", "relay\\out"), ["out"])
        self.assertEqual(self.ids("Get-Queue", "-Filter", "{MessageCount -gt 2 -and Status -eq “Retry”}"), ["out"])
        self.assertEqual(self.ids("Get-Message", "-SortOrder", "+Size", "-IncludeRecipientInfo")[-1], self.b)
        self.assertEqual(self.ids("Get-Message", f"relay\\out\\{self.a}"), [self.a])
        self.assertIn("not this server", self.run_cli("Get-Queue", "-Server:other").stderr)
        self.assertEqual(self.run_cli("Remove-Message", self.a, "-WithNDR:").returncode, 2)
        self.cli("Retry-Queue", "out", "-Resubmit:$true")
        self.queue("out", message_count=3, active_count=0)
        self.cli("Remove-Message", self.b, "-WithNDR:$false", "-Confirm:$false")
        self.cli("Remove-Message", self.a)
        self.queue("out", message_count=1)
        self.assertEqual([ndr["Subject"] for ndr in self.inbox(count=1)], ["Undeliverable: it's 100%"])

    def test_ids_are_piped_as_a_table_as_json_or_bare(self):
        for form in [], ["--json"], ["--ids"], ["--recipients"]:
            with self.subTest(form):
                done = self.pipe(["message", "list", "--filter", "size -gt 8KB", *form], ["Suspend-Message"])
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(self.ids("message", "list", "--filter", "status -eq 'suspended'"), [self.b])
                self.cli("message", "resume", self.b)
        self.pipe(["Get-Queue", "-Filter", "MessageCount -gt 0"], ["Suspend-Queue"])
        self.assertEqual(self.ids("queue", "list", "--filter", "status -eq 'suspended'"), ["out"])

    def test_ids_are_piped_from_tracking(self):
        for form in ["--json"], ["--ids"], []:
            with self.subTest(form):
                self.pipe(["track", "--filter", "recipient -eq 'di@example.net'", *form], ["message", "suspend"])
                self.assertEqual(self.cli("message", "resume", self.b), {"count": 1})

    def test_a_suspension_is_a_field_like_the_others(self):
        self.cli("queue", "suspend", "out")
        self.cli("message", "suspend", self.a)
        self.assertEqual(self.ids("queue", "list", "--filter", "suspension -ne $null"), ["out"])
        self.assertEqual(self.ids("message", "list", "--filter", "suspension -ne $null"), [self.a])

    def test_queues_are_piped_into_a_list_of_messages(self):
        done = self.pipe(["Get-Queue", "Unreachable"], ["Get-Message", "--json"])
        self.assertEqual(done.stdout.strip(), "[]")

    def test_an_empty_or_failed_pipe_removes_nothing(self):
        for text in "size -gt 1MB", "sise -gt 0":
            self.pipe(["message", "list", "--filter", text], ["message", "remove", "--queue", "out", "-"])
            self.pipe(["message", "list", "--filter", text], ["message", "remove"])
            self.assertEqual(len(self.ids("message", "list")), 3)

    def test_a_pipe_is_not_ignored_when_a_queue_is_named(self):
        self.pipe(["message", "list", "--filter", "size -gt 8KB"], ["message", "remove", "--queue", "out"])
        self.assertEqual(self.ids("message", "list"), [self.a, self.c])

    def test_a_pipe_from_one_queue_spares_the_copy_in_another(self):
        self.cli("queue", "suspend", "local")
        given = self.send("ann@example.com", "bob@example.org")
        self.queue("local", message_count=1)
        self.pipe(["Get-Message", "-Queue", "out"], ["Remove-Message", "-WithNDR:$false"])
        self.assertEqual([(m["id"], m["queue"]) for m in self.cli("message", "list")], [(given, "local")])
