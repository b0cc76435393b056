"""Pieces of a configuration file."""
import json

FAST_RETRY = """
[retry]
glitch_interval = "200ms"
intervals = ["1s"]
local_interval = "1s"
message_interval = "1s"
"""
NO_RETRY = """
[retry]
glitch_count = 0
intervals = ["1h"]
message_interval = "1h"
"""
TLS = '[tls]\ncertificate = "cert.pem"\nkey = "key.pem"\n'  # the files of Check.certificate


def entry(kind, **settings):
    return f"[[{kind}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def connector(name, *hops, domains=("*",), **more):
    if hops:
        more["smart_hosts"] = [hop.address for hop in hops]
    return entry("connector", name=name, domains=list(domains), **more)


def lmtp_store(address, *users, retry=""):
    """A store named "imap", with the mailboxes of these users at example.com."""
    mailboxes = (entry("mailbox", address=f"{user}@example.com", store="imap") for user in users)
    return entry("store", name="imap", lmtp=address) + f"{retry}\n" + "".join(mailboxes)
