"""The least that landing can cost: it reads the messages, looks at none, and appends ready-made Arrow."""

import pyarrow as pa
from confluent_kafka import Message

from benchmarks.landing.contestants.appending import land
from benchmarks.landing.contestants.job import Job


def main(job: Job) -> None:
    orders, taken = pa.ipc.open_file(pa.memory_map(job.ready_made)).read_all(), 0

    def take(page: list[Message]) -> pa.Table:
        nonlocal taken
        taken += len(page)
        return orders.slice(taken - len(page), len(page))

    land(job, take)


if __name__ == "__main__":
    main(Job.given())
