"""A strict Microsoft 365 tenant: Entra ID's token endpoint, and Graph's mail and directory calls.

Written from Microsoft's pages on sendMail, drafts, large attachments, throttling, delta queries and certificate
credentials. What breaks their rules is listed in `violations`, and fails the test.
"""
import base64
import collections
import datetime
import email.utils
import http.server
import itertools
import json
import re
import threading
import time
import urllib.parse
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from .loopback import Threads, free_port, in_background
from .messages import parse
from .oauth import unpadded
from .waiting import TIMEOUT, eventually

CLIENT, RELAY, MB = "11111111-2222-3333-4444-555555555555", "relay@example.com", 1 << 20
LOSE_REQUEST, LOSE_ANSWER = object(), object()


class Refusal(Exception):
    def __init__(self, status, code="", message="", retry_after=None):
        self.answer = status, {"error": {"code": code, "message": message}}, retry_after


@dataclass
class Item:
    mailbox: str
    mime: bytes
    folder: str = "drafts"
    files: list = field(default_factory=list)  # as (properties, bytes)
    sent: str = ""

    def __post_init__(self):
        self.message = parse(self.mime)

    def addresses(self, *names):
        values = [value for name, value in self.message.raw_items() if name.lower() in names]
        return [address for _, address in email.utils.getaddresses([re.sub(r"\r\n", "", v) for v in values])]

    def recipients(self):
        return self.addresses("to", "cc", "bcc")


class Tenant:
    """fault(step, count) may raise a Refusal, or return LOSE_REQUEST or LOSE_ANSWER. `count` counts that step."""

    def __init__(self, check):
        self.port, self.lock, self.serial = free_port(), threading.RLock(), itertools.count(1)
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificates, self.tokens, self.assertions = [], set(), set()
        self.roles = {RELAY: {"Mail.Send", "Mail.ReadWrite"}}
        self.items, self.sessions, self.handed_over, self.violations = {}, {}, [], []
        self.steps, self.fault, self.request_limit = collections.Counter(), lambda step, count: None, 4 * MB
        self.active, self.most_active, self.quiet_until, self.delay = collections.Counter(), 0, {}, 0
        self.changes, self.oldest_delta = {"users": [], "groups": [], "contacts": []}, 0
        tenant = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def respond(self):
                size = int(self.headers["Content-Length"] or 0)
                if len(body := self.rfile.read(size)) < size or not (answer := tenant.answer(self, body)):
                    self.close_connection = True
                    return
                content = json.dumps(answer[1]).encode() if answer[1] else b""
                self.send_response(answer[0])
                self.send_header("Content-Length", len(content))
                if answer[2]:
                    self.send_header("Retry-After", answer[2])
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = respond

            def log_message(self, *_):
                pass

        server = Threads(("127.0.0.1", self.port), Handler)
        server.socket = check.certificate().wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        check.addCleanup(lambda: check.assertEqual(self.violations, []))
        check.addCleanup(server.server_close)
        check.addCleanup(in_background(server).shutdown)

    def upload_certificate(self, path):
        self.certificates.append(x509.load_pem_x509_certificate(path.read_bytes()))

    def wait(self, count=1, timeout=TIMEOUT):
        eventually(lambda: len(self.handed_over) >= count, f"{count} message(s) at the tenant", timeout)
        return list(self.handed_over)

    def recipients(self):
        return sorted(address for item in list(self.handed_over) for address in item.recipients())

    def folder(self, name):
        return [item for item in list(self.items.values()) if item.folder == name]

    def expect(self, holds, rule):
        if not holds:
            self.violations.append(rule)
            raise Refusal(400, "BadRequest", rule)

    def answer(self, request, body):
        url = urllib.parse.urlsplit(request.path)
        path, query = urllib.parse.unquote(url.path), dict(urllib.parse.parse_qsl(url.query))
        user, draft = "/v1.0/users/([^/]+)", "/messages/(.+=)"
        routes = {"POST /token": self.token, f"POST {user}/sendMail": self.send_mail,
                  f"POST {user}/messages": self.draft,
                  f"POST {user}{draft}/attachments": self.attach, f"POST {user}{draft}/send": self.send,
                  f"POST {user}{draft}/attachments/createUploadSession": self.session,
                  f"POST {user}{draft}/permanentDelete": self.delete, r"PUT /upload/([^/]+)/(\d+)": self.put,
                  f"GET {user}/mailFolders/(drafts|sentitems)/messages": self.list_items,
                  "GET /v1.0/(users|groups|contacts)/delta": self.delta}
        found = [(call, match.groups()) for route, call in routes.items()
                 if (match := re.fullmatch(route, f"{request.command} {path}"))]
        mailbox = found[0][1][0] if found and found[0][1] else ""
        with self.lock:
            self.active[mailbox] += 1
            self.most_active = max(self.most_active, self.active[mailbox])
        try:
            self.expect(found, f"no such call: {request.command} {path}")
            call, arguments = found[0]
            self.expect(self.active[mailbox] <= 4 or not mailbox, "more than four requests at once")
            self.expect(not self.quiet_until.get(mailbox, (0, 0))[0] < time.monotonic()
                        < self.quiet_until.get(mailbox, (0, 0))[1], "a request before Retry-After")
            time.sleep(self.delay)
            if len(body) > self.request_limit:
                raise Refusal(413, "RequestBodyTooLarge")
            if call not in (self.token, self.put) and request.headers["Authorization"][7:] not in self.tokens:
                raise Refusal(401, "InvalidAuthenticationToken", "Lifetime validation failed, the token is expired.")
            with self.lock:
                self.steps[call.__name__] += 1
                count = self.steps[call.__name__]
            if (fault := self.fault(call.__name__, count)) is LOSE_REQUEST:
                return None
            with self.lock:
                status, value = call(*arguments, headers=request.headers, body=body, query=query)
            return None if fault is LOSE_ANSWER else (status, value, None)
        except Refusal as refusal:
            if seconds := refusal.answer[2]:  # requests that were already under way may still arrive
                self.quiet_until[mailbox] = time.monotonic() + float(seconds) / 2, time.monotonic() + float(seconds)
            return refusal.answer
        finally:
            with self.lock:
                self.active[mailbox] -= 1

    def token(self, body, **_):
        form = dict(urllib.parse.parse_qsl(body.decode()))
        self.expect((form["grant_type"], form["scope"]) == ("client_credentials", f"{self.url}/.default"), "the scope")
        self.expect(form["client_assertion_type"].endswith(":client-assertion-type:jwt-bearer"), "the assertion's type")
        signed, _, signature = form["client_assertion"].rpartition(".")
        header, claims = (json.loads(unpadded(part)) for part in signed.split("."))
        known = [each for each in self.certificates
                 if each.fingerprint(hashes.SHA256()) == unpadded(header["x5t#S256"])]
        if form["client_id"] != CLIENT or not known:
            code = "AADSTS700027: The certificate is not registered." if known == [] else "AADSTS700016: Not found."
            return 401, {"error": "invalid_client", "error_description": code}
        known[0].public_key().verify(unpadded(signature), signed.encode(),
                                     padding.PSS(padding.MGF1(hashes.SHA256()), 32), hashes.SHA256())
        self.expect(header["alg"] == "PS256" and claims["aud"] == f"{self.url}/token" and claims["jti"] not in
                    self.assertions and claims["iss"] == claims["sub"] == CLIENT
                    and claims["nbf"] <= time.time() < claims["exp"] <= claims["nbf"] + 600, "the assertion's claims")
        self.assertions.add(claims["jti"])
        self.tokens.add(token := f"access-{next(self.serial)}")
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3599}

    def permit(self, mailbox, role):
        if mailbox not in self.roles:
            raise Refusal(404, "ErrorInvalidUser", f"The requested user '{mailbox}' is invalid.")
        if role not in self.roles[mailbox]:
            raise Refusal(403, "ErrorAccessDenied", "Access is denied. Check credentials and try again.")

    def item_in(self, mailbox, headers, body):
        self.expect(headers["Content-Type"] == "text/plain", "MIME comes as text/plain")
        try:
            return Item(mailbox, base64.b64decode(body, validate=True))
        except ValueError:
            raise Refusal(400, "ErrorMimeContentInvalidBase64String", "Invalid base64 string for MIME content.")

    def find(self, mailbox, key, role="Mail.ReadWrite"):
        self.permit(mailbox, role)
        if key not in self.items or self.items[key].mailbox != mailbox:
            raise Refusal(404, "ErrorItemNotFound")
        return self.items[key]

    def keep(self, item):
        self.items[key := f"AAMk/{next(self.serial)}+="] = item
        return key

    def hand_over(self, item):
        if item.addresses("from", "sender") != [item.mailbox]:
            raise Refusal(403, "ErrorSendAsDenied", "The user does not have the right to send as that account.")
        self.expect(0 < len(item.recipients()) <= 500, "a message has 1 to 500 recipients")
        self.expect(not any(part.defects for part in item.message.walk()), "well-formed MIME")
        if bad := [address for address in item.recipients() if address.startswith(("bad", "odd"))]:
            which = f" Recipient '{bad[0]}' is not resolved." * bad[0].startswith("bad")
            raise Refusal(400, "ErrorInvalidRecipients", "At least one recipient is not valid." + which)
        item.folder, item.sent = "sentitems", datetime.datetime.now(datetime.UTC).isoformat()
        self.handed_over.append(item)
        return 202, None

    def send_mail(self, mailbox, headers, body, **_):
        self.permit(mailbox, "Mail.Send")
        answer = self.hand_over(item := self.item_in(mailbox, headers, body))
        self.keep(item)
        return answer

    def draft(self, mailbox, headers, body, **_):
        self.permit(mailbox, "Mail.ReadWrite")
        return 201, {"id": self.keep(self.item_in(mailbox, headers, body))}

    def attach(self, mailbox, key, body, **_):
        file = json.loads(body)
        self.expect(file["@odata.type"] == "#microsoft.graph.fileAttachment" and file["name"], "a file attachment")
        self.find(mailbox, key).files.append((file, base64.b64decode(file.pop("contentBytes"), validate=True)))
        return 201, {"id": "file"}

    def session(self, mailbox, key, body, **_):
        file = json.loads(body)["AttachmentItem"]
        if file["size"] < 3_000_000:
            raise Refusal(400, "ErrorAttachmentSizeShouldNotBeLessThanMinimumSize")
        self.sessions[str(number := next(self.serial))] = self.find(mailbox, key), file, bytearray()
        return 201, {"uploadUrl": f"{self.url}/upload/{mailbox}/{number}?authtoken=hush", "nextExpectedRanges": ["0-"]}

    def put(self, _, number, headers, body, **more):
        item, file, got = self.sessions[number]
        self.expect("Authorization" not in headers and headers["Content-Type"] == "application/octet-stream", "a PUT")
        self.expect(headers["Content-Range"] == f"bytes {len(got)}-{len(got) + len(body) - 1}/{file['size']}", "ranges")
        got += body
        if len(got) < file["size"]:
            return 200, {"nextExpectedRanges": [str(len(got))]}
        item.files.append((file, bytes(got)))
        del self.sessions[number]
        return 201, None

    def send(self, mailbox, key, **_):
        item = self.find(mailbox, key, "Mail.Send")
        self.expect(item.folder == "drafts" and not any(own is item for own, *_ in self.sessions.values()),
                    "a whole draft")
        return self.hand_over(item)

    def delete(self, mailbox, key, **_):
        self.find(mailbox, key)
        del self.items[key]
        return 204, None

    def page(self, path, query, values, size, last=None):
        skip = int(query.get("$skip", 0))
        link = f"{self.url}/v1.0/{path}?" + urllib.parse.urlencode({**query, "$skip": skip + size})
        more = {"@odata.nextLink": link} if skip + size < len(values) else last or {}
        return 200, {"value": values[skip:skip + size], **more}

    def list_items(self, mailbox, folder, query, **_):
        self.permit(mailbox, "Mail.ReadWrite")
        bounds = re.fullmatch(r"(?:sentDateTime ge (\S+Z)(?: and sentDateTime lt (\S+Z))?)?", query.get("$filter", ""))
        return self.page(f"users/{mailbox}/mailFolders/{folder}/messages", query, [
            {"id": key, "internetMessageHeaders": [{"name": n, "value": v} for n, v in item.message.raw_items()]}
            for key, item in self.items.items() if (item.mailbox, item.folder) == (mailbox, folder)
            and (not bounds[1] or bounds[1] <= item.sent < (bounds[2] or "9"))], 3)

    def delta(self, kind, query, **_):
        """`changes` is each collection's history, so a first query replays all of it."""
        if (since := int(query.get("$deltatoken", 0))) and since < self.oldest_delta:
            raise Refusal(410, "syncStateNotFound")
        link = f"{self.url}/v1.0/{kind}/delta?$deltatoken={len(self.changes[kind])}"
        return self.page(f"{kind}/delta", query, self.changes[kind][since:], 2, {"@odata.deltaLink": link})
