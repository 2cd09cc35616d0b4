"""Parsing that sends some suppliers' documents to their workers, and the rest to the local pool."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import msgspec
from nats import errors
from nats.aio.client import NO_RESPONDERS_STATUS, Client
from nats.aio.msg import Msg
from nats.js.api import Header

from daemon.common.config import WorkerSettings
from daemon.parse_pool.base import OCR, Deferred, Forward, LaneHealth, ParseOutcome, ParseRequest
from daemon.parse_pool.nats import broker
from daemon.parse_pool.nats.broker import Unreachable, subject_of
from daemon.parse_pool.nats.lane import LOOK_SECONDS, Lane, OpenRequest
from daemon.parse_pool.pool import LocalPool
from parsers.checks import check_result
from parsers.pages import located
from parsers.result import Bill, Result

_TICK_SECONDS = 0.025
_CONNECTIONS = "$SYS.REQ.ACCOUNT.PING.CONNZ"


class _Client(msgspec.Struct):
    cid: int


class _Listing(msgspec.Struct):
    connections: list[_Client] | None = None


class _Answer(msgspec.Struct):
    data: _Listing


class _Channel:
    """Carries one supplier's requests and replies, for as long as one connection lasts."""

    def __init__(self, client: Client, supplier: str, timeout: float) -> None:
        self.lane = Lane(timeout)
        self._client = client
        self._supplier = supplier
        self._timeout = timeout
        self._inbox = client.new_inbox()
        self._replies: dict[OpenRequest, asyncio.Future[bytes | Deferred]] = {}
        self._has_requests = asyncio.Event()

    async def subscribe(self) -> None:
        await self._client.subscribe(f"{self._inbox}.*", cb=self._on_reply)

    async def ask(self, part: Forward) -> ParseOutcome:
        if len(part.request) > self._client.max_payload:
            return Result.failure(
                f"the document is {len(part.request):,} bytes, and the broker takes "
                f"{self._client.max_payload:,}; raise max_payload in nats-server's configuration",
                part.supplier,
            )
        request = self.lane.add(part.request, time.monotonic())
        self._replies[request] = future = asyncio.get_running_loop().create_future()
        self._has_requests.set()
        try:
            await self._send_due()
            reply = await future
        finally:
            self.lane.remove(request)
            del self._replies[request]
        return reply if isinstance(reply, Deferred) else read_reply(reply, part)

    async def watch(self) -> None:
        """Send again and time out, until cancelled."""
        problem = f"no reply in {self._timeout:g} s: the worker timed out or died"
        while await self._has_requests.wait():
            await asyncio.sleep(_TICK_SECONDS)
            for request in self.lane.timed_out(time.monotonic()):
                self._settle(request, Deferred(self._supplier, problem))
            await self._send_due()
            if not self._replies:
                self._has_requests.clear()

    async def list_workers(self) -> bool:
        """Ask the broker for the supplier's workers, and say whether they have changed."""
        question = msgspec.json.encode({"filter_subject": subject_of(self._supplier)})
        try:
            answer = await self._client.request(_CONNECTIONS, question, LOOK_SECONDS)
            clients = msgspec.json.decode(answer.data, type=_Answer).data.connections
        except (errors.Error, OSError, msgspec.DecodeError):
            clients = None
        return self.lane.listed(frozenset(each.cid for each in clients or ()), time.monotonic())

    def close(self) -> None:
        for request in self._replies:  # the broker's fault, so it costs no attempt
            self._settle(request, Deferred(self._supplier))

    async def _send_due(self) -> None:
        now = time.monotonic()
        copies = [(self.lane.number_copy(each, now), each) for each in self.lane.due(now)]
        with suppress(errors.Error, OSError):  # the connection is lost, and `close` follows
            for number, request in copies:
                # The first number lets a worker see which requests are copies of one.
                reply_to = f"{self._inbox}.{request.copies[0]}-{number}"
                await self._client.publish(subject_of(self._supplier), request.body, reply_to)

    async def _on_reply(self, message: Msg) -> None:
        number, now = int(message.subject.rpartition("-")[2]), time.monotonic()
        if (message.headers or {}).get(Header.STATUS) == NO_RESPONDERS_STATUS:
            self._settle(self.lane.bounced(number, now), Deferred(self._supplier))
        else:
            self._settle(self.lane.answered(number, now), message.data)

    def _settle(self, request: OpenRequest | None, reply: bytes | Deferred) -> None:
        if request and not (future := self._replies[request]).done():
            future.set_result(reply)


class RemoteParsing:
    """Sends the configured suppliers' documents to their workers, and parses the rest locally."""

    def __init__(
        self, settings: WorkerSettings, local: LocalPool, wake: Callable[[], None]
    ) -> None:
        self._settings = settings
        self._local = local
        self._wake = wake
        self._suppliers = tuple(dict.fromkeys(code.upper() for code in settings.suppliers))
        self._channels: dict[str, _Channel] = {}  # empty while there is no connection
        self._fault: str | None = None
        self._first_try = threading.Event()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="workers", daemon=True)
        self._thread.start()
        self._first_try.wait(broker.CONNECT_SECONDS)

    def room(self, lane: str | None) -> int:
        if lane in (None, OCR):
            return self._local.room(lane)
        channel = self._channels.get(lane)
        return channel.lane.room(self._settings.in_flight, time.monotonic()) if channel else 0

    def submit(self, job: ParseRequest, lane: str | None = None) -> Future[ParseOutcome]:
        if lane == OCR:
            return self._local.submit(job, lane)
        return asyncio.run_coroutine_threadsafe(self._parse(job, lane), self._loop)

    def conditions(self) -> dict[str, LaneHealth]:
        return {code: LaneHealth(self._workers(code), self._fault) for code in self._suppliers}

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._local.close()
        self._thread.join()

    def _workers(self, supplier: str) -> int:
        channel = self._channels.get(supplier)
        return channel.lane.workers(time.monotonic()) if channel else 0

    def _run(self) -> None:
        async def until_closed() -> None:
            keeper = asyncio.create_task(self._keep_connected())
            await self._closing.wait()
            keeper.cancel()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_closed())

    async def _keep_connected(self) -> None:
        while True:
            try:
                async with broker.connected(self._settings) as (client, lost):
                    self._fault = None
                    with suppress(errors.Error):  # the connection was lost at once
                        await self._serve(client, lost)
            except Unreachable as error:
                self._fault = str(error)
            self._first_try.set()
            await asyncio.sleep(broker.RETRY_SECONDS)

    async def _serve(self, client: Client, lost: asyncio.Event) -> None:
        timeout = self._settings.timeout.total_seconds()
        channels = {code: _Channel(client, code, timeout) for code in self._suppliers}
        for channel in channels.values():
            await channel.subscribe()
        self._channels = channels
        watchers = [asyncio.create_task(channel.watch()) for channel in channels.values()]
        try:
            while not lost.is_set():
                if any(await asyncio.gather(*(each.list_workers() for each in channels.values()))):
                    self._wake()
                self._first_try.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(lost.wait(), LOOK_SECONDS)
        finally:
            self._channels = {}
            for watcher, channel in zip(watchers, channels.values(), strict=True):
                watcher.cancel()
                channel.close()

    async def _parse(self, job: ParseRequest, lane: str | None) -> ParseOutcome:
        remote = msgspec.structs.replace(job, remote=self._suppliers)
        parts = await asyncio.wrap_future(self._local.split(remote))
        if not isinstance(parts, list):
            return parts
        results = []
        for part in parts:
            if isinstance(part, Result):
                outcome: ParseOutcome = part
            elif lane and (channel := self._channels.get(part.supplier)):
                outcome = await channel.ask(part)
            else:  # it waits its turn in that supplier's lane
                outcome = Deferred(part.supplier)
            if not isinstance(outcome, Result):
                return outcome
            results.append(outcome)
        return Result.combined(results)


MOST_PROBLEMS = 50
LONGEST_PROBLEM = 500


class WorkerError(msgspec.Struct):
    """A worker's reply when it could not parse."""

    error: str | None = None
    retry: bool = False


def read_reply(reply: bytes, sent: Forward) -> ParseOutcome:
    """Decode and check a worker's reply, which is not trusted."""
    try:
        if (said := msgspec.json.decode(reply, type=WorkerError)).error is not None:
            problem = f"the worker failed: {said.error[:LONGEST_PROBLEM]}"
            return (
                Deferred(sent.supplier, problem)
                if said.retry
                else Result.failure(problem, sent.supplier)
            )
        result = msgspec.json.decode(reply, type=Result)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = f"the worker's reply is not valid: {error}"[:LONGEST_PROBLEM]
        return Result.failure(cause, sent.supplier)

    owners: list[Result | Bill] = [result, *result.bills]
    for owner in owners:
        owner.problems = [problem[:LONGEST_PROBLEM] for problem in owner.problems[:MOST_PROBLEMS]]
        owner.supplier_code = (owner.supplier_code or sent.supplier).upper()
    # A worker may give its doubts for the whole document only.
    if result.status == "review" and all(bill.status == "parsed" for bill in result.bills):
        for bill in result.bills:
            bill.status, bill.problems = "review", bill.problems or result.problems
    result.parser = result.parser or "remote worker"
    document = sent.document()
    return located(check_result(result, document), document.pages).with_problems(sent.problems)
