"""The built-in consumers and engines, by name."""

from __future__ import annotations

import types
from collections.abc import Mapping

from stablehlo_ext.consumers.consumer import Consumer
from stablehlo_ext.consumers.coreml.consumer import COREML
from stablehlo_ext.consumers.engine import Engine
from stablehlo_ext.consumers.interpreter.run import INTERPRETER
from stablehlo_ext.consumers.iree.run import IREE
from stablehlo_ext.consumers.litert.run import LITERT
from stablehlo_ext.consumers.xla.run import XLA
from stablehlo_ext.core import arguments


class _StableHlo(Consumer):
    _runs_decompositions = True  # A reader of plain StableHLO need not know any composite.


CONSUMERS: Mapping[str, Consumer] = types.MappingProxyType(
    {
        consumer.name: consumer
        for consumer in (_StableHlo("stablehlo"), INTERPRETER, IREE, LITERT, COREML)
    }
)
ENGINES: Mapping[str, Engine] = {engine.name: engine for engine in (INTERPRETER, XLA, IREE, LITERT)}


def as_consumer(consumer: Consumer | str) -> Consumer:
    """Reads a `consumer=` argument."""
    if isinstance(consumer, Consumer):
        return consumer
    if not isinstance(consumer, str):
        raise arguments.wrong_type("consumer", "a Consumer or the name of one", consumer)
    if consumer not in CONSUMERS:
        names = ", ".join(map(repr, CONSUMERS))
        raise ValueError(f"consumer must be a Consumer or one of {names}, got {consumer!r}")
    return CONSUMERS[consumer]
