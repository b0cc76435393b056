"""The manual agrees with the program: its examples load, its links resolve, and its command reference is current."""
import re
import shutil
import tomllib
from pathlib import Path

from rig import Check

PROJECT = Path(__file__).resolve().parents[2]
DOCS = PROJECT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
JOBS = sorted(DOCS.glob("jobs/*.md"))

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
OPENING = re.compile(r"# .+\n\n(?P<introduction>(?:[^#`\n].*\n)+)\n```toml\n(?P<example>(?s:.*?))```\n")
ABSOLUTE_PATH = re.compile(r'"/((?:etc|run|srv|usr|var)/[^"]*)"')


def name_of(page):
    return str(page.relative_to(PROJECT))


def is_whole(example):
    return {"hostname", "data_dir", "listener"} <= tomllib.loads(example).keys()


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def links_in(page):
    """Each relative link, as the file that it leads to and its anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    """As GitHub makes them. A repeated heading gets a number."""
    anchors = set()
    for heading in re.findall(r"(?m)^#+ (.+)$", prose_of(page)):
        anchor = plain = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        anchors.add(anchor)
    return anchors


class Examples(Check):
    def setUp(self):
        """Makes the files that examples name, with the scratch folder standing in for the root."""
        super().setUp()
        self.etc = self.folder / "etc/waypost"
        self.etc.mkdir(parents=True)
        (self.folder / "etc/aliases").write_text("root: ann@example.com\n")
        (self.etc / "users").write_text("printer:$argon2id$v=19$m=8,t=1,p=1$c2FsdA$aGFzaA\n")
        for name in "password", "srs-secret", "webhook-secret":
            (self.etc / name).write_text("open-sesame, open-sesame\n")
        self.certificate()
        shutil.copy(self.folder / "cert.pem", self.etc / "fullchain.pem")
        shutil.copy(self.folder / "key.pem", self.etc)
        self.cli("dkim", "generate", "example.com", "--selector", "s1", "--key", self.etc / "dkim-s1.pem")
        self.cli("ca", "create", "--dir", self.etc)
        self.cli("oauth", "certificate", "--key", self.etc / "oauth.pem")

    def issue_server_certificate(self, hostname):
        self.cli("ca", "issue", hostname, "--dir", self.etc)
        for ending in "pem", "key":
            (self.etc / f"{hostname}.{ending}").replace(self.etc / f"server.{ending}")

    def assert_loads(self, example):
        """A whole example is loaded as it stands. Any other is added to the rig's configuration."""
        example = ABSOLUTE_PATH.sub(lambda path: f'"{self.folder / path[1]}"', example)
        if is_whole(example):
            if "organization" in (settings := tomllib.loads(example)):
                self.issue_server_certificate(settings["hostname"])
            self.config.write_text(example)
        else:
            top_level, sections = re.fullmatch(r"(?ms)(.*?)(^\[.*|)", example).groups()
            self.configure(sections, top_level=top_level)
        done = self.run_cli("config", "check")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertNotIn("warning", done.stdout.lower())

    def test_each_job_starts_with_a_whole_one(self):
        self.assertTrue(JOBS)
        for page in JOBS:
            with self.subTest(name_of(page)):
                opening = OPENING.match(page.read_text())
                self.assertTrue(opening, "it must start with a title, one paragraph and a TOML block")
                self.assertLessEqual(len(re.findall(r"\.\s", opening["introduction"])), 2, "sentences before it")
                self.assertTrue(is_whole(opening["example"]), "it needs hostname, data_dir and a listener")

    def test_all_load_without_a_warning(self):
        for page in PAGES:
            for language, example in BLOCK.findall(page.read_text()):
                if language == "toml":
                    with self.subTest(name_of(page), example=example):
                        self.assert_loads(example)


class Links(Check):
    def test_each_leads_to_a_file_and_a_heading(self):
        broken = [f"{name_of(page)}: {target}#{anchor}".rstrip("#")
                  for page in [PROJECT / "README.md", PROJECT / "CONTRIBUTING.md", PROJECT / "CHANGELOG.md", *PAGES]
                  for target, anchor in links_in(page)
                  if not target.exists() or anchor and anchor not in anchors_in(target)]
        if broken:
            self.fail("these links lead nowhere:\n" + "\n".join(broken))

    def test_the_index_lists_every_page(self):
        index = DOCS / "README.md"
        listed = {index, *(target for target, _ in links_in(index))}
        self.assertEqual([name_of(page) for page in PAGES if page not in listed], [])


class Reference(Check):
    def test_it_is_what_the_program_prints(self):
        self.assertEqual((DOCS / "reference/commands.md").read_text(), self.run_cli("manual", "--markdown").stdout,
                         "renew it with `waypost manual --markdown > docs/reference/commands.md`")
