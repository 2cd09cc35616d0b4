"""Parsing that sends some suppliers' documents to their workers, and the rest to the local pool."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from nats import errors
from nats.aio.client import Client

from daemon.config import WorkerSettings
from daemon.parsing.base import Condition, Deferred, Forward, Job, Outcome
from daemon.parsing.pool import LocalPool
from daemon.workers import broker
from daemon.workers.broker import Unreachable, subject_of
from daemon.workers.replies import read_reply
from parsers.result import Result

LOOK_SECONDS = 1
_CONNECTIONS = "$SYS.REQ.ACCOUNT.PING.CONNZ"


class _Listing(msgspec.Struct):
    num_connections: int


class _Answer(msgspec.Struct):
    data: _Listing


@dataclass
class _Lane:
    counted: int = 0
    """By the broker. It may refuse to count, or know only part of a cluster, so this is a hint."""
    asked: int = 0
    answered_at: float = float("-inf")
    absent_at: float = float("-inf")

    @property
    def workers(self) -> int:
        heard_lately = self.answered_at > max(self.absent_at, time.monotonic() - 3 * LOOK_SECONDS)
        return self.counted or int(heard_lately)


class RemoteParsing:
    def __init__(
        self, settings: WorkerSettings, local: LocalPool, wake: Callable[[], None]
    ) -> None:
        self._settings = settings
        self._local = local
        self._wake = wake
        self._lanes = {code.upper(): _Lane() for code in settings.suppliers}
        self._connection: tuple[Client, asyncio.Event] | None = None
        self._fault: str | None = None
        self._first_try = threading.Event()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="workers", daemon=True)
        self._thread.start()
        self._first_try.wait(broker.CONNECT_SECONDS)

    def room(self, lane: str | None) -> int:
        if lane is None:
            return self._local.room(None)
        if self._connection is None:
            return 0
        if workers := self._lanes[lane].workers:
            return workers * self._settings.in_flight
        # Only a request tells for certain, and it costs nothing when nobody is there.
        return int(time.monotonic() - self._lanes[lane].absent_at > LOOK_SECONDS)

    def submit(self, job: Job, lane: str | None = None) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._parse(job, lane), self._loop)

    def conditions(self) -> dict[str, Condition]:
        return {code: Condition(lane.workers, self._fault) for code, lane in self._lanes.items()}

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._local.close()
        self._thread.join()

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
                    self._connection, self._fault = (client, lost), None
                    while not lost.is_set():
                        await self._count_workers(client)
                        self._first_try.set()
                        with suppress(TimeoutError):
                            await asyncio.wait_for(lost.wait(), LOOK_SECONDS)
            except Unreachable as error:
                self._fault = str(error)
            self._connection = None
            self._lanes = {code: _Lane() for code in self._lanes}
            self._first_try.set()
            await asyncio.sleep(broker.RETRY_SECONDS)

    async def _count_workers(self, client: Client) -> None:
        for code, lane in self._lanes.items():
            question = msgspec.json.encode({"filter_subject": subject_of(code)})
            try:
                answer = await client.request(_CONNECTIONS, question, LOOK_SECONDS)
                counted = msgspec.json.decode(answer.data, type=_Answer).data.num_connections
            except (errors.Error, OSError, msgspec.DecodeError):
                counted = 0
            if counted != lane.counted:
                lane.counted = counted
                self._wake()

    async def _parse(self, job: Job, lane: str | None) -> Outcome:
        remote = msgspec.structs.replace(job, remote=tuple(self._lanes))
        parts = await asyncio.wrap_future(self._local.split(remote))
        if isinstance(parts, Deferred):
            return parts
        results = []
        for part in parts:
            if isinstance(part, Result):
                outcome: Outcome = part
            elif lane is None:  # it waits its turn in that supplier's lane
                outcome = Deferred(part.supplier)
            else:
                outcome = await self._ask(part)
            if isinstance(outcome, Deferred):
                return outcome
            results.append(outcome)
        return Result.combined(results)

    async def _ask(self, part: Forward) -> Outcome:
        if self._connection is None:
            return Deferred(part.supplier)
        (client, lost), lane = self._connection, self._lanes[part.supplier]
        timeout = self._settings.timeout.total_seconds()
        # A worker takes one at a time, so a request may have to wait for all those before it.
        lane.asked += 1
        longest = timeout * lane.asked
        request = asyncio.create_task(
            client.request(subject_of(part.supplier), part.request, longest)
        )
        loss, sent = asyncio.create_task(lost.wait()), time.monotonic()
        try:
            while not (request.done() or loss.done()):
                if (left := max(sent, lane.answered_at) + timeout - time.monotonic()) <= 0:
                    raise TimeoutError
                await asyncio.wait(
                    [request, loss], timeout=left, return_when=asyncio.FIRST_COMPLETED
                )
            if not request.done() or request.cancelled():
                return Deferred(part.supplier)  # the broker's fault, so it costs no attempt
            reply = request.result()
        except errors.NoRespondersError:
            lane.counted, lane.absent_at = 0, time.monotonic()
            return Deferred(part.supplier)
        except errors.MaxPayloadError:
            return Result.failure(
                f"the document is {len(part.request):,} bytes, and the broker takes "
                f"{client.max_payload:,}; raise max_payload in nats-server's configuration",
                part.supplier,
            )
        except TimeoutError:
            return Deferred(
                part.supplier, f"no reply in {timeout:g} s: the worker timed out or died"
            )
        except (errors.Error, OSError):
            return Deferred(part.supplier)
        finally:
            lane.asked -= 1
            request.cancel()
            loss.cancel()
        lane.answered_at = time.monotonic()
        return read_reply(reply.data, part)
