"""`spejl worker`: answer one supplier's requests, a document at a time, until SIGTERM."""

import asyncio
import re
import signal
from collections.abc import Sequence
from contextlib import closing, suppress

import msgspec
from nats import errors
from nats.aio.msg import Msg

from daemon.common.config import BrokerSettings, ParserSettings
from daemon.common.logs import log
from daemon.parse_pool.base import Deferred, ParseRequest
from daemon.parse_pool.nats import broker
from daemon.parse_pool.nats.remote import WorkerError
from daemon.parse_pool.pool import LocalPool
from parsers.result import Result

_COPY_NUMBER = re.compile(r"-\d+$")


class Worker:
    """Takes requests from the broker, parses them in a local pool, and replies."""

    def __init__(
        self, settings: BrokerSettings, parsers: ParserSettings, suppliers: Sequence[str]
    ) -> None:
        self._settings = settings
        self._suppliers = suppliers
        self._pool = LocalPool(parsers)
        self._stop = asyncio.Event()
        self._turn = asyncio.Lock()
        # The daemon sends a request again when its reply is slow. One parse answers every copy.
        self._copies: dict[str, list[Msg]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        told = None
        with closing(self._pool):
            while not self._stop.is_set():
                try:
                    await self._serve()
                    told = None
                except (broker.Unreachable, errors.Error) as error:
                    if str(error) != told:
                        log.error("%s; trying again", told := str(error))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), broker.RETRY_SECONDS)

    async def _serve(self) -> None:
        async with broker.connected(self._settings) as (client, lost):
            subjects = [broker.subject_of(code) for code in self._suppliers]
            joined = [await client.subscribe(s, queue=s, cb=self._take) for s in subjects]
            await client.flush()
            log.info(
                "parsing %s for %s", ", ".join(self._suppliers), broker.address_of(self._settings)
            )
            ends = [asyncio.create_task(event.wait()) for event in (self._stop, lost)]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            for end in ends:
                end.cancel()
            if lost.is_set():
                log.warning("lost the connection to the broker")
                return
            # Leave the queue group, but answer what has already been handed over.
            await asyncio.gather(*(each.drain() for each in joined))  # type: ignore[no-untyped-call]
            await asyncio.gather(*self._answering)
            await client.flush()

    async def _take(self, message: Msg) -> None:
        request_id = _COPY_NUMBER.sub("", message.reply)
        copies = self._copies.setdefault(request_id, [])
        copies.append(message)
        if len(copies) == 1:
            task = asyncio.create_task(self._answer(request_id, message))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, request_id: str, first: Msg) -> None:
        job = ParseRequest(
            "request.json", first.data, first.subject.removeprefix(broker.subject_of(""))
        )
        async with self._turn:
            outcome = await asyncio.wrap_future(self._pool.submit(job))
        reply: Result | WorkerError = WorkerError("the request is not a scraped document")
        if isinstance(outcome, Result):
            reply = msgspec.structs.replace(outcome, words=msgspec.UNSET)
        elif isinstance(outcome, Deferred) and outcome.problem:
            reply = WorkerError(outcome.problem, retry=True)
        for message in self._copies.pop(request_id):
            with suppress(errors.Error):  # the connection is lost, and the daemon will ask again
                await _respond(message, reply)


async def _respond(message: Msg, reply: Result | WorkerError) -> None:
    try:
        await message.respond(msgspec.json.encode(reply))
    except errors.MaxPayloadError:
        too_large = WorkerError("its reply is over max_payload in nats-server's configuration")
        await message.respond(msgspec.json.encode(too_large))
