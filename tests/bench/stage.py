"""What the benchmarks share: private namespaces, the load generator, a DNS server and a running Waypost."""
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path.home() / ".cache/waypost"
TARGET, SINK = 2525, 2526

CONFIG = f"""\
hostname = "relay.example.com"
data_dir = "data"
[[listener]]
name = "smtp"
address = "127.0.0.1:{TARGET}"
relay_networks = ["127.0.0.0/8"]
[dns]
servers = ["127.0.0.1:53"]
[[connector]]
name = "out"
domains = ["*"]
smart_hosts = ["127.0.0.1:{SINK}"]
"""


def by_mx(port):
    return f'[[connector]]\nname = "internet"\ndomains = ["*.test"]\nport = {port}\n'


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, **options)


def enter_namespaces():
    """Starts the program again as process 1, with only a loopback interface."""
    if os.geteuid() != 0:
        sys.exit("this needs root, for its namespaces")
    if os.getpid() != 1:
        run(HERE / "../../scripts/install", "test", stdout=sys.stderr)
        tool, source = CACHE / "smtpload", HERE / "smtpload.cpp"
        if not tool.exists() or tool.stat().st_mtime < source.stat().st_mtime:
            run("clang++-19", "-std=c++20", "-O2", "-o", tool, source, "-lssl", "-lcrypto")
        os.execvp("unshare", ["unshare", "--net", "--pid", "--kill-child", "--mount-proc", sys.executable, *sys.argv])
    run("ip", "link", "set", "lo", "up")


@contextlib.contextmanager
def scratch_folder():
    folder = Path(tempfile.mkdtemp(prefix="waypost-bench.", dir="/var/tmp"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)
        os.sync()


def wait_for_port(port=TARGET, listening=True):
    for _ in range(2000):
        with socket.socket() as probe:
            if (probe.connect_ex(("127.0.0.1", port)) == 0) == listening:
                return
        time.sleep(0.005)
    sys.exit(f"the server on port {port} did not {'start' if listening else 'stop'}")


@contextlib.contextmanager
def running(command, port, **options):
    process = subprocess.Popen(command, **options)
    try:
        wait_for_port(port)
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def dns(domains):
    """Each of d0.test, d1.test... is its own mail host, at a loopback address of its own."""
    with scratch_folder() as folder:
        (folder / "hosts").write_text("".join(f"127.1.{n // 250}.{n % 250 + 1} d{n}.test\n" for n in range(domains)))
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        run("mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf")
        with running(["dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--no-resolv",
                      "--no-hosts", f"--addn-hosts={folder}/hosts", "--selfmx", "--local=/#/", "--local-ttl=3600",
                      "--listen-address=127.0.0.1", "--bind-interfaces"], 53):
            yield


@contextlib.contextmanager
def waypost(binary, folder, more="", top=""):
    (folder / "waypost.toml").write_text(top + CONFIG + more)
    with open(folder / "output", "a") as log, \
            running([binary, "--config", folder / "waypost.toml", "serve"], TARGET, stdout=log, stderr=log) as server:
        yield server


@contextlib.contextmanager
def shadow_holder(binary, folder):
    """Runs etcd and a second server. Gives the settings with which the first takes no mail without a copy there."""
    names = "relay.example.com", "holder.example.com"
    for words in ["create"], *(["issue", name] for name in names):
        run(binary, "ca", *words, "--dir", folder, capture_output=True)
    servers = "".join(f'[[server]]\nname = "{name}"\ngroup = "pair"\naddress = "127.0.0.1:{2600 + n}"\n'
                      for n, name in enumerate(names))
    first, second = (f"""{servers}[organization]
ca_file = "ca.pem"
certificate = "{name}.pem"
key = "{name}.key"
etcd.endpoints = ["http://127.0.0.1:2379"]
shadow = {{enabled = true, on_failure = "refuse"}}
""" for name in names)
    own = CONFIG.replace(*names).replace('"data"', '"holder"').replace(str(TARGET), "2527")
    (folder / "holder.toml").write_text(own + second)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
    with running([CACHE / "peers/etcd/usr/bin/etcd"], 2379, **quiet), \
            running([binary, "--config", "holder.toml", "serve"], 2527, **quiet):
        yield first


def command(binary, folder, *words, may_warn=False):
    """Gives the answer, and the seconds that it took."""
    began = time.monotonic()
    done = subprocess.run([binary, "--config", folder / "waypost.toml", "--json", *map(str, words)],
                          capture_output=True, check=False)
    seconds = time.monotonic() - began
    if done.stderr and (done.returncode or not may_warn):
        sys.exit(f"{words}: {done.stderr.decode()}")
    return json.loads(done.stdout), seconds


def start_load(folder, **options):
    flags = [str(word) for name, value in options.items() for word in ("--" + name.replace("_", "-"), value)]
    return subprocess.Popen([CACHE / "smtpload", *flags], stdout=subprocess.PIPE, cwd=folder)


def result_of(generator):
    output, _ = generator.communicate()
    if generator.returncode:
        sys.exit(f"the load generator failed: {output.decode()}")
    return json.loads(output)


def load(folder, **options):
    return result_of(start_load(folder, **options))
