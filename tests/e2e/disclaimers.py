"""Rules that add a disclaimer, a signature or a banner to the body."""
import base64
import copy
import email
import email.policy
import re

from rig import Check, attachment, entry, eventually, letter, multipart
from rig.slapd import Slapd, person

NOTICE = "Example Ltd, Zürich €"


def read(data):
    return email.message_from_bytes(data, policy=email.policy.default)


def text_of(data, kind="plain"):
    return read(data).get_body((kind,)).get_content().replace("\r\n", "\n")


def part(text, kind="plain", charset="utf-8", encoding="8bit"):
    data = text if isinstance(text, bytes) else text.replace("\n", "\r\n").encode(charset)
    data = base64.encodebytes(data).replace(b"\n", b"\r\n") if encoding == "base64" else data
    head = f"Content-Type: text/{kind};\r\n charset={charset}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n"
    return head.encode() + data


def nested(subtype, *parts, boundary=b"inner"):
    head = b"Content-Type: multipart/%s; boundary=%s\r\n\r\n" % (subtype.encode(), boundary)
    return head + b"".join(b"--%s\r\n%s\r\n" % (boundary, each) for each in parts) + b"--%s--\r\n" % boundary


def mail(body, author="ann@example.com"):
    head = f"From: {author}\r\nTo: bob@example.org\r\nSubject: hi\r\nMIME-Version: 1.0\r\n"
    return head.encode() + body + (b"" if body.endswith(b"\r\n") else b"\r\n")


SIGNED = mail(nested("signed", part("Hello\n"), b"Content-Type: application/pkcs7-signature\r\n\r\nAAAA"))
PDF = b"Content-Type: application/pdf; name=a.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\nJVBERg==\r\n"


class Previews(Check):
    def rule(self, *sections, **keys):
        self.configure(entry("connector", name="out", domains="*", smart_hosts="127.0.0.1:9"), *sections,
                       entry("rule", name="legal", **keys))

    def result(self, message, *words):
        (self.folder / "in.eml").write_bytes(message)
        self.answer = self.cli("route", *(words or ["bob@example.org"]), "--message", self.folder / "in.eml",
                               "--output", self.folder / "out.eml")
        return (self.folder / "out.eml").read_bytes() if self.answer["copies"] else None

    def from_outside(self, message):
        return self.result(message, "ann@example.com", "--client", "127.0.0.2", "--from", "x@example.net")


class Bodies(Previews):
    def test_it_goes_into_each_alternative_and_all_other_bytes_stay(self):
        self.rule(append_text="A & B", prepend_text="Top")
        page = "<html><!-- <body> --><head><title>t</title></head><BODY a='>'>{}<p>Hi</p>{}</body></html>"
        others = (PDF, b"Content-Type: text/plain\r\nContent-Disposition: attachment\r\n\r\nfile",
                  b"Content-Type: message/rfc822\r\n\r\n" + letter())

        def message(text, html):
            calendar = b"Content-Type: text/calendar\r\n\r\nBEGIN:VCALENDAR"
            related = nested("related", part(html, "html"), PDF, boundary=b"related")
            return mail(nested("mixed", nested("alternative", part(text), related, calendar), *others, boundary=b"all"))

        top, end = '<div style="margin-bottom:1em">Top</div>', '<div style="clear:both;margin-top:1em">A &amp; B</div>'
        wanted = message("Top\n\nHi\n\nA & B\n", page.format(f"\n{top}\n", f"\n{end}\n"))
        self.assertEqual(self.result(message("Hi", page.format("", ""))).partition(b"\r\n\r\n")[2],
                         wanted.partition(b"\r\n\r\n")[2])

    def test_the_charset_stays_if_it_has_the_characters(self):
        for notice, old, charset, encoding, wanted in (
                ("Zürich", "Grüße\n", "iso-8859-1", "8bit", "iso-8859-1"),
                (NOTICE, "Grüße\n", "iso-8859-1", "8bit", "utf-8"),
                (NOTICE, "Grüße\n", "windows-1252", "base64", "windows-1252"),
                (NOTICE, "Hi\n", "us-ascii", "7bit", "utf-8"),
                ("株式会社", "こんにちは\n", "iso-2022-jp", "7bit", "iso-2022-jp"),
                ("Ltd", "Привет\n", "utf-16", "base64", "utf-8"),
                (NOTICE, "Привет\n" * 200_000, "koi8-r", "base64", "utf-8"),
                ("x" * 2000, "Hi\n", "utf-8", "7bit", "utf-8")):
            self.rule(append_text=notice)
            result = self.result(mail(part(old, charset=charset, encoding=encoding)))
            self.assertEqual((text_of(result) == f"{old}\n{notice}\n", read(result).get_content_charset()),
                             (True, wanted))
            self.assertTrue(max(map(len, result.split(b"\n"))) < 999 and (encoding == "8bit" or result.isascii()))

    def test_quoted_printable_keeps_its_own_lines(self):
        self.rule(append_text=NOTICE)
        old = b"<body>caf=C3=A9 =\r\nau lait=3D</bo=\r\ndy>\r\n"
        result = self.result(mail(part(old, "html", encoding="quoted-printable")))
        self.assertIn(b"<body>caf=C3=A9 =\r\nau lait=3D\r\n", result)
        self.assertEqual(text_of(result, "html"),
                         f'<body>café au lait=\n<div style="clear:both;margin-top:1em">{NOTICE}</div>\n</body>\n')

    def test_a_line_of_the_notice_cannot_become_a_delimiter(self):
        self.rule(append_text="-----\nLtd")
        result = self.result(mail(nested("mixed", part("Hi\n"), PDF, boundary=b"---")))
        self.assertEqual((text_of(result), len(read(result).get_payload())), ("Hi\n\n-----\nLtd\n", 2))

    def test_mail_with_only_a_file_gets_a_text(self):
        self.rule(append_html="<p>A &amp; B<br>Ltd</p>")
        for body in PDF, nested("mixed", PDF):
            result = self.result(mail(body))
            self.assertEqual((text_of(result), [one.get_content() for one in read(result).iter_attachments()]),
                             ("A & B\nLtd\n", [b"%PDF"]))

    def test_what_cannot_be_changed_is_left_wrapped_or_refused(self):
        for message in (SIGNED, mail(b"Content-Type: application/pkcs7-mime; name=smime.p7m\r\n\r\nAAAA"),
                        mail(part("-----BEGIN PGP MESSAGE-----\nAAAA\n")),
                        mail(b"Content-Type: text/calendar\r\n\r\nX"),
                        mail(part("Hi", encoding="base64") + b"a list's footer"), mail(part(b"\xff", charset="big5")),
                        mail(b"Content-Type: multipart/mixed; boundary=x\r\n\r\nHi")):
            self.rule(append_text=NOTICE)
            self.assertTrue(self.result(message).endswith(message[message.index(b"Content-"):]))
            self.assertIn("no notice was added, since it", " ".join(self.answer["steps"]))
            self.rule(append_text=NOTICE, if_unchangeable="wrap")
            wrapped = self.result(message)
            self.assertIn(message, wrapped)
            self.assertEqual((read(wrapped)["Subject"], text_of(wrapped).splitlines()[0]), ("hi", NOTICE))
            self.rule(append_text=NOTICE, if_unchangeable="reject")
            self.assertIsNone(self.result(message))

    def test_each_rule_says_what_became_of_its_notice(self):
        self.rule(entry("rule", name="first", append_text="Left"), append_text="Ltd", if_unchangeable="wrap")
        self.assertNotIn(b"Left", self.result(SIGNED))
        self.assertEqual([step for step in self.answer["steps"] if "since" in step], [
            "rule first: no notice was added, since it is signed",
            "rule legal: it was attached to a message with the notice, since it is signed"])

    def test_the_text_made_from_html_keeps_links_and_cells_that_have_a_value(self):
        self.rule(entry("mailbox", address="di@example.com", name="Di Lee", city="Leeds"), append_html=(
            "<table><tr><td>{name}, {city}</td><td>Mobile</td><td>{mobile}</td></tr></table>"
            '<a href="https://example.com/p">Privacy</a> <a href="https://example.com">example.com</a>'))
        self.assertEqual(text_of(self.result(mail(part("Hi\n"), "di@example.com"))).split(),
                         "Hi Di Lee, Leeds Privacy <https://example.com/p> example.com".split())

    def test_a_draft_beside_a_running_server_is_previewed_and_the_sample_is_kept(self):
        self.relay(entry("rule", name="legal", append_text="Live"))
        draft, sample, result = (self.folder / name for name in ("draft.toml", "in.eml", "out.eml"))
        draft.write_text(self.config.read_text().replace("Live", "Draft"))
        sample.write_bytes(letter())
        words = "--config", draft, "route", "bob@example.org", "--message", sample, "--output"
        self.assertIn("would overwrite", self.run_cli(*words, sample).stderr)
        self.run_cli(*words, result)
        self.assertTrue(result.read_bytes().endswith(b"Draft\r\n"))

    def test_slips_in_the_text_are_named(self):
        for text, cause in ("{titel}", "{title}"), ("%%Title%%", "{title}"), ("file:gone.html", "gone.html"), (" ",
                                                                                                               "empty"):
            self.rule(append_text=text)
            self.assertIn(cause, self.run_cli("config", "check").stderr)
        (self.folder / "legal.html").write_bytes("<html><body>\r\n<b>Zürich</b></body></html>".encode("utf-16"))
        self.rule(append_html="file:legal.html")
        self.assertEqual(text_of(self.result(mail(part("Hi\n")))), "Hi\n\nZürich\n")
        (self.folder / "legal.txt").write_bytes(b"One\rTwo\r\nThree")
        self.rule(append_text="file:legal.txt")
        self.assertEqual(text_of(self.result(mail(part("Hi\n")))), "Hi\n\nOne\nTwo\nThree\n")


class Threads(Previews):
    TEXTS = {"Outlook": "-----Original Message-----\nFrom: Bob\nSent: Monday\n\nOld\n",
             "Outlook in German": "________________________________\nVon: Bob\nGesendet: Montag\nAn: Ann\n\nOld\n",
             "Outlook, inside": "From: Bob\nSent: 4 January 2027 10:00\nTo: Ann\nSubject: hi\n\nOld\n",
             "Outlook in French": "De\xa0: Bob <bob@example.org>\nEnvoyé\xa0: lundi\nÀ\xa0: Ann\nObjet\xa0: x\n\nOld\n",
             "Outlook in Russian": "От: Bob <bob@example.org>\nОтправлено: вчера\nКому: Ann\nТема: x\n\nOld\n",
             "Outlook in Chinese": "发件人：Bob\n发送时间：2027年1月4日\n收件人：Ann\n主题：x\n\nOld\n",
             "Gmail": "On Mon, 4 Jan 2027 at 10:00, Bob <\nbob@example.org> wrote:\n\n> Old\n>\n",
             "Apple Mail": "> On 4 Jan 2027, at 10:00, Bob wrote:\n> \n> Old\n",
             "Thunderbird": "On 04/01/2027 10:00, Bob wrote:\n> Old\n\n-- \nAnn\n"}
    PAGES = {"Outlook": '<div style="border:none;border-top:solid #E1E1E1 1.0pt"><b>From:</b> Bob</div><p>Old</p>',
             "Outlook on the web": '<hr style="width:98%"><div id="divRplyFwdMsg">From: Bob</div><p>Old</p>',
             "Gmail": '<div class="gmail_quote"><div>Bob wrote:</div><blockquote>Old</blockquote></div>',
             "Apple Mail": '<blockquote type="cite"><div>Bob wrote:</div>Old</blockquote>',
             "Thunderbird": '<div class="moz-cite-prefix">Bob wrote:<br></div><blockquote type="cite">Old</blockquote>'}

    def setUp(self):
        super().setUp()
        self.rule(append_text="Example Ltd\nMain Street 1", below_reply=True)

    def test_a_signature_goes_under_the_reply(self):
        for client, quote in self.TEXTS.items():
            self.assertEqual(text_of(self.result(mail(part("Yes.\n\n" + quote)))),
                             "Yes.\n\nExample Ltd\nMain Street 1\n\n" + quote, client)
        for client, quote in self.PAGES.items():
            self.assertRegex(text_of(self.result(mail(part(f"<body><p>Yes.</p>{quote}</body>", "html"))), "html"),
                             r"(?s)Yes\.</p>\n<div.*Street 1</div>\n" + re.escape(quote), client)

    def test_a_reply_below_or_between_the_quotes_is_signed_at_its_end(self):
        for text in ("Bob wrote:\n> Old\n\nYes.\n", "Hello.\n> One?\nYes.\n> Two?\n",
                     "Your trip:\n\nFrom: London\nTo: Paris\nDate: 5 Jan 2027\nSeat: 4\n\nAnn\n"):
            self.assertEqual(text_of(self.result(mail(part(text)))), text + "\nExample Ltd\nMain Street 1\n")
        page = f"<body>Hello{self.PAGES['Thunderbird']}<p>Yes.</p></body>"
        self.assertIn("Yes.</p>\n<div", text_of(self.result(mail(part(page, "html"))), "html"))

    def test_a_thread_does_not_collect_copies(self):
        for kind, text, count in (("plain", "Yes.\n\nBob wrote:\n> > Example Ltd Main\n> > Street 1\n", 0),
                                  ("plain", "Yes.\n\n> Example Ltd\n> [image: Logo]\n> Main Street 1\n", 0),
                                  ("html", "Yes<blockquote type=cite><p>Example&nbsp;Ltd</p>Main <b>Street</b> 1<p>x",
                                   0),
                                  ("plain", "Visit Example Ltd, Main Street 1\n\n> Or Example Ltd, Main Street 1?\n",
                                   1)):
            self.assertEqual(text_of(self.result(mail(part(text, kind))), kind).count("\nMain Street 1"), count, text)


class People(Previews):
    def setUp(self):
        super().setUp()
        self.directory = Slapd(self, person("cy", displayName="Cy O'Neil", title="R&D <b>lead</b>")).directory()

    def test_details_stay_text_and_a_line_without_its_value_is_left_out(self):
        self.rule(self.directory, entry("client", name="Büro <2>", addresses="127.0.0.12"),
                  append_text="{name}\n{title}\nTel. {phone}\nvia {device}",
                  append_html='<p>{title}<br><a href="tel:{phone}">Tel. {phone}</a><br>via {device}</p>')
        message = mail(nested("alternative", part("Hi\n"), part("Hi", "html")), "Cy <cy@example.com>")
        result = self.result(message, "bob@example.org", "--client", "127.0.0.12")
        self.assertEqual(text_of(result), "Hi\n\nCy O'Neil\nR&D <b>lead</b>\nvia Büro <2>\n")
        self.assertEqual(text_of(result, "html"),
                         'Hi\n<p>R&amp;D &lt;b&gt;lead&lt;/b&gt;<br><a href="tel:"></a>via Büro &lt;2&gt;</p>\n')
        self.assertEqual(text_of(self.from_outside(message)), "Hi\n")

    def test_the_banner_warns_of_a_colleague_s_name_and_cannot_be_avoided(self):
        self.rule(self.directory, entry("mailbox", address="di@example.com", name="Di Lee"),
                  entry("mailbox", address="eva@example.com", name="Eva Müller"), outside_banner=True)
        for name, warning in (("Cy O'Neil", "Cy O'Neil"), ('"o\'neil,  cy (CEO)"', "Cy O'Neil"), ("Someone Else", None),
                              ("=?utf-8?q?D=D1=96_L=E2=80=8Bee?=", "Di Lee"), ("cy", None),
                              ("Eva Muller", "Eva Müller"), ("Mueller Eva", "Eva Müller"),
                              ('"Dr. Di A. Lee"', "Di Lee"),
                              ('"di@example.com"', "Di Lee")):
            text = text_of(self.from_outside(mail(part("Hi\n"), f"{name} <x@example.net>")))
            self.assertRegex(text, "^CAUTION: .*\n"
                             + (f"WARNING: .*name of {warning}, .*\n" if warning else "") + "\nHi\n$")
        quoting = mail(part("Pay.\n\n> " + text))
        for message in quoting, SIGNED:
            self.assertTrue(text_of(self.from_outside(message)).startswith("CAUTION"))
        self.assertEqual(text_of(self.result(mail(part("Hi\n")), "ann@example.com")), "Hi\n")


class Delivery(Check):
    def test_only_the_matched_recipients_get_it_once_also_after_a_restart(self):
        next_hop = self.relay(entry("rule", name="legal", not_recipient="example.com", append_text="Ltd"), up=False)
        large = multipart(b"\r\nHello.\r\n", attachment("a.bin") + (b"\r\n" + b"y" * 70) * 20_000)
        for message in letter(), large:
            self.send("ann@example.com", "bob@example.org", message=message)
        self.assertFalse([one for one in self.inbox(count=2) if "Ltd" in one.as_string()])
        self.stop()
        next_hop.start()
        self.serve()
        self.cli("message", "resubmit", "--queue", "out")
        self.drained()
        self.assertEqual([one.data.count(b"Ltd") for one in next_hop.mail], [1, 1])
        eventually(lambda: not list((self.folder / "data/bodies").iterdir()), "no body file is left")

    def test_a_changed_body_that_cannot_be_routed_is_not_kept(self):
        self.serve(entry("connector", name="out", domains="*", smart_hosts="127.0.0.1:9", max_message_size="2KB"),
                   entry("rule", name="legal", append_text="Ltd"), '[undo]\nkeep = "0s"')
        for lines in 100, 20_000:
            self.send("bob@example.org", message=letter(body=(b"y" * 70 + b"\r\n") * lines))
        self.inbox(count=2)
        self.drained()
        eventually(lambda: not list((self.folder / "data/bodies").iterdir()), "no body file is left")
        self.assertEqual(self.run_cli("storage", "check").returncode, 0)

    def test_a_refusal_comes_in_the_session(self):
        self.relay(entry("rule", name="legal", append_text="Ltd", if_unchangeable="reject"))
        client = self.client()
        client.envelope("bob@example.org")
        self.assertRegex(client.say(SIGNED + b".\r\n"), "^550 5.7.1 .*it is signed")


class Corpus(Previews):
    """Python's email package is the reader."""

    @staticmethod
    def words(part):
        """Mail programs read Latin-1 as Windows-1252, and unlabelled text as UTF-8 or that."""
        if encoding := part["Content-Transfer-Encoding"]:
            part = copy.deepcopy(part)
            part.replace_header("Content-Transfer-Encoding", encoding.strip("; "))
        data, label = part.get_payload(decode=True), part.get_content_charset()
        own = {"iso-8859-1": "cp1252", "ks_c_5601-1987": "cp949", "gb2312": "gb18030", "shift_jis": "cp932",
               "unicode-1-1-utf-7": "utf-7"}.get(label, label)
        for charset in own, "utf-8", "cp1252", "latin-1":
            try:
                return "".join(data.decode(charset or "ascii").split())
            except (LookupError, UnicodeError):
                continue

    def test_every_sample_keeps_its_attachments_and_its_text(self):
        files = sorted(self.data_set("").glob("eml-*/*.eml"))
        counts = {"changed": 0, "left": 0, "refused": 0}
        for path in files:
            with self.subTest(path.name):
                counts[self.check_sample(path)] += 1
        print(f"disclaimers: {counts}")
        self.assertGreater(counts["changed"], 0.9 * len(files))

    def check_sample(self, path):
        results = []
        for keys in {"stop": True}, {"prepend_text": "TOP", "append_text": NOTICE}:
            self.rule(**keys)
            try:
                results.append(email.message_from_bytes(self.result(path.read_bytes())))
            except AssertionError as refusal:
                self.assertFalse(results, refusal)
                return "refused"
        old, new = ([one for one in each.walk() if not one.is_multipart()] for each in results)
        if any("no notice was added" in step for step in self.answer["steps"]):
            self.assertEqual([one.get_payload() for one in old], [one.get_payload() for one in new])
            return "left"
        if len(new) == len(old) + 1:
            self.assertEqual(self.words(new.pop(0)), "TOP" + "".join(NOTICE.split()))
            self.assertEqual([one.get_payload() for one in old], [one.get_payload() for one in new])
            return "changed"
        self.assertEqual(len(old), len(new))
        changed = [(a, b) for a, b in zip(old, new) if a.get_payload() != b.get_payload()]
        self.assertTrue(changed)
        for before, after in changed:
            self.assertIsNone(before.get_filename())
            added = r'<divstyle="[^"]+:1em">(TOP|Example[^<]*)</div>' if before.get_content_subtype() == "html" \
                else "^\ufeff?TOP|" + "".join(NOTICE.split()) + "$"
            text, count = re.subn(added, "", self.words(after))
            self.assertEqual((text.lstrip("\ufeff"), count), (self.words(before).lstrip("\ufeff"), 2))
        return "changed"
