"""docs/openapi.yaml is held against the server: every route, argument, role and answer."""
import base64
import threading

from rig import NO_RETRY, eventually, letter
from rig.console import PROJECT, WithConsole, breaches_of_openapi, read_yaml

MESSAGE = base64.b64encode(letter()).decode()


def arguments_of(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    named = [one.get("name") or one["$ref"].rpartition("/")[2] for one in operation["parameters"]
             if one.get("in", "query") == "query"]
    return {*named, *body.get("properties", {})} - {"server"}


class Description(WithConsole):
    def setUp(self):
        super().setUp()
        document, = read_yaml((PROJECT / "docs/openapi.yaml").read_bytes())
        self.operations = {(method.upper(), path[1:]): operation for path, item in document["paths"].items()
                           for method, operation in item.items()}
        self.relay(self.console, '[folder_store]\nmaildir = "public"\n[undo]\nkeep_delivered = "1h"',
                   '[alerts]\ninterval = "100ms"\ndelay = "0s"', retry=NO_RETRY, up=False)
        self.cases, self.called = [], set()

    def test_it_has_the_servers_routes_arguments_and_roles(self):
        self.assertEqual({key: (arguments_of(one), one["x-roles"]) for key, one in self.operations.items()},
                         {(one["method"], one["path"].replace("*", "{id}")): (set(one["arguments"]), one["roles"])
                          for one in self.api("GET", "routes")})

    def ask(self, method, route, status=200, at="", **values):
        answer = self.api(method, route.replace("{id}", at), status=status, **values)
        self.note(method, route, answer, status)
        return answer

    def note(self, method, route, answer, status=200):
        self.assertTrue(answer, f"{route} gave nothing to check")
        described = self.operations[method, route]["responses"]["200"]["content"]["application/json"]["schema"]
        self.cases.append((route, described if status == 200 else {"$ref": "#/components/schemas/Error"}, answer))
        self.called.add((method, route))

    def ask_about_mail(self):
        given = self.ask("POST", "messages", message=MESSAGE)["id"]
        exported = b"X-Sender: <a@example.com>\r\nX-Receiver: <b@example.org>\r\n" + letter()
        self.ask("POST", "messages/import", message=base64.b64encode(exported).decode(), identity="one")
        self.send("ann@example.com")
        self.stranger().say("MAIL FROM:<no address>")
        self.queue("out", status="retry")
        eventually(lambda: self.api("GET", "alerts") and self.api("GET", "flow"), "there is something to show")
        self.ask("POST", "messages/suspend", ids=[given], reason="a test")
        for route in ("status flow alerts fields caller routes queues digest messages events audit clients topology "
                      "config log-levels").split():
            self.ask("GET", route)
        self.ask("GET", "queues/{id}", at="out")
        self.ask("GET", "messages/{id}", at=given)
        self.ask("GET", "headers", id=given)
        self.ask("GET", "why", text=given)
        self.ask("GET", "filter", text="bob@example.org")
        self.ask("GET", "count", of="messages")
        for verb in "export resume retry resubmit remove restore replay redirect".split():
            more = {"connector": "out"} if verb == "redirect" else {}
            self.ask("POST", "messages/" + verb, filter="size -gt 0", **more)
        for verb in "suspend", "resume", "retry", "resubmit":
            self.ask("POST", "queues/" + verb, ids=["out"])
        self.queue("Submission", message_count=0)
        (self.folder / "draft.toml").write_text(self.config.read_text().replace('"out"', '"other"'))
        self.note("POST", "config/preview", self.cli("config", "preview", self.folder / "draft.toml"))

    def ask_about_the_server(self):
        self.dns.zone["example.org"] = {"A": ["127.0.0.3"]}
        self.ask("GET", "route", address="bob@example.org")
        self.ask("POST", "route", message=MESSAGE)
        self.ask("GET", "dns", domain="example.org")
        self.ask("GET", "probe", target="out")
        self.ask("POST", "blocks", target="192.0.2.1")
        self.ask("GET", "blocks")
        self.ask("DELETE", "blocks", target="192.0.2.1")
        self.ask("POST", "topology/ignore", 404, name="paris")
        self.ask("POST", "takeover", 404, name="other")
        self.ask("POST", "drain", timeout="1ms")
        self.ask("DELETE", "drain")
        self.ask("POST", "log-levels", level="info")
        self.ask("POST", "config/reload")
        self.ask("POST", "events/purge", address="bob@example.org")
        tracer = threading.Thread(target=self.ask, args=("GET", "trace"), kwargs={"limit": 3})
        tracer.start()
        eventually(lambda: self.client() and not tracer.is_alive(), "the trace has its lines")

    def ask_about_entries(self):
        self.ask("POST", "devices/import", file=base64.b64encode(b"local,127.0.0.1").decode())
        for route, name, first, then in (("devices", "nas", {"addresses": "10.0.0.1"}, {"owner": "Ann"}),
                                         ("logins", "nas", {"password": "secret"}, {"recipients": "internal"}),
                                         ("aliases", "a@example.com", {"forward_to": "b@x.org"},
                                          {"forward_to": "c@x.org"})):
            self.ask("POST", route, name=name, **first)
            self.ask("POST", route + "/set", name=name, **then)
            self.ask("GET", route)
            self.ask("DELETE", route, name=name)
        self.ask("POST", "changes/undo", change=self.ask("GET", "changes")[0]["change"])
        self.ask("POST", "config/export")
        self.ask("GET", "doctor")
        self.ask("GET", "report", by="day")

    def ask_about_folders(self):
        for path in "/A", "/B":
            self.ask("POST", "folders/create", path=path, permission=["anyone=read"])
        item = self.ask("POST", "folders/item/post", path="/A", message=MESSAGE)["id"]
        self.ask("POST", "folders/item/replace", path="/A", id=item, message=MESSAGE)
        self.ask("GET", "folders/item/show", path="/A", id=item)
        for route in "show", "status", "item/list":
            self.ask("GET", "folders/" + route, path="/A")
        self.ask("GET", "folders")
        self.ask("POST", "folders/sync")
        self.ask("POST", "folders/replica/add", path="/A", replica="relay.example.com")
        self.ask("POST", "folders/replica/remove", 409, path="/A", replica="relay.example.com")
        self.ask("POST", "folders/item/remove", path="/A", ids=[item])
        self.ask("POST", "folders/item/restore", path="/A", ids=[item])
        self.ask("POST", "folders/set", path="/A", description="text")
        self.ask("POST", "folders/rename", path="/A", name="C")
        self.ask("POST", "folders/move", path="/C", parent="/B")
        self.ask("POST", "folders/remove", path="/B", recursive=True)

    def test_every_route_answers_as_described(self):
        self.ask_about_mail()
        self.ask_about_entries()
        self.ask_about_the_server()
        self.ask_about_folders()
        self.assertEqual(set(self.operations) - self.called, {("GET", "metrics")}, "which is no JSON")
        self.assertEqual(breaches_of_openapi(self.cases), "")
        name, schema, answer = self.cases[0]
        self.assertIn("surplus", breaches_of_openapi([(name, schema, {**answer, "surplus": 1})]))
