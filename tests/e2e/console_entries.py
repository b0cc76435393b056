"""Devices, logins, reports and the configuration in Chromium: by keyboard, on a phone, and with 5,000 devices."""
from managed_entries import DEVICE, reply_to
from rig import eventually
from rig.browser import ENTER, TAB, Browser
from rig.console import WithConsole
from rig.peers import whole_class

HOSTILE = "<img src=x onerror=alert(1)>"


class Phone(WithConsole):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = Browser(whole_class(cls))

    def setUp(self):
        super().setUp()
        self.next_hop = self.relay(self.console)
        rows = "".join(f"Printer {n};10.1.{n // 250}.{n % 250 + 1};Ann\r\n" for n in range(5000))
        self.list = self.folder / "list.csv"
        self.list.write_bytes(("Name;IP address;Owner\r\n" + rows).encode("utf-16"))
        self.browser.begin(self, self.console_port)
        self.browser.resize(375, 740)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def begin(self, role, place):
        self.cli("client", "import", self.list)
        self.browser.sign_in(self.token(role), place)

    def see(self, words, selector="body"):
        self.browser.see(words, selector)
        self.assertEqual(self.browser.run("return [document.documentElement, ...document.querySelectorAll('dialog')]"
                                          ".filter((each) => each.scrollWidth > each.clientWidth).length"), 0, words)

    def choose(self, label):
        """With Tab and Enter alone."""
        self.see(label.split()[0])
        for _ in range(80):
            if self.browser.run("const own = document.activeElement; return own.matches('a, button') && "
                                "(own.ariaLabel || own.textContent)") == label:
                return self.browser.press(ENTER)
            self.browser.press(TAB)
        self.fail(f"Tab does not reach {label}")

    def test_the_help_desk_allows_a_refused_printer_in_two_clicks_and_widens_it(self):
        self.assertEqual(reply_to(self), "550")
        self.begin("helpdesk", "clients")
        self.browser.click("Allow this device")
        self.see("Internal recipients only", "dialog")
        self.browser.click("Allow")
        self.see("Added the device client 127.0.0.12")
        self.assertEqual([(one["addresses"], one["recipients"]) for one in self.cli("client", "list", DEVICE)],
                         [([DEVICE], "internal")])
        self.choose("Show the device")
        self.see("1 in all")
        self.choose("Edit client 127.0.0.12")
        self.browser.press(TAB + "10.0.0.0/8" + ENTER)
        self.see("for an operator to manage", "dialog")
        self.browser.press(TAB + "\ue015")
        self.browser.run("document.querySelector('[name=addresses]').value = arguments[0]", DEVICE)
        self.browser.press(ENTER)
        self.see("Changed the device")
        self.assertEqual(reply_to(self), "250")
        self.browser.press(TAB + ENTER)
        eventually(lambda: reply_to(self) == "550", "the change is undone")

    def test_a_list_is_shown_before_it_is_imported(self):
        self.browser.sign_in(self.token("helpdesk"), "devices")
        self.choose("Import")
        (self.folder / "bad.csv").write_text("a,10.0.0.1\nb,10.0.0.x\n")
        self.browser.type("input[type=file]", str(self.folder / "bad.csv"))
        self.see("line 2", "dialog")
        self.browser.type("input[type=file]", str(self.list))
        self.see("5,000 to add", "dialog")
        self.assertEqual(self.cli("client", "list"), [])
        self.choose("Import")
        self.see("The first 100 of 5,000")
        self.choose("Export CSV")
        eventually((saved := self.browser.downloads / "devices.csv").exists, "the file is saved")
        self.assertEqual(self.cli("client", "import", saved)["unchanged_count"], 5000)
        self.browser.type("form[role=search] input", "printer 4999" + ENTER)
        self.see("10.1.19.250")
        self.choose("Remove Printer 4999")
        self.choose("Remove")
        self.see("None matches")
        self.choose("Add a device")
        self.browser.press(HOSTILE + TAB + "10.2.0.0, 255.255.255.0" + ENTER)
        self.see("Added the device " + HOSTILE)

    def test_logins_aliases_and_blocks(self):
        self.begin("operator", "access")
        self.choose("Add a login")
        self.browser.press("nas" + TAB + "sesame" + ENTER)
        self.see("Added the login nas")
        self.choose("Aliases")
        self.choose("Add an alias")
        self.browser.press("scans@example.com" + TAB + "ann@example.com" + ENTER)
        self.see("scans@example.com", "table")
        self.choose("Blocks")
        self.choose("Add a block")
        self.browser.press(DEVICE + TAB + "spam" + ENTER)
        self.see("spam", "table")
        self.assertEqual(reply_to(self), "554")
        self.choose(f"Unblock {DEVICE}")
        self.see("Nothing is blocked")
        self.choose("Changes")
        self.see("Added the login", "table")
        self.choose("Undo added the login nas (recipients internal)")
        self.choose("Undo it")
        self.see("Removed the login nas")
        self.assertEqual(self.cli("user", "list"), [])

    def test_reports(self):
        self.send()
        self.begin("viewer", "reports")
        self.see("127.0.0.1", "table")
        self.see("Accepted 1", ".legend")
        self.choose("Domain")
        self.see("example.org", "table")
        self.choose("Export CSV")
        eventually((saved := self.browser.downloads / "report-by-domain.csv").exists, "the file is saved")
        self.assertIn('"example.org",1,1,', saved.read_text())
        self.choose("Last month")
        self.see("no such mail")
        self.choose("Never sent")
        self.see("The first 100 of 5,000")

    def test_the_configuration_and_a_test_message(self):
        self.config.write_text(self.config.read_text().replace('name = "out"',
                                                               'name = "out"\nuser = "a"\npassword = "sesame"')
                               .replace('domains = ["*"]', 'domains = ["example.org"]'))
        self.cli("config", "reload")
        self.begin("operator", "configuration")
        self.see("does not relay for strangers", "table")
        self.see('password = "(hidden)"', "pre")
        self.assertNotIn("sesame", self.browser.text())
        self.choose("Send a test message")
        self.browser.press("ann@example.com" + ENTER)
        self.see("deliver", ".timeline")
