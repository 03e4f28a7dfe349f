"""Measures the value watch on real data: faults caught, false alarms, and what it costs."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the `driftgate` command does.
