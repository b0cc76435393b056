"""`why` in a queue that is too long to read for each question."""
import re
import shlex
import shutil

from rig import connector
from rig.backlog import Backlog


class LongQueue(Backlog):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "data"
        self.dns.zone["far.example"] = "SERVFAIL"
        self.sections = connector("out", self.hop(up=False)), connector("mx", domains=["far.example"])
        self.serve(*self.sections)
        self.cli("queue", "suspend", "out")
        self.untracked, self.by_mx = self.send("ann@example.org"), self.send("cy@far.example")
        self.stop()
        shutil.rmtree(self.data / "tracking")
        self.serve(*self.sections)
        self.tracked_id, last = self.send("bob@example.org"), self.send("filler@example.org")
        self.queue("out", message_count=3)
        self.stop()
        copies, others = 100_000, ", ".join(name for (_, name, *_) in self.sql("PRAGMA table_info(solution)")[1:])
        self.sql(f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies}) "
                 f"INSERT INTO solution SELECT printf('9%017d', i), {others} "
                 f"FROM n, (SELECT * FROM solution WHERE id = '{last}')")
        self.sql(f"UPDATE queue SET count = count + {copies} WHERE id = 'out'")
        self.serve(*self.sections)

    def test_why_finds_old_mail_and_says_what_it_has_not_read(self):
        for address, given in ("bob@example.org", self.tracked_id), ("cy@far.example", self.by_mx):
            (finding,) = self.cli("why", address)
            self.assertEqual(finding["id"], given)
            whole_search = re.search("`waypost (.*)` reads all", finding["steps"][-1])[1]
            self.assertEqual([row["id"] for row in self.cli(*shlex.split(whole_search))], [given])

        (finding,) = self.cli("why", "ann@example.org")  # no shortcut leads to it
        self.assertEqual((finding["id"], finding["steps"]), (self.untracked, []))
        self.assertIn("no such mail is queued", self.run_cli("why", "nobody@example.org").stderr)
        self.assertNotIn("reads all", self.run_cli("why", "filler@example.org").stdout)
