"""Signing in to the console with an account of slapd or of Samba's Active Directory."""
import json

from rig import eventually, samba
from rig.browser import ENTER, TAB, Browser
from rig.console import WithConsole
from rig.slapd import Slapd, dn, person, record


class Accounts(WithConsole):
    def sign_in(self, user, password="secret", status=200):
        response = self.http("POST", "/session", {"user": user, "password": password}, None)
        self.assertEqual(response.status, status, response.text)
        return json.loads(response.text)

    def as_session(self, session, method="GET", path="/api/v1/status", body=None):
        return self.http(method, path, body, None, Authorization="Bearer " + session["token"])

    def assert_ends(self, session, cause):
        self.assertIn(cause,
                      eventually(lambda: (one := self.as_session(session)).status == 401 and one.text, "it ends"))


class OpenLdap(Accounts):
    def start(self, more=""):
        people = (person(name, uid=name, userPassword="secret") for name in ("ann", "bob", "cy"))
        self.slapd = Slapd(self, *people, record("admins", "groupOfNames", member=dn("ann")),
                           record("desk", "groupOfNames", member=[dn("bob"), dn("ann")]))
        self.relay(self.slapd.directory(), self.console + f'directory = "corp"\noperators = "{dn("admins")}"\n'
                   f'helpdesk = ["{dn("gone")}", "{dn("desk")}"]\n{more}')

    def test_the_role_comes_from_the_group_and_a_session_ends_when_it_must(self):
        self.start()
        ann, bob = self.sign_in("ann"), self.sign_in("bob@example.com")
        self.assertEqual((ann["role"], bob["role"]), ("operator", "helpdesk"))
        self.sign_in("cy", status=403)
        for user, password in ("ann", ""), ("ann", "wrong"), ("*", "secret"):
            self.sign_in(user, password, 401)
        device = {"name": "nas", "addresses": "10.0.0.1"}
        self.assertEqual(self.as_session(bob, "POST", "/api/v1/devices", device).status, 200)
        self.assertEqual(self.cli("audit")[-1]["user"], "directory:bob")
        self.as_session(ann, "DELETE", "/session")
        self.assertEqual(self.as_session(ann).status, 401)
        self.slapd.delete("desk")
        self.assertEqual(self.as_session(bob, "POST", "/api/v1/devices", device).status, 401)

    def test_expiry_guessing_and_an_outage(self):
        self.start('session = "1s"')
        self.assert_ends(self.sign_in("ann"), "expired")
        for _ in range(5):
            self.sign_in("bob", "wrong", 401)
        self.sign_in("bob", status=429)
        self.sign_in("ann", "x" * 10_000, 413)
        self.slapd.stop()
        self.sign_in("ann", status=503)
        self.api("GET", "status")

    def test_in_a_browser(self):
        self.start()
        browser = Browser(self)
        browser.begin(self, self.console_port)
        browser.open()
        browser.see("User name")
        browser.press("bob" + TAB + "wrong" + ENTER)
        browser.see("Wrong name or password")
        browser.press("secret" + ENTER)
        browser.see("bob · helpdesk")
        session = {"token": browser.run("return sessionStorage.getItem('waypost-token')")}
        browser.click("Sign out")
        browser.see("User name")
        self.assertEqual((self.as_session(session).status, browser.errors()), (401, []))


class ActiveDirectory(Accounts):
    def test_nested_groups_count_and_a_disabled_account_loses_its_session(self):
        domain = samba.Samba(self, samba.user("ann"), samba.group("desk", "ann"), samba.group("it", "desk"))
        self.launcher = domain.launcher
        self.relay(domain.directory(), self.console + f'directory = "corp"\nhelpdesk = "{samba.dn("it")}"\n')
        session = self.sign_in("ann", samba.PASSWORD)
        self.assertEqual(self.as_session(session).status, 200)
        domain.disable("ann")
        self.assert_ends(session, "disabled")
