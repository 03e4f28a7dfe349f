"""Does an Iceberg commit slow down as the table takes more batches?

python -m benchmarks.iceberg_commits [--batches 2000] [--rows 1000] [--maintain-every 60]

It exits 1 if the mean read and commit at the end takes over twice as long as after 20 batches.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing

from benchmarks.sink_commits import TABLE, append, batch, create
from gate.sinks.iceberg.sink import IcebergSink

EARLY = 20
# Several rounds of the maintenance that commits do, so that the mean includes its cost.
WINDOW = 60


class Stream:
    def __init__(self, sink: IcebergSink, rows: int, maintain_every: int) -> None:
        self.commits: list[float] = []
        self.maintenance: list[float] = []
        self._sink, self._rows, self._maintain_every = sink, rows, maintain_every
        create(sink)

    def land(self) -> None:
        rows = batch(len(self.commits) * self._rows, self._rows)
        started = time.perf_counter()
        append(self._sink, rows)
        committed = time.perf_counter()
        self.commits.append(committed - started)
        if self._maintain_every and len(self.commits) % self._maintain_every == 0:
            self._sink.maintain(TABLE)
            self.maintenance.append(time.perf_counter() - committed)

    def check(self) -> None:
        with self._sink.query(f"SELECT count(DISTINCT _offset), count(*) FROM {TABLE}") as result:
            offsets, rows = (column[0].as_py() for column in result.read_all().columns)
        if not offsets == rows == len(self.commits) * self._rows:
            raise AssertionError(f"the table has {rows} rows and {offsets} offsets")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--batches", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--maintain-every", type=int, default=60, help="in batches; 0 is never")
    options = parser.parse_args()

    with ExitStack() as stack:
        streams = []
        for batches in (EARLY, options.batches):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            sink = IcebergSink({"uri": f"sqlite:///{folder}/catalog.db", "warehouse": folder})
            streams.append(Stream(stack.enter_context(closing(sink)), options.rows, options.maintain_every))
            for _ in range(batches):
                streams[-1].land()
        # The two tables take turns, so that whatever else the machine does slows both alike.
        for stream in streams * WINDOW:
            stream.land()
        for stream in streams:
            stream.check()

    means = [statistics.mean(stream.commits[-WINDOW:]) for stream in streams]
    for stream, mean in zip(streams, means, strict=True):
        median, longest = statistics.median(stream.commits[-WINDOW:]), max(stream.maintenance, default=0)
        print(
            f"after {len(stream.commits) - WINDOW:>5} batches: mean {mean * 1000:.1f} ms,"
            f" median {median * 1000:.1f} ms; the longest `maintain` took {longest:.2f} s"
        )
    print(f"ratio of the means: {means[1] / means[0]:.2f}")
    return int(means[1] > 2 * means[0])


if __name__ == "__main__":
    sys.exit(main())
