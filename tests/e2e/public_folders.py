"""One server's folder store, and its commands."""
import shutil
from pathlib import Path

from rig import Check, entry, eventually, letter
from rig.folders import STORE


class OneStore(Check):
    def begin(self, *sections):
        self.serve(STORE, *sections)
        return self.cli("folder", "create", "/Teams/Support", "--address", "Support@example.com")

    def items(self, count, path="/Teams/Support"):
        return eventually(lambda: (found := self.cli("folder", "item", "list", path)) and len(found) >= count and found,
                          f"{count} item(s)")

    def refused(self, *words):
        done = self.run_cli(*words)
        self.assertNotEqual(done.returncode, 0, done.stdout)
        return done.stderr

    def test_mail_to_its_address_becomes_an_item(self):
        self.begin(entry("group", address="all@example.com", members=["support@example.com", "ann@example.com"]))
        given = self.stranger().send("support+tag@example.com", message=letter("Help =?utf-8?q?m=C3=A9?="))
        self.send("all@example.com")
        first, second = self.items(2)
        self.assertEqual((first["id"], first["from"], first["subject"]), (given, "ann@example.com", "Help mé"))
        shown = self.run_cli("folder", "item", "show", "/teams/support/", given).stdout
        self.assertEqual((len(shown), second["subject"]), (first["size"], "hello"))
        self.assertIn("/Teams/Support", self.tracked(given, "DELIVER")["detail"])

    def test_items_follow_a_rename_and_a_move(self):
        self.begin()
        self.send("support@example.com")
        self.cli("folder", "rename", "/Teams/Support", "Büro")
        self.assertEqual(self.cli("folder", "move", "/Teams/Büro", "/")["path"], "/Büro")
        self.items(1, "/Büro")
        self.assertEqual(len(list(self.folder.glob("public/tree/Büro/.maildir/new/*"))), 1)
        self.assertFalse((self.folder / "public/tree/Teams/Support").exists())

    def test_a_removed_folder_loses_its_address_and_its_maildir_is_set_aside(self):
        self.begin()
        self.send("support@example.com")
        self.items(1)
        self.assertIn("--recursive", self.refused("folder", "remove", "/Teams"))
        self.cli("folder", "remove", "/Teams", "--recursive")
        self.assertEqual(self.cli("folder", "list"), [])
        self.assertIn("550", str(self.cli("route", "support@example.com")))
        self.assertEqual(len(list(self.folder.glob("public/removed/*/new/*"))), 1)

    def test_mistakes_are_named(self):
        self.begin()
        for words, cause in [(("create", "/teams"), "already"), (("create", "/a/../b"), "name"),
                             (("create", "/dovecot-acl-list"), "Dovecot's"),
                             (("create", "/X", "--address", "ann@example.com"), "mailbox"),
                             (("create", "/X", "--address", "support@example.com"), "/Teams/Support"),
                             (("set", "/Teams", "--permission", "ann=write"), "edit"),
                             (("move", "/Teams", "/Teams/Support"), "into itself"),
                             (("show", "/Team"), "did you mean"), (("replica", "add", "/Teams", "far"), "[[server]]"),
                             (("replica", "remove", "/Teams", "relay.example.com"), "last replica"),
                             (("item", "post", "/Teams", self.config), "mail headers"),
                             (("item", "remove", "/Teams", "x"), "no item"), (("item", "lsit"), "did you mean")]:
            self.assertIn(cause, self.refused("folder", *words))
        self.assertEqual(len(self.cli("folder", "list")), 2)

    def test_the_address_of_the_store_is_checked_and_takes_no_ordinary_mail(self):
        self.configure(STORE + 'address = "ann@example.com"\n')
        self.assertIn("folder_store.address", self.refused("config", "check"))
        self.begin()
        self.assertIn("other folder stores", str(self.cli("route", "public-folders@relay.example.com")))

    def test_a_server_without_a_store_has_nothing_of_one(self):
        self.serve()
        self.assertIn("[folder_store]", self.refused("folder", "list"))
        self.assertFalse((self.folder / "data/folders.db").exists())
        self.configure(STORE)
        self.assertIn("restart", self.refused("config", "reload"))

    def test_a_damaged_catalog_is_named_and_stops_only_the_folders_mail(self):
        self.begin()
        eventually(lambda: "support@" in "".join(map(Path.read_text, self.folder.glob("data/topology.json"))),
                   "it is stored")
        self.stop()
        shutil.copy(self.folder / "data/folders.db", self.folder / "backup.db")
        shutil.copy(self.folder / "data/folders.db-wal", self.folder / "backup.db-wal")
        for file in self.folder.glob("data/folders.db*"):
            file.write_bytes(b"junk" * 2000)
        self.assertIn("folders.db is damaged", self.run_cli("storage", "check").stdout)
        self.serve()
        self.assertIn("restore folders.db from a backup", self.problems("folder_store_failed")[0]["advice"])
        self.assertIn("out of service", self.refused("folder", "list"))
        self.stranger().send("support@example.com", "ann@example.com", sender="zed@example.net")
        self.inbox(count=1)
        self.queue("PublicFolders", message_count=1, status="retry")
        self.stop()
        (self.folder / "data/folders.db-shm").unlink(missing_ok=True)
        for ending in "", "-wal":
            shutil.copy(self.folder / f"backup.db{ending}", self.folder / f"data/folders.db{ending}")
        self.serve()
        self.items(1)

    def test_a_moved_folder_keeps_its_permissions_until_it_is_told_to_inherit(self):
        def levels(folder):
            return {one["who"]: one["level"] for one in folder["permissions"]}

        self.begin()
        self.cli("folder", "create", "/Board", "--permission", "anyone=none", "ann=edit")
        self.cli("folder", "create", "/Board/Pay/2026")
        self.cli("folder", "set", "/Teams/Support", "--permission", "cy=edit")
        self.cli("folder", "move", "/Board/Pay", "/Teams/Support")
        self.assertEqual(levels(self.cli("folder", "show", "/Teams/Support/Pay/2026")),
                         {"anyone": "none", "ann": "edit"})
        self.assertEqual(levels(self.cli("folder", "set", "/Teams/Support/Pay", "--inherit", "--permission",
                                         "ann=inherit")),
                         {"anyone": "none", "cy": "edit"})

    def test_a_deleted_item_can_be_restored_once_and_for_a_time(self):
        def deleted():
            return sorted(one["subject"] for one in self.cli("folder", "item", "list", "/Teams/Support", "--deleted"))

        self.begin()
        by_command, by_imap = (self.send("support@example.com", message=letter(name)) for name in ("command", "imap"))
        self.items(2)
        self.cli("folder", "item", "remove", "/Teams/Support", by_command)
        next(self.folder.glob(f"public/by-id/*/new/{by_imap}*")).unlink()
        eventually(lambda: deleted() == ["command", "imap"], "both are listed")
        self.cli("folder", "item", "restore", "/Teams/Support", by_imap)
        self.assertEqual(([one["subject"] for one in self.items(1)], deleted()), (["imap"], ["command"]))
        self.assertIn("cannot be restored", self.refused("folder", "item", "restore", "/Teams/Support", by_imap))
        self.stop()
        self.config.write_text(self.config.read_text() + '\n[undo]\nkeep = "1s"\n')
        self.serve()
        eventually(lambda: len(list(self.folder.glob("public/kept/*/*"))) == 1, "only the restored one's link is left")
        self.assertEqual(deleted(), [])

    def test_kills_lose_no_post_and_double_none(self):
        self.begin()
        given = []
        for _ in range(4):
            given += [self.send("support@example.com") for _ in range(15)]
            self.crash_and_recover()
        self.drained()
        self.assertEqual([item["id"] for item in self.items(60)], given)
        self.assertEqual(len(list(self.folder.glob("public/by-id/*/new/*"))), 60)

    def test_mail_waits_while_the_maildir_cannot_be_written(self):
        self.begin('[retry]\nglitch_interval = "200ms"\nlocal_interval = "1s"\nintervals = ["1s"]\n')
        (self.folder / "public").rename(self.folder / "away")
        (self.folder / "public").write_text("")
        self.send("support@example.com")
        eventually(lambda: self.problems("folder_store_failed"), "status names it")
        (self.folder / "public").unlink()
        (self.folder / "away").rename(self.folder / "public")
        self.items(1)
