"""Builds a Prometheus metric from its values by label."""

from collections.abc import Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def family(name: str, text: str, values: Mapping[Any, float], labels: str = "stream") -> Metric:
    """Return a gauge, or a counter if the name ends in `_total`. A key is one label's value, or a tuple."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(name, text, labels=labels.split())
    for key, value in values.items():
        metric.add_metric([key] if isinstance(key, str) else list(map(str, key)), value)
    return metric
