"""Ways to interrupt a call at a known moment, so that no test depends on a timing."""

import contextlib
import inspect
import os
import signal
import sys
import threading
import traceback

import surefold as sf


@contextlib.contextmanager
def once_launched(action):
    """Calls `action` on another thread, once the block is running compiled code."""
    before, over = sf.stats().launches, threading.Event()

    def watch():
        while not over.wait(0.001):
            if sf.stats().launches > before:
                action()
                break

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


@contextlib.contextmanager
def ctrl_c_once_launched(first=lambda: None):
    """The block must end with KeyboardInterrupt. However it ends, no signal outlives it."""
    armed = True

    def handler(*_):
        if armed:
            raise KeyboardInterrupt

    def press():
        first()
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    try:
        with once_launched(press):
            try:
                yield
            except KeyboardInterrupt:
                return
            finally:
                armed = False
        raise AssertionError("the block was not interrupted")
    finally:
        signal.signal(signal.SIGINT, previous)


def in_background(work):
    """For scripts: a daemon thread whose failure ends the process, which might otherwise wait for it."""

    def run():
        try:
            work()
        except Exception:
            traceback.print_exc()
            os._exit(1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def interrupted_everywhere(call, chosen):
    """Repeats a call, interrupting it at each new place where Python would run a signal handler.

    `chosen(file, number)` picks the places. Gives the call's result and how many there were.
    """
    seen, hits = set(), []

    def hook(frame, event, called):
        code = frame.f_code
        if code.co_name == "__del__":  # Python itself drops what a finaliser raises.
            return
        if event == "c_return" and called.__name__ == "__enter__":  # Seen from 3.14 on; no code can guard it.
            return
        if event == "c_return" or (event == "call" and not code.co_flags & inspect.CO_GENERATOR):
            place = code.co_filename, code.co_qualname, code.co_firstlineno, frame.f_lasti
            if place not in seen:
                seen.add(place)
                if chosen(code.co_filename, len(seen)):
                    hits.append(place)
                    raise KeyboardInterrupt

    while True:
        before = len(hits)
        sys.setprofile(hook)
        try:
            result = call()
        except KeyboardInterrupt:
            continue
        finally:
            sys.setprofile(None)
        assert len(hits) == before, f"the interrupt at {hits[-1]} was lost"
        return result, before
