"""Faust's consumer, made to pass on what it fetches in bundles.

Faust spends as long on each message as checking and storing it takes. A bundle costs it no more than one message.
"""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from faust.transport.drivers import aiokafka
from faust.types import TP

from fleetwhy_runtime.shell.broker import record_of

_FEW, _PAUSE = 100, 0.05
"""After fewer messages than this, it lets more gather for that many seconds."""


class BundlingConsumer(aiokafka.Consumer):
    """A bundle is the last message of a partition's fetch, with the `Record`s of all of them as its value.

    Bundles have to be acknowledged in order, since each speaks for all offsets before it.
    """

    logger = logging.getLogger("faust.bundles")  # as quiet as the rest of Faust
    _has_caught_up = False

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        if self._has_caught_up:
            await asyncio.sleep(_PAUSE)
        fetched = await super()._getmany(active_partitions, timeout)
        self._has_caught_up = 0 < sum(map(len, fetched.values())) < _FEW
        return {part: [replace(own[-1], value=list(map(record_of, own)))] for part, own in fetched.items() if own}

    def _new_offset(self, tp: TP) -> int | None:
        self._acked_index[tp].clear()
        acknowledged, self._acked[tp] = self._acked[tp], []
        return max(acknowledged) + 1 if acknowledged else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The offsets between two bundles need no account."""

    def on_buffer_full(self, tp: TP) -> None:
        """The full queue holds the fetching back. Faust would also pause the partition, for up to a second."""
