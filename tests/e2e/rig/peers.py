"""Debian's own Postfix and Dovecot, on loopback, from the packages that `scripts/install test` unpacks.

Each runs in private mount and process namespaces: its files appear under /usr there and nowhere else, it resolves
names from files or the test's DNS server alone, and all its processes end with the first.
"""
import http.server
import imaplib
import os
import re
import socket
import subprocess
import unittest
from pathlib import Path

from .check import Check
from .loopback import Threads, free_port, in_background
from .waiting import TIMEOUT, eventually

UNPACKED = Path.home() / ".cache/waypost/peers"
NOBODY = 65534  # the peers refuse to handle mail as root


def whole_class(cls):
    """For setUpClass: takes a test's place as the owner of a peer, until the last test of the class has ended."""
    owner = Check()
    cls.addClassCleanup(owner.doCleanups)
    owner.setUp()
    return owner


class Peer:
    def __init__(self, check, name):
        if os.geteuid() != 0:
            raise unittest.SkipTest(f"starting {name} needs root")
        assert (UNPACKED / name).is_dir(), f"{name} is not unpacked: run `scripts/install test`"
        self.check, self.name, self.port = check, name, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.folder = check.folder / name
        self.mail = self.folder / "mail"
        self.mail.mkdir(parents=True)
        self.folder.chmod(0o755)
        os.chown(self.mail, NOBODY, NOBODY)

    def start(self, command, namespaces=(), dns=None):
        (self.folder / "nsswitch.conf").write_text(f"passwd: files\ngroup: files\nhosts: files{' dns' * bool(dns)}\n")
        if dns:
            (self.folder / "resolv.conf").write_text(f"nameserver {dns.on_port_53()}\n")
            command = f"mount --bind resolv.conf /etc/resolv.conf\n{command}"
        script = f"""
            mount -t overlay overlay -o 'lowerdir={UNPACKED / self.name}/usr:/usr' /usr
            mount --bind nsswitch.conf /etc/nsswitch.conf
            {command}"""
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen(
                ["unshare", "--mount", "--pid", *namespaces, "--kill-child", "sh", "-ec", script],
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, umask=0o022)
        self.check.addCleanup(process.wait)
        self.check.addCleanup(process.kill)

        def started():
            assert process.poll() is None and "fatal:" not in self.log(), f"{self.name} stopped:\n{self.log()}"
            return self.answers()

        eventually(started, f"{self.name} answers", 3 * TIMEOUT)

    def answers(self):
        with socket.socket() as probe:
            probe.settimeout(TIMEOUT)
            return probe.connect_ex(("127.0.0.1", self.port)) == 0 and probe.recv(512).startswith(b"220")

    def log(self):
        return (self.folder / "log").read_text(errors="replace")


class Postfix(Peer):
    """The final destination of bob@example.org. It insists on STARTTLS and on strict syntax, and relays nothing."""

    SERVICES = """\
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
virtual unix - n n - - virtual
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
tlsmgr unix - - n - 1 tlsmgr
postlog unix-dgram n - n - 1 postlogd
"""

    def __init__(self, check, settings="", services="", dns=None, postscreen=False):
        super().__init__(check, "postfix")
        check.certificate()
        etc = self.folder / "etc"
        for folder in (etc, self.folder / "queue"):
            folder.mkdir(0o755)
        lines = re.findall(r"(?m)^((\w+)\s*=.*(?:\n[ \t]+\S.*)*)", re.sub(r"(?m)^\s*#.*\n", "", f"""\
compatibility_level = 3.6
myhostname = postfix.example.org
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
queue_directory = {self.folder}/queue
data_directory = {self.folder}/data
meta_directory = {UNPACKED}/postfix/etc/postfix
maillog_file = {self.folder}/log
maillog_file_prefixes = {self.folder}
mail_owner = daemon
setgid_group = mail
mydestination =
mynetworks =
alias_maps =
default_transport = error
smtpd_peername_lookup = no
smtpd_tls_security_level = encrypt
smtpd_tls_chain_files = {check.folder}/key.pem, {check.folder}/cert.pem
smtpd_helo_required = yes
smtpd_helo_restrictions = reject_invalid_helo_hostname, reject_non_fqdn_helo_hostname
smtpd_data_restrictions = reject_unauth_pipelining
strict_rfc821_envelopes = yes
virtual_mailbox_domains = example.org
virtual_mailbox_base = {self.mail}
virtual_mailbox_maps = inline:{{bob@example.org=bob/}}
virtual_uid_maps = static:{NOBODY}
virtual_gid_maps = static:{NOBODY}
{settings}"""))
        # Postfix warns of each key that is set twice, and many warnings block its logger.
        (etc / "main.cf").write_text("\n".join({key: line for line, key in lines}.values()) + "\n")
        front = "1 postscreen\nsmtpd pass - - n - - smtpd\ndnsblog unix - - n - 0 dnsblog" if postscreen else "- smtpd"
        (etc / "master.cf").write_text(f"{self.address} inet n - n - {front}\n{self.SERVICES}{services}")
        for settings in etc.iterdir():
            os.utime(settings, (0, 0))  # Postfix waits for a file that has only just been written
        self.start(f"/usr/sbin/postfix -c '{etc}' start-fg", dns=dns)

    def delivered(self, count=1):
        """Bob's messages, with the line ends that they had on the wire."""
        def files():
            return sorted(self.mail.glob("bob/new/*"))

        eventually(lambda: len(files()) >= count, f"Postfix delivers {count} message(s)")
        return [path.read_bytes().replace(b"\n", b"\r\n") for path in files()]


class Postgrey(Peer):
    """Lets a triple of client, sender and recipient through one second after it was first seen."""

    def __init__(self, check):
        super().__init__(check, "postgrey")
        self.start(f"/usr/sbin/postgrey --inet={self.address} --dbdir={self.mail} --delay=1 --user=nobody "
                   "--group=nogroup --hostname=postgrey --whitelist-clients=/dev/null --whitelist-recipients=/dev/null")

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class TokenCheck(http.server.BaseHTTPRequestHandler):
    """Dovecot 2.3 looks an OAuth token up as a password, but 2.4 asks a web server whose it is."""

    def do_GET(self):
        is_anns = self.headers["Authorization"] == "Bearer secret"
        body = b'{"email": "ann@example.com"}' if is_anns else b"{}"
        self.send_response(200 if is_anns else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Dovecot(Peer):
    """LMTP and IMAP for ann, cy and di at example.com, with Maildirs laid out under `mail` as Waypost's are.

    Di is in the ACL group "support".
    """

    def __init__(self, check, mail=None, mechanism="plain", settings=""):
        super().__init__(check, "dovecot")
        self.imap_port, self.sasl_port, self.lmtp_socket = free_port(), free_port(), self.folder / "run/lmtp"
        account = f"{{PLAIN}}secret:{NOBODY}:{NOBODY}::{self.mail}/home-"
        (self.folder / "users").write_text("".join(f"{user}@example.com:{account}{user}::{more}\n" for user, more in (
            ("ann", ""), ("cy", ""), ("di", "userdb_acl_groups=support"))))
        (self.folder / "users").chmod(0o644)
        (self.folder / "dovecot.conf").write_text(f"""\
{self.storage_and_users(mail or self.mail)}
protocols = imap lmtp
listen = 127.0.0.1
hostname = dovecot.example.com
base_dir = {self.folder}/run
state_dir = {self.folder}/state
log_path = /dev/stderr
ssl = no
default_internal_user = daemon
default_internal_group = daemon
default_login_user = nobody
service imap-login {{
  inet_listener imap {{
    port = {self.imap_port}
  }}
}}
auth_mechanisms = {mechanism}
auth_failure_delay = 0
service auth {{
  inet_listener sasl {{
    port = {self.sasl_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {self.port}
  }}
}}
{settings}""")
        self.start("/usr/sbin/dovecot -F -c dovecot.conf")

    @staticmethod
    def is_2_3():
        files = UNPACKED / "dovecot/usr"
        return subprocess.run([files / "sbin/dovecot", "--version"], env={"LD_LIBRARY_PATH": files / "lib/dovecot"},
                              check=True, stdout=subprocess.PIPE, text=True).stdout.startswith("2.3.")

    def storage_and_users(self, mail):
        """The settings that differ between 2.3 and 2.4."""
        if self.is_2_3():
            return f"""\
mail_location = maildir:{mail}/%d/%n
passdb {{
  driver = passwd-file
  args = {self.folder}/users
}}
userdb {{
  driver = passwd-file
  args = {self.folder}/users
}}"""
        tokens = in_background(Threads(("127.0.0.1", free_port()), TokenCheck))
        self.check.addCleanup(tokens.server_close)
        self.check.addCleanup(tokens.shutdown)
        return f"""\
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
mail_driver = maildir
mail_path = {mail}/%{{user | domain}}/%{{user | username}}
passwd_file_path = {self.folder}/users
passdb passwd-file {{
}}
userdb passwd-file {{
}}
oauth2 {{
  introspection_mode = auth
  introspection_url = http://127.0.0.1:{tokens.server_address[1]}/
}}"""

    @staticmethod
    def hand_over(folder):
        """Gives Maildirs that root wrote to the user who reads mail."""
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)

    def imap(self, user):
        imap = imaplib.IMAP4("127.0.0.1", self.imap_port, timeout=TIMEOUT)
        imap.login(f"{user}@example.com", "secret")
        return imap

    def fetch(self, user, mailbox="INBOX"):
        """The messages that IMAP shows there."""
        with self.imap(user) as imap:
            status, [count] = imap.select(mailbox)
            assert status == "OK", f"{count}\n{self.log()}"
            return [imap.fetch(str(n + 1), "(BODY.PEEK[])")[1][0][1] for n in range(int(count))]


class PublicDovecot(Dovecot):
    """With the configuration in etc/ for a server's public folders, which belong to the group mail."""

    def __init__(self, check, server):
        name = "dovecot-public-folders.conf" if self.is_2_3() else "dovecot-2.4-public-folders.conf"
        shipped = (Path(__file__).parents[3] / "etc" / name).read_text()
        super().__init__(check, settings=shipped.replace("/var/lib/waypost-folders", str(server.folder / "public"))
                         .replace(" waypost-folders", " mail"))
