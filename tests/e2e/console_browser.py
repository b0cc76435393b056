"""The console, as an administrator uses it in Chromium."""
import csv
import signal
import subprocess
import threading
import urllib.parse

from rig import NO_RETRY, eventually, letter
from rig.browser import DOWN, ENTER, TAB, Browser
from rig.console import WithConsole
from rig.folders import STORE, Sites
from rig.loopback import free_port
from rig.peers import whole_class

HOSTILE = '=1+1;@x <img src=x onerror="document.title=\'owned\'"><script>alert(1)</script> `x` </td>'
PAGES = "overview", "queues", "messages", "tracking", "topology", "clients", "folders", "devices", "access", "reports"
ALL = "input[aria-label='All that match']"


class Console(WithConsole):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = Browser(whole_class(cls))

    def setUp(self):
        super().setUp()
        self.next_hop = self.relay(self.console, retry=NO_RETRY, up=False)
        self.browser.begin(self, self.console_port)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def stuck(self, *subjects):
        given = [self.send(message=letter(subject)) for subject in subjects]
        self.queue("out", status="retry", message_count=len(subjects))
        return given

    def subjects_in_a_spreadsheet(self):
        """Exports the list, and opens it in LibreOffice with the separators that its dialog offers."""
        self.browser.click("Export CSV")
        eventually((exported := self.browser.downloads / "messages.csv").exists, "the file is saved")
        subprocess.run(["soffice", f"-env:UserInstallation=file://{self.folder}/office", "--headless",
                        "--infilter=CSV:44/59/9,34,76", "--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76",
                        "--outdir", self.folder, exported], check=True, capture_output=True, timeout=120)
        return [row["subject"] for row in csv.DictReader((self.folder / "messages.csv").read_text().splitlines())]

    def test_a_spreadsheet_shows_subjects_as_they_were(self):
        subjects = ["00123", "Total; -5 EUR", "-5", "1E5", "1.50", "12/31/26", "true", "a;=1+1", "'quoted", "Dec 5"]
        self.stuck(*subjects)
        self.browser.sign_in(self.token("viewer"), "messages")
        self.assertEqual(self.subjects_in_a_spreadsheet(), subjects)

    def test_a_stalled_server_shows_the_age_of_the_page_and_then_a_timeout(self):
        self.browser.sign_in(self.token("viewer"))
        self.browser.see("Mail is flowing")
        self.server.send_signal(signal.SIGSTOP)
        self.browser.see("Shown as it was", ".trouble")
        self.browser.see("Mail is flowing", ".stale")
        self.browser.see("no answer in 10 seconds", ".trouble")
        self.server.send_signal(signal.SIGCONT)
        self.send()
        self.browser.see("Some mail is stuck", ".stack:not(.stale) > .verdict")

    def test_a_removal_in_delivery_says_so_and_undo_cancels_it(self):
        gate = threading.Event()
        self.addCleanup(gate.set)
        self.next_hop.script = lambda step, *_: step == "." and gate.wait() and "451 4.3.0 Later"
        self.next_hop.start()
        given = self.send()
        eventually(lambda: (".", "bob@example.org") in self.next_hop.steps, "the final dot is sent")
        self.browser.sign_in(self.token("operator"), "message?id=" + given)
        self.browser.click("Remove")
        self.browser.confirm("only if the next hop has not taken it yet")
        self.browser.see("only if the next hop has not taken it yet", ".notice")
        self.browser.click("Undo")
        self.browser.see("Restored 1 message.")
        gate.set()
        self.message(given, status="retry", suspension=None)

    def test_a_lost_answer_is_an_unknown_outcome_that_keeps_its_undo(self):
        given, = self.stuck("one")
        self.browser.sign_in(self.token("operator"), "message?id=" + given)
        self.browser.run("""const real = fetch;
            window.fetch = (url, request) => real(url, request).then((answer) => (
                url.endsWith('/remove') && !JSON.parse(request.body).dry_run ? Promise.reject(Error()) : answer));""")
        self.browser.click("Remove")
        self.browser.confirm("Remove 1 message?")
        self.browser.see("Outcome unknown", ".notice")
        self.queue("out", message_count=0)
        self.browser.click("Undo")
        self.queue("out", message_count=1)

    def test_an_undo_goes_when_there_is_nothing_left_to_undo(self):
        given, = self.stuck("one")
        self.browser.sign_in(self.token("operator"), "message?id=" + given)
        self.browser.click("Suspend")
        self.browser.confirm("Suspend 1 message?")
        self.browser.see("Undo", ".notice")
        self.cli("message", "resume", given)
        eventually(lambda: self.browser.text(".notice") == "", "the notice is gone", 30)

    def test_all_that_match_takes_a_bare_address_that_was_typed_and_not_submitted(self):
        self.send("cy@example.org")
        wanted = self.send()
        self.browser.sign_in(self.token("operator"), "messages?queue=out")
        self.browser.see("2 messages.")
        self.browser.type("input[role=combobox]", "cy@example.org")
        self.browser.click(None, "h1")
        self.browser.click(None, ALL)
        self.browser.click("Remove")
        self.browser.see("Queue\nout", "dialog")
        self.browser.see("recipient -eq 'cy@example.org'", "dialog")
        self.browser.confirm("Remove 1 message?")
        self.browser.see("Removed 1 message.")
        self.assertEqual([one["id"] for one in self.cli("message", "list")], [wanted])

    def test_show_more_keeps_the_ticks_and_the_place(self):
        first, *_ = self.stuck(*map(str, range(40)))
        self.browser.sign_in(self.token("operator"), "messages?limit=30")
        self.browser.see("The first 30 of 40 messages.")
        self.browser.click(None, f"input[aria-label='Select {first}']")
        self.browser.click("Show more")
        self.browser.see("\t39\t", "tbody")
        self.assertEqual(self.browser.text(".scope"), "1 selected")
        self.assertGreater(self.browser.run("return scrollY"), 0)

    def test_a_tab_keeps_acting_under_the_name_that_it_shows(self):
        given, = self.stuck("one")
        self.browser.open("")
        self.browser.run("localStorage.setItem('waypost-token', arguments[0])", self.token("operator"))
        self.browser.call("POST", "/refresh")
        self.browser.see("the-operator")
        other = self.cli("token", "create", "other", "--role", "operator")["token"]
        self.browser.run("localStorage.setItem('waypost-token', arguments[0])", other)  # as a sign-in in another tab
        self.browser.open("message?id=" + given)
        self.browser.click("Suspend")
        self.browser.confirm("Suspend 1 message?")
        self.assertEqual(self.message(given, status="suspended")["suspension"]["by"], "token:the-operator")

    def test_a_failing_connector_a_refused_client_and_the_charts_after_a_restart(self):
        self.next_hop.script = lambda step, *_: step == "MAIL" and "530 5.7.0 Log in first"
        self.next_hop.start()
        self.stuck("one")
        self.assertRaises(AssertionError, self.stranger().send)
        self.browser.sign_in(self.token("viewer"), "topology")
        self.browser.see("failing", "tbody")
        self.assertEqual(self.browser.run("return document.querySelectorAll('.link.bad').length"), 1)
        self.browser.click("Clients")
        self.browser.see("client.example.net", "tbody")
        self.browser.see("Relay access denied for bob@example.org", "td.wide:not(.cut)")
        point = eventually(lambda: self.api("GET", "flow"), "a point of the charts")[0]
        self.stop()
        self.serve()
        self.assertEqual(self.api("GET", "flow")[0], point)

    def test_a_stuck_message_is_found_explained_fixed_and_seen_to_leave(self):
        self.stuck("Invoice 4711")
        browser = self.browser
        browser.sign_in(self.token("operator"))
        browser.see("Some mail is stuck")
        browser.click("Tracking")
        browser.type("input[type=search]", "invoice 11" + ENTER)
        browser.see("connection refused", ".finding")
        browser.click("Invoice 4711")
        browser.see("Queue out cannot reach its next hop")
        browser.see("<Invoice4711@example.com>", ".code")
        self.next_hop.start()
        browser.click("Retry now")
        browser.confirm("Retry 1 message?")
        browser.see("It was delivered")
        browser.see("send", ".timeline")
        self.assertEqual(self.next_hop.subjects(), ["Invoice 4711"])
        browser.click("Overview")
        browser.see("Mail is flowing")
        self.assertIn(("token:the-operator", "message retry"),
                      [(one["user"], one["action"]) for one in self.cli("audit")])

    def test_a_problem_has_a_button_for_its_fix(self):
        self.next_hop.start()
        self.cli("queue", "suspend", "out", "--reason", "maintenance")
        held = self.queue("out")["suspension"]
        self.send()
        self.browser.sign_in(self.token("operator"))
        self.browser.see("maintenance", ".finding")
        self.browser.click("Resume queue")
        self.browser.confirm("Resume queue out with 1 message?")
        self.next_hop.wait()
        self.browser.see("Nothing is in the way")
        self.browser.click("Undo")
        self.assertEqual(self.queue("out", status="suspended")["suspension"], held)

    def test_a_hostile_subject_is_text_on_every_page_and_in_the_export(self):
        given, = self.stuck(HOSTILE)
        browser = self.browser
        browser.sign_in(self.token("operator"))
        for place in "tracking?q=" + urllib.parse.quote(HOSTILE), "message?id=" + given, "messages":
            browser.open(place)
            browser.see(HOSTILE, "main bdi")
            self.assertEqual(browser.run("return document.querySelectorAll('main img, main script').length"), 0)
            self.assertNotIn("owned", browser.run("return document.title"))
        self.assertEqual(self.subjects_in_a_spreadsheet(), [HOSTILE])
        with self.assertRaisesRegex(RuntimeError, "TrustedHTML"):
            browser.run("document.body.innerHTML = '<b>'")
        browser.errors()

    def test_a_viewer_is_offered_nothing_and_refused_by_the_server(self):
        given, = self.stuck("Private")
        browser = self.browser
        browser.sign_in(self.token("viewer"), "message?id=" + given)
        browser.see("Message-ID", ".code")
        self.assertEqual(browser.text("main button"), "")
        browser.run("""import('./api.js').then((api) => api.session.role = 'operator')""")
        browser.click("Messages")
        browser.click(None, ALL)
        browser.click("Remove")
        browser.see("role viewer may not", "dialog")
        browser.click("Cancel")
        browser.click("Private")
        browser.click("Show source")
        browser.see("role viewer may not", ".notice")
        self.assertNotIn("Hello.", browser.text())
        self.message(given, status="ready")

    def test_bulk_work_is_counted_before_and_undone_after(self):
        given = self.stuck("spam 0", "spam 1", "spam 2", "spam 3", "wanted")
        self.cli("message", "remove", given[0])
        browser = self.browser
        browser.sign_in(self.token("operator"), "messages?filter=" + urllib.parse.quote("subject -like 'spam*'"))
        browser.see("3 messages.")
        self.cli("message", "suspend", given[3], "--reason", "for the lawyers")
        held = self.message(given[3])["suspension"]
        browser.click(None, ALL)
        browser.click("Remove")
        browser.confirm("Remove all 3 messages?")
        browser.see("No message matches")
        browser.press(TAB + ENTER)
        browser.see("Restored 3 messages.")
        self.queue("out", message_count=4)
        self.assertEqual(self.message(given[3], status="suspended")["suspension"], held)
        browser.click(None, f"input[aria-label='Select {given[1]}']")
        browser.click("Suspend")
        browser.confirm("Suspend 1 message?")
        self.message(given[1], status="suspended")
        browser.click("Undo")
        self.message(given[1], status="ready")
        self.message(given[3], status="suspended")

    def test_an_action_meets_no_more_than_was_chosen_and_counted(self):
        spam, wanted, other = self.stuck("spam", "wanted", "other")
        browser = self.browser
        browser.sign_in(self.token("operator"), "messages")
        browser.click(None, f"input[aria-label='Select {spam}']")
        self.cli("message", "remove", spam)
        browser.see("2 messages.")
        self.assertEqual(browser.text(".toolbar button:enabled"), "Export CSV")
        self.cli("message", "suspend", other)
        browser.open("messages?filter=status+-eq+suspended")
        browser.see("1 message.")
        browser.click(None, ALL)
        browser.click("Remove")
        browser.see("Remove 1 message?")
        self.cli("message", "suspend", wanted)
        browser.confirm("Remove 1 message?")
        browser.see("Nothing was done")
        self.queue("out", message_count=2)

    def test_the_keyboard_completes_a_filter_whose_link_can_be_shared(self):
        self.stuck("one", "two")
        browser = self.browser
        browser.sign_in(self.token("viewer"), "messages")
        browser.press("/subj")
        browser.see("subject", "[role=listbox]")
        browser.press(TAB)
        browser.see("-notlike", "[role=listbox]")
        browser.press(DOWN + ENTER + "'two'" + ENTER)
        browser.see("1 message.")
        browser.call("POST", "/refresh")
        browser.see("two", "tbody")
        self.assertNotIn("one", browser.text("tbody"))
        browser.open("messages?filter=subjekt+-eq+1")
        browser.see("did you mean 'subject'?")

    def test_it_says_when_it_is_out_of_date_and_when_the_token_has_gone(self):
        self.browser.sign_in(self.token("viewer"))
        self.browser.see("Mail is flowing")
        self.stop()
        self.browser.see("The server cannot be reached")
        self.cli("token", "remove", "the-viewer")
        self.serve()
        self.browser.see("That token is not known")

    def test_a_slow_answer_does_not_hide_that_the_server_has_gone(self):
        self.browser.sign_in(self.token("viewer"), "clients")
        network = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        self.browser.devtools("Network.enable")
        self.browser.devtools("Network.emulateNetworkConditions", latency=3000, **network)
        self.browser.click("Overview")
        self.browser.see("Mail is flowing")
        self.browser.devtools("Network.emulateNetworkConditions", latency=0, **network)
        self.stop()
        self.browser.see("The server cannot be reached")

    def test_no_page_is_wider_than_a_narrow_screen(self):
        given, = self.stuck("long" * 100)
        self.browser.resize(360, 700)
        self.browser.sign_in(self.token("operator"))
        for page in *PAGES, "message?id=" + given:
            self.browser.open(page)
            eventually(lambda: self.browser.run("return !document.querySelector('[aria-busy=true]')"), "it has loaded")
            self.assertEqual(self.browser.text(".trouble"), "", page)
            self.assertLessEqual(self.browser.run("return document.documentElement.scrollWidth"), 360, page)


class Organisation(Sites):
    def test_the_graph_a_route_a_timeline_across_servers_and_replication(self):
        self.begin()
        port = free_port()
        self.lon.own = f'{STORE}[console]\naddress = "127.0.0.1:{port}"\n'
        self.lon.reload()
        browser = Browser(self)
        browser.begin(self, port)
        browser.sign_in(self.lon.cli("token", "create", "ann", "--role", "viewer")["token"], "topology")
        browser.type("input[type=search]", "ann@rome.example" + ENTER)
        browser.see("london > channel (cost 1) > paris > alps")
        self.assertEqual(browser.run("return document.querySelectorAll('.link.used').length"), 2)
        browser.open("message?id=" + self.lon.send("ann@rome.example"))
        browser.see("deliver\nrom.test", ".timeline")
        browser.click("Folders")
        browser.see("/Support", "tbody")
        browser.open("queues?server=rom.test")
        browser.see("rom", "tbody")
        self.cut(self.par, self.rom)
        self.par.send("ann@rome.example")
        browser.open("topology?server=par.test")
        browser.see("down", "tbody")
        self.assertEqual(browser.run("return document.querySelectorAll('.link.bad').length"), 1)
        self.assertEqual(browser.errors(), [])
