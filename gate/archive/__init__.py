"""The raw archive: every consumed message, as it arrived, in immutable Parquet files."""

from gate.archive.encoding import Draft
from gate.archive.parquet import Archive

__all__ = ["Archive", "Draft"]
