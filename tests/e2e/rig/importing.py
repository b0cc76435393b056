"""Runs `waypost import`, and asks the result questions without sending anything."""
import json
import re

from .check import Check


class ImportCheck(Check):
    def write(self, folder, **files):
        """In a file's name, _cf stands for .cf."""
        (folder := self.folder / folder).mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name.replace("_cf", ".cf")).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    def run_import(self, *words):
        self.report = self.cli("import", *words, "--data-dir", "data", "--force")["settings"]
        self.text = re.sub("(?m)^run_as.*\n", "", self.config.read_text())
        self.assertEqual(self.run_cli("config", "check").returncode, 0, self.text)
        servers = f'[dns]\nservers = ["127.0.0.1:{self.dns.port}"]\n'
        self.config.write_text(self.text.replace("[dns]\n", servers) if "\n[dns]\n" in self.text
                               else self.text + servers)
        self.shown = self.cli("config", "show")

    def noted(self, outcome):
        return {each["name"]: each["note"] for each in self.report if each["outcome"] == outcome}

    def way(self, recipient, client=None, *words):
        """Each recipient's queue, the enhanced status of its refusal, or "deferred"."""
        found = self.cli("route", recipient, *(("--client", client) if client else ()), *words)["recipients"]
        ways = [each["queue"] or re.match(r"5[\d.]+|", each["error"])[0] or "deferred" for each in found]
        return ways[0] if len(ways) == 1 else sorted(ways)

    def relays(self, client, *words):
        return not re.fullmatch(r"5[\d.]+|deferred", self.way("zed@far.example", client, *words))

    def entry_named(self, kind, name):
        return next(each for each in self.shown[kind] if each["name"] == name)

    def assert_has(self, found, **wanted):
        self.assertEqual({key: found.get(key) for key in wanted}, wanted, json.dumps(found))
