"""`waypost import exchange` and `waypost import iis`."""
import json
import socket
import struct
from xml.sax.saxutils import escape, quoteattr

from rig import letter
from rig.importing import ImportCheck

EVERYONE = ["::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "0.0.0.0-255.255.255.255"]
STRANGER = "203.0.113.9"


def receive(name, ranges, groups="AnonymousUsers", **more):
    return {"Name": name, "Identity": f"EX1\\{name}", "Server": "EX1", "Enabled": True, "Bindings": ["0.0.0.0:25"],
            "RemoteIPRanges": ranges, "PermissionGroups": groups, "AuthMechanism": "None", "Fqdn": "ex1.example.com",
            "MaxMessageSize": "36 MB (37.748.736 bytes)", **more}


def may_relay(name, **more):
    return {"Identity": f"EX1\\{name}", "User": "NT-AUTORITÄT\\ANONYMOUS-ANMELDUNG", "Deny": False,
            "ExtendedRights": ["ms-Exch-SMTP-Submit", "ms-Exch-SMTP-Accept-Any-Recipient"], **more}


def rule(name, priority=0, **more):
    return {"Name": name, "Priority": priority, "State": "Enabled", "Mode": "Enforce", **more}


DEFAULT = receive("Default Frontend", EVERYONE)
DOMAIN = {"Name": "Own", "DomainName": "example.com", "DomainType": "InternalRelay"}
OUT = {"Name": "Out", "AddressSpaces": ["SMTP:*;1"], "SmartHosts": ["[10.0.0.9]"], "DNSRoutingEnabled": False}


def clixml(objects):
    def element(value, name=""):
        if isinstance(value, list):
            return f"<Obj{name}><LST>{''.join(map(element, value))}</LST></Obj>"
        return f"<B{name}>{str(value).lower()}</B>" if isinstance(value, bool) else f"<S{name}>{escape(str(value))}</S>"

    return '<Objs Version="1.1.0.1" xmlns="http://schemas.microsoft.com/powershell/2004/04">\r\n' + "".join(
        "<Obj><MS>" + "".join(element(value, f' N="{key}"') + "\r\n" for key, value in each.items()) + "</MS></Obj>"
        for each in objects) + "</Objs>"


class Exchange(ImportCheck):
    def exchange(self, *objects):
        self.run_import("exchange", self.write("old", export=clixml(objects).encode("utf-16")) / "export")

    def test_clixml_and_json_in_each_encoding_give_the_same(self):
        objects = DEFAULT, DOMAIN, OUT, receive("Geräte & Co", ["10.0.0.5"]), may_relay("Geräte & Co")
        texts = set()
        for text in clixml(objects), json.dumps(objects, ensure_ascii=False), "\n".join(map(json.dumps, objects)):
            for encoding in "utf-8", "utf-8-sig", "utf-16":
                self.run_import("exchange", self.write("old", export=text.encode(encoding)) / "export")
                texts.add(self.text)
        self.assertEqual(len(texts), 1)
        self.assert_has(self.shown, hostname="ex1.example.com")
        self.assertEqual((self.shown["limits"]["message_size"], self.way("a@far.example", "10.0.0.5")), ("36MB", "out"))

    def test_only_a_permission_lets_a_client_relay_and_the_smallest_range_decides(self):
        connectors = (DEFAULT, DOMAIN, OUT, receive("Relay", ["10.0.0.0/24"]), receive("Inside", ["10.0.0.8-10.0.0.9"]),
                      receive("Secured", ["10.1.0.1"], "ExchangeServers", AuthMechanism="ExternalAuthoritative"),
                      receive("Denied", ["10.2.0.1"]), receive("Off", ["10.3.0.1"], Enabled=False))
        clients = "10.0.0.7", "10.0.0.8", "10.1.0.1", "10.2.0.1", "10.3.0.1", STRANGER
        self.exchange(*connectors)
        self.assertEqual([each for each in clients if self.relays(each)], ["10.1.0.1"])
        self.assertIn("Get-ADPermission", self.noted("needs_file")["Relay"])
        self.exchange(*connectors, *map(may_relay, ("Relay", "Denied", "Off")), may_relay("Denied", Deny=True),
                      may_relay("Inside", User="EXAMPLE\\anonymous-reports"))
        self.assertEqual([each for each in clients if self.relays(each)], ["10.0.0.7", "10.1.0.1"])
        self.assertEqual(self.way("a@example.com", STRANGER), "out")

    def test_the_right_to_relay_needs_the_right_to_submit(self):
        self.exchange(receive("Closed", ["10.0.0.5"], "ExchangeUsers"), OUT,
                      may_relay("Closed", ExtendedRights="ms-Exch-SMTP-Accept-Any-Recipient"))
        self.assertFalse(self.relays("10.0.0.5"))

    def test_a_rule_only_audits_if_its_exemption_was_left_out(self):
        self.exchange(DEFAULT, OUT, rule("Boss", 0, HasClassification="x", StopRuleProcessing=True),
                      rule("Rest", 1, DeleteMessage=True))
        self.assertEqual((self.way("a@far.example"), self.shown["rule"][0]["mode"]), ("out", "audit"))

    def test_disclaimers_and_journal_rules(self):
        self.exchange(DEFAULT, OUT, rule("Legal", 0, ApplyHtmlDisclaimerText="<p>%%DisplayName%% {x} $1\r\n</p>",
                                         ApplyHtmlDisclaimerLocation="Prepend",
                                         ApplyHtmlDisclaimerFallbackAction="Reject"),
                      {"Name": "All", "JournalEmailAddress": "archive@example.net", "Scope": "Global", "Enabled": True})
        journal, legal = self.shown["rule"]
        self.assertEqual((journal["journal"], legal["prepend_html"], legal["if_unchangeable"]),
                         (["archive@example.net"], "<p>{name} &#123;x} $1 </p>", "reject"))

    def test_an_open_relay_is_not_carried_over(self):
        self.exchange(DEFAULT, may_relay("Default Frontend"), OUT, receive("Inside", ["10.0.0.8"]),
                      {"Name": "All", "DomainName": "*", "DomainType": "ExternalRelay"})
        self.assertFalse(self.relays(STRANGER) or self.relays("10.0.0.9"))
        self.assertEqual(set(self.noted("unsupported")), {"All", "Default Frontend: RemoteIPRanges"})

    def test_clients_outside_every_range_stay_outside(self):
        self.exchange(receive("Partner", ["198.51.100.0/24"]), DOMAIN, OUT)
        self.assertEqual([self.way("a@example.com", each) for each in ("198.51.100.7", STRANGER)], ["out", "5.7.1"])

    def test_send_connectors_and_recipients(self):
        self.exchange(DEFAULT, OUT, {**DOMAIN, "DomainType": "Authoritative"},
                      {"EmailAddresses": ["SMTP:ann@example.com", "X500:/o=Example"]},
                      {"Name": "Partner", "AddressSpaces": ["SMTP:*.example.org;5"], "SmartHosts": ["in.example.org"],
                       "Port": 587, "SmartHostAuthMechanism": "BasicAuthRequireTLS", "AuthenticationCredential": "us"})
        self.assert_has(self.entry_named("connector", "partner"), domains=["example.org", "*.example.org"], cost=5,
                        smart_hosts=["in.example.org:587"], user="us", tls="verify", enabled=False)
        self.assertEqual([self.way(to, STRANGER) for to in ("ann@example.com", "bob@example.com")],
                         ["Unreachable", "5.1.1"])
        (self.folder / "partner.password").write_text("filled in\n")
        self.run_import("exchange", self.folder / "old")
        self.assertEqual((self.folder / "partner.password").read_text(), "filled in\n")

    def test_rules_keep_their_order_and_one_with_an_unknown_part_does_not_act(self):
        self.exchange(DEFAULT, DOMAIN, OUT,
                      rule("Words", 2, SubjectOrBodyContainsWords=["secret"], SentToScope="NotInOrganization",
                           RejectMessageReasonText="No", RejectMessageEnhancedStatusCode="5.7.900"),
                      rule("Boss", 1, From=["boss@example.com"], StopRuleProcessing=True),
                      rule("Score", 0, SCLOver=5, DeleteMessage=True),
                      rule("Named", 3, From=["Ann Lee"], Quarantine=True))
        self.assertLessEqual({"Score", "Score: SCLOver", "Named"}, set(self.noted("unsupported")))

        def way(to, sender, **content):
            (self.folder / "m.eml").write_bytes(letter(**content))
            return self.way(to, None, "--from", sender, "--message", self.folder / "m.eml")

        self.assertEqual([way("a@far.example", "ann@example.com", subject="A secret"),
                          way("a@far.example", "ann@example.com", body=b"the secret\r\n"),
                          way("a@far.example", "ann@example.com", subject="secretary"),
                          way("a@example.com", "ann@example.com", subject="secret"),
                          way("a@far.example", "boss@example.com", subject="secret")],
                         ["5.7.900", "5.7.900", "out", "out", "out"])

    def test_other_files_are_refused_with_their_cause(self):
        for text, cause in (("Name : Default\n", "Format-List"), ('[{"Name": 1,\n}', "export:2: is not valid JSON"),
                            ("<Objs>\n<Obj>", "export:2: is not valid XML"), ("<html/>", "not from Export-Clixml"),
                            ('<!DOCTYPE a [<!ENTITY b "c">]><Objs/>', "DOCTYPE"), ("[]", "no object of Exchange")):
            done = self.run_cli("import", "exchange", self.write("old", export=text) / "export")
            self.assertEqual((done.returncode, cause in done.stderr, self.config.exists()), (2, True, False),
                             done.stderr)

    def test_the_published_exports(self):
        files = sorted(self.data_set("exchange").glob("*/Get*"))
        for chosen in *([each] for each in files), files:
            self.run_import("exchange", *chosen)
            self.assertFalse(self.relays(STRANGER), chosen)
            self.assertNotIn("was left out, because", str(self.report))
        self.assertEqual({each["address"].rpartition(":")[2] for each in self.shown["listener"]}, {"25", "587"})
        self.assert_has(self.shown["rule"][-1], trusted=False, tag_subject="[External]")


def ip_list(granted=(), denied=()):
    """Each group is a mask and its addresses."""
    starts = [24, 32 + 20 * len(denied), 40 + 20 * (len(denied) + len(granted))]
    data, lists, end = b"", b"", starts[2] + 16
    for groups in denied, granted:
        lists += struct.pack("<II", len(groups), 0)
        for group in groups:
            lists += struct.pack("<5I", 2, len(group) - 1, 4, 0, 1 << 31 | end + len(data))
            data += b"".join(map(socket.inet_aton, group))
    head = struct.pack("<6I", *(1 << 31 | each for each in (*starts, starts[2] + 8)), 1, end)
    return (head + lists + bytes(16) + data).hex()


HOST, NETWORK = "255.255.255.255", "255.255.255.0"


class Iis(ImportCheck):
    def iis(self, *more, service=None, **server):
        elements = [("IIsSmtpService", "/LM/SmtpSvc", {"AuthFlags": "AuthAnonymous", **(service or {})}),
                    ("IIsSmtpServer", "/LM/SmtpSvc/1", server), ("IIsWebService", "/LM/W3SVC", {"Odd": 1}), *more]
        text = '<?xml version ="1.0"?>\r\n<configuration xmlns="urn:microsoft-catalog:XML_Metabase_V64_0"><MBProperty>'
        for kind, place, values in elements:
            listed = "".join(f"\r\n\t{key}={quoteattr(str(value))}" for key, value in values.items())
            text += f'\r\n<{kind}\tLocation ="{place}"{listed}></{kind}>'
        self.run_import("iis", self.write("old", meta=text + "</MBProperty></configuration>") / "meta")

    def test_a_relay_with_its_limits_and_domains(self):
        self.iis(("IIsSmtpDomain", "/LM/SMTPSVC/1/Domain/example.com",
                  {"RouteAction": 0x1002, "RouteActionString": "[10.0.0.9]"}),
                 ("IIsSmtpDomain", "/LM/SmtpSvc/1/Domain/far.example",
                  {"RouteAction": 2, "RouteActionString": "b.lan"}),
                 service={"MaxMessageSize": 4194304, "SmartHostType": 2, "SmartHost": "old.lan"}, Surprise="yes",
                 SmartHost="out.lan", RemoteSmtpPort=26, DefaultDomain="iis.lan", SmtpRemoteNDRExpireMinutes=60,
                 FullyQualifiedDomainName="iis.example.com", ServerBindings=":25:\r\n\t\t10.0.0.2:2525:",
                 RelayIpList=ip_list([(HOST, "10.0.0.5", "10.0.0.6"), (NETWORK, "192.168.7.0")]))
        self.assertEqual([each["address"] for each in self.shown["listener"]], ["0.0.0.0:25", "10.0.0.2:2525"])
        self.assertEqual(self.shown["listener"][0]["relay_networks"], ["10.0.0.5", "10.0.0.6", "192.168.7.0/24"])
        self.assertEqual([self.way(to, STRANGER) for to in ("a@example.com", "a@far.example", "a@iis.lan")],
                         ["10.0.0.9", "5.7.1", "drop"])
        self.assertEqual([self.way(to, "10.0.0.5") for to in ("a@far.example", "a@example.org")], ["b.lan", "out.lan"])
        self.assertEqual((self.shown["limits"]["message_size"], self.shown["retry"]["expiry"],
                          self.entry_named("connector", "out.lan")["smart_hosts"]), ("4MB", "1h", ["out.lan:26"]))
        self.assertEqual(list(self.noted("unsupported")), ["/LM/SmtpSvc/1: Surprise"])

    def test_the_bytes_that_scripts_write(self):
        self.iis(RelayIpList="18000080200000803c00008044000080010000004c000000000000000000000001000000000000000200"
                             "00000900000004000000000000004c00008000000000000000000000000000000000ffffffff7f000001")
        self.assertEqual(self.shown["listener"][0]["relay_networks"], ["127.0.0.1"])

    def test_a_list_that_is_open_or_unreadable_lets_nobody_relay(self):
        whole = ip_list([(HOST, "10.0.0.5")])
        for text in (ip_list(denied=[(HOST, "10.0.0.9")]), ip_list([("0.0.0.0", "0.0.0.0")]), whole[:60], "zz" + whole,
                     ip_list([("255.0.255.0", "10.0.0.0")])):
            self.iis(RelayIpList=text)
            self.assertFalse(self.relays("10.0.0.5") or self.relays(STRANGER), text)
            self.assertIn("/LM/SmtpSvc/1: RelayIpList", self.noted("unsupported"))

    def test_connection_control_and_a_second_server(self):
        both = ip_list([(HOST, "10.0.0.5", "10.0.0.6")])
        self.iis(("IIsSmtpServer", "/LM/SmtpSvc/2", {"ServerBindings": ":26:", "SmartHost": "two.lan"}),
                 service={"RelayIpList": both}, IPSecurity=ip_list([(HOST, "10.0.0.5")]),
                 SmartHost="smtp.office365.com",
                 RouteAction=0x104, RouteUserName="relay@example.com", RoutePassword="4963")
        self.assertEqual([self.way("a@far.example", "10.0.0.6", "--listener", each) for each in ("smtp", "smtp-2")],
                         ["5.7.1", "two.lan"])
        self.assert_has(self.shown["connector"][0], user="relay@example.com", tls="verify", enabled=False)
        self.assertNotIn("4963", self.text)
