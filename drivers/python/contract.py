"""The driver contract for Python. See docs/drivers.md."""

import argparse
import itertools
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

_output = threading.Lock()


class Unsupported(Exception):
    """Raised by a role that can't do its workload."""


def _report(event: str, **fields: object) -> None:
    line = json.dumps({"event": event} | {name: value for name, value in fields.items() if value is not None})
    with _output:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


class Driver:
    """A workload, and the means to report on it from any thread. Times are in seconds."""

    def __init__(self, workload: Mapping[str, Any], defaults: Mapping[str, str], stopped: threading.Event) -> None:
        self.role: str = workload["role"]
        self.entity: str = workload.get("entity") or os.environ.get("SKEWPROXY_ENTITY", "skewproxy")
        self.count: int = workload.get("count", 0)
        self.handler: float = workload.get("handler_ms", 0) / 1000
        self.interval: float = workload.get("interval_ms", 0) / 1000
        self.options: dict[str, str] = {**defaults, **workload["options"]}
        self.stopped = stopped
        self._calls = itertools.count(1)

    def more(self, finished: int) -> bool:
        """Whether there is work left after that many messages."""
        return not self.stopped.is_set() and (self.count == 0 or finished < self.count)

    def sleep(self, seconds: float) -> None:
        """Waits, but not past the stop."""
        self.stopped.wait(seconds)

    def ids(self) -> Iterator[str]:
        """Yields the ids to publish, one each interval."""
        n = 0
        while self.more(n) and not (n and self.stopped.wait(self.interval)):
            n += 1
            yield f"m{n}"

    def received(self, id: str) -> None:
        """Reports that the SDK handed a message over."""
        _report("received", id=id)

    def handle(self, id: str) -> None:
        """Reports a message as received, and works on it for the handler's time."""
        self.received(id)
        self.sleep(self.handler)

    def start(self, op: str, name: str, id: str | None = None, wait: float | None = None) -> Callable[..., None]:
        """Reports a call's start. Call the result when it returns, with its error if it has one.

        wait is how long the SDK was asked to wait for messages.
        """
        call = next(self._calls)
        _report("start", call=call, op=op, name=name, id=id, wait_ms=None if wait is None else wait * 1000)

        def end(error: object = None, outcome: str = "failed") -> None:
            if error is None:
                _report("end", call=call, outcome="ok")
            else:
                _report("end", call=call, outcome=outcome, error=_describe(error))

        return end

    @contextmanager
    def call(self, op: str, name: str, id: str | None = None, wait: float | None = None) -> Iterator[None]:
        """Reports the block as a call. Its exception is passed on."""
        end = self.start(op, name, id, wait)
        try:
            yield
        except BaseException as error:
            end(error)
            raise
        end()

    def error(self, op: str, error: object, id: str | None = None) -> None:
        """Reports a failure that the SDK announced unasked."""
        _report("error", op=op, id=id, error=_describe(error))


def _describe(error: object) -> str:
    return f"{type(error).__name__}: {error}"


def milliseconds(text: str) -> float:
    """Reads a duration such as 200ms or 1.5s."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(ms|s|m)", text)
    if not match:
        raise ValueError(f'"{text}" is not a duration; write it like 200ms or 20s')
    return float(match[1]) * {"ms": 1, "s": 1000, "m": 60000}[match[2]]


def _option(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def _with_flags(given: dict[str, Any]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    parser.add_argument("--role")
    parser.add_argument("--entity")
    parser.add_argument("--count", type=int)
    parser.add_argument("--handler", type=milliseconds, dest="handler_ms", metavar="DURATION")
    parser.add_argument("--interval", type=milliseconds, dest="interval_ms", metavar="DURATION")
    parser.add_argument("--option", type=_option, action="append", default=[], metavar="NAME=VALUE")
    flags = vars(parser.parse_args())
    options = given.get("options", {}) | dict(flags.pop("option"))
    return {"version": 1, "role": "consume"} | given | flags | {"options": options}


def _stop_at_end_of_input(stopped: threading.Event) -> None:
    # Not sys.stdin: a daemon thread that holds its lock aborts the interpreter's exit.
    while os.read(0, 4096):
        pass
    stopped.set()


def main(
    sdk: str,
    version: str,
    roles: Mapping[str, Callable[[Driver], None]],
    options: Mapping[str, str] | None = None,
    settings: Callable[[Driver], Mapping[str, object]] | None = None,
) -> None:
    """Runs the workload's role.

    options are those that the driver knows, with their defaults. settings returns what the driver
    changes from the SDK's defaults for a workload, which the report shows.
    """
    stopped = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        # From a thread, because the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopped.set).start())
    driven = os.environ.get("SKEWPROXY_DRIVER") == "1"
    workload = _with_flags(json.loads(sys.stdin.readline()) if driven else {})
    if driven:
        threading.Thread(target=_stop_at_end_of_input, args=[stopped], daemon=True).start()
    try:
        _check(workload, roles, options or {})
        driver = Driver(workload, options or {}, stopped)
        changed = {name: str(value) for name, value in settings(driver).items()} if settings else None
    except Unsupported as reason:
        _report("ready", sdk=sdk, version=version)
        _decline(reason, driven)
    _report("ready", sdk=sdk, version=version, settings=changed or None)
    try:
        roles[driver.role](driver)
    except Unsupported as reason:
        _decline(reason, driven)
    except Exception:
        if not stopped.is_set():
            raise
    _report("done")


def _decline(reason: Unsupported, driven: bool) -> NoReturn:
    _report("unsupported", reason=str(reason))
    sys.exit(0 if driven else 1)


def _check(workload: Mapping[str, Any], roles: Mapping[str, object], options: Mapping[str, str]) -> None:
    if workload["version"] != 1:
        raise Unsupported(f"contract version {workload['version']}")
    if unknown := sorted(workload["options"].keys() - options.keys()):
        raise Unsupported(f"option {unknown[0]}")
    if workload["role"] not in roles:
        raise Unsupported(f"role {workload['role']}")
