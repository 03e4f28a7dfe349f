"""Samples the messages of a topic or a file, as the gate would get them."""

from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from gate.config.load import Config
from gate.kafka.arrow import to_table
from gate.kafka.cluster import Cluster
from gate.kafka.range_reader import find_topic, read_offset_ranges
from gate.model.messages import message_table, numbered
from gate.sources.files import open_file


def sample_file(path: Path, size: int) -> pa.Table:
    """Return the first records of a file."""
    file = open_file(path)
    values = list(islice(file.records(), size))
    count = len(values)
    writer = {"writer": [file.source.text] * count} if file.source else {}
    zeros = [0] * count
    rows = message_table(count, partition=zeros, offset=range(count), timestamp=zeros, value=values, **writer)
    return numbered(rows, 0)


def sample_topic(config: Config, name: str, size: int) -> pa.Table:
    """Return the newest messages of a topic, spread over its partitions."""
    cluster = Cluster(config)
    firsts, ends = cluster.bounds(find_topic(cluster, name))
    ranges, left = {}, size
    shortest_first = sorted(ends, key=lambda each: ends[each] - firsts[each])
    for done, partition in enumerate(shortest_first):
        share = max(left // (len(ends) - done), 2)  # The last offset may be a transaction's marker.
        ranges[partition] = range(max(firsts[partition], ends[partition] - share), ends[partition])
        left -= len(ranges[partition])
    messages = list(chain.from_iterable(read_offset_ranges(config, name, ranges)))
    messages.sort(key=lambda each: (each.timestamp()[1], each.partition(), each.offset()))
    return numbered(to_table(messages[-size:]), 0)
