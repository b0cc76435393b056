"""Runs tests side by side, each in one of several processes, since they mostly wait.

The tests of a class with a setUpClass stay together, so that they share what it starts.
"""
import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import unittest
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass

JOBS = 4 * len(os.sched_getaffinity(0))

_tasks = []  # the workers inherit it by fork, since a test cannot be pickled
_stopping = multiprocessing.get_context("fork").Event()


@dataclass
class Outcome:
    name: str
    seconds: float
    passed: int
    failures: dict  # {test: tracebacks}
    skips: dict  # {test: reason}


class Result(unittest.TestResult):
    passed = 0

    def addSuccess(self, test):
        self.passed += 1

    def addFailure(self, test, err):
        """Adds the server's state, before the cleanup deletes it: a rare failure may not come again."""
        if server_state := getattr(test, "server_state", None):
            err[1].add_note(server_state())
        super().addFailure(test, err)

    def startTest(self, test):
        super().startTest(test)
        signal.signal(signal.SIGINT, self.interrupt)
        signal.signal(signal.SIGTERM, self.interrupt)

    def interrupt(self, *_):
        """Makes a signal an error of the running test, since only then does unittest clean up after it."""
        _leave_signals_to_parent()
        self.stop()
        raise RuntimeError("interrupted")


def _leave_signals_to_parent():
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)  # not SIG_IGN, which the server under test would inherit


def _each_test(suite):
    for member in suite:
        yield from _each_test(member) if isinstance(member, unittest.TestSuite) else [member]


def _split(suite):
    """Whole classes come first: they are the longest tasks, and none should start last."""
    classes, singles = [], []
    for kind, tests in itertools.groupby(_each_test(suite), type):
        if kind.setUpClass.__func__ is unittest.TestCase.setUpClass.__func__:
            singles += [(test.id(), [test]) for test in tests]
        else:
            classes.append((f"{kind.__module__}.{kind.__name__}", list(tests)))
    return classes + singles


def _run_task(index):
    (name, tests), result, began = _tasks[index], Result(), time.monotonic()
    _tasks[index] = None  # frees the mail that its next hops have kept
    if not _stopping.is_set():
        unittest.TestSuite(tests).run(result)
    _leave_signals_to_parent()
    failures = {}
    for test, trace in result.failures + result.errors:
        whole = getattr(test, "test_case", test).id()  # of a subtest
        failures[whole] = failures.get(whole, "") + f"FAIL: {test.id()}\n{trace}\n"
    skips = {test.id(): reason for test, reason in result.skipped}
    return Outcome(name, time.monotonic() - began, result.passed, failures, skips)


def _stop(*_):
    _stopping.set()
    for worker in multiprocessing.active_children():
        worker.terminate()


def run(suite, jobs=JOBS, verbose=False):
    """Prints each failure as it happens and the totals last. Returns the exit status."""
    _tasks[:] = _split(suite)
    outcomes = []
    # One folder for all, since a worker ends without removing what it keeps from one test to the next.
    with tempfile.TemporaryDirectory(prefix="waypost.", ignore_cleanup_errors=True) as tempfile.tempdir:
        os.chmod(tempfile.tempdir, 0o755)
        signal.signal(signal.SIGINT, _stop)
        signal.signal(signal.SIGTERM, _stop)
        with ProcessPoolExecutor(max(1, min(jobs, len(_tasks))), multiprocessing.get_context("fork"),
                                 _leave_signals_to_parent) as pool:
            for done in as_completed([pool.submit(_run_task, index) for index in range(len(_tasks))]):
                outcomes.append(outcome := done.result())
                if verbose:
                    print(f"{outcome.seconds:6.1f} s  {outcome.name}")
                for test, reason in outcome.skips.items():
                    print(f"skipped {test}: {reason}")
                sys.stdout.writelines(outcome.failures.values())
                sys.stdout.flush()
    passed, failed = sum(one.passed for one in outcomes), sum(len(one.failures) for one in outcomes)
    skipped = sum(len(one.skips) for one in outcomes)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return int(failed > 0 or passed + skipped == 0 or _stopping.is_set())
