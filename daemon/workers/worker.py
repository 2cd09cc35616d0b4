"""`spejl worker`: answer one supplier's requests, a document at a time, until SIGTERM."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import closing, suppress

import msgspec
from nats import errors
from nats.aio.msg import Msg

from daemon.config import BrokerSettings, ParserSettings
from daemon.logs import log
from daemon.parsing.base import Deferred, Job
from daemon.parsing.pool import LocalPool
from daemon.workers import broker
from daemon.workers.replies import Error


class Worker:
    def __init__(
        self, settings: BrokerSettings, parsers: ParserSettings, suppliers: Sequence[str]
    ) -> None:
        self._settings = settings
        self._suppliers = suppliers
        self._pool = LocalPool(parsers)
        self._stop = asyncio.Event()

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
            joined = [await client.subscribe(s, queue=s, cb=self._answer) for s in subjects]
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
            await client.flush()

    async def _answer(self, message: Msg) -> None:
        supplier = message.subject.removeprefix(broker.subject_of(""))
        outcome = await asyncio.wrap_future(
            self._pool.submit(Job("request.json", message.data, supplier))
        )
        reply = Error(outcome.problem, retry=True) if isinstance(outcome, Deferred) else outcome
        try:
            await message.respond(msgspec.json.encode(reply))
        except errors.MaxPayloadError:
            too_large = Error("its reply is over max_payload in nats-server's configuration")
            await message.respond(msgspec.json.encode(too_large))
