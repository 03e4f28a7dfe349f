"""The Faust application that hosts a worker which runs until it is stopped."""

import faust
from faust.app import BootStrategy
from mode import Service


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class FaustHost(faust.App):
    BootStrategy = _WithoutKafka

    def __init__(self, worker: Service) -> None:
        super().__init__("driftgate", web_enabled=False)
        self.add_dependency(worker)

    async def on_first_start(self) -> None:
        """Skip creating the folders for Faust's tables, since the gate has no such tables."""
