"""Waits for an event, instead of sleeping for as long as it might take."""
import os
import time

PATIENCE = float(os.environ.get("ACCEPT_PATIENCE", 10))


def eventually(look, what, patience=PATIENCE):
    """Returns the first true result of look(), or fails."""
    deadline = time.monotonic() + patience
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {patience:g} s: {what}")
        time.sleep(0.03)
    return seen
