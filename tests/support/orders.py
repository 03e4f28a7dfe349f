"""Made-up orders, whose columns explain each other as real ones do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

START = 1_780_000_000


def orders(number, count=2000, **changes):
    """The batch with this number. Each change is a column's new values, or a function of all columns."""
    random, ids = np.random.default_rng(number), np.arange(count) + number * count
    quantity, price = random.integers(1, 6, count), random.lognormal(3, 0.7, count).round(2)
    tax, seconds = (quantity * price * random.choice([0.07, 0.19], count, p=[0.2, 0.8])).round(2), START + ids
    columns = {
        "id": ids,
        "quantity": quantity,
        "price": price,
        "tax": tax,
        "total": (quantity * price + tax).round(2),
        "weight": random.lognormal(1, 0.5, count).round(2),
        "temperature": random.normal(68, 4, count).round(1),
        "refund": (random.lognormal(2, 0.5, count) * (random.random(count) < 0.1)).round(2),
        "lat": random.normal(48, 1, count).round(4),
        "lon": random.normal(9, 2, count).round(4),
        "fee": random.lognormal(0, 0.4, count).round(2),
        "state": random.choice(["new", "paid", "sent", "void"], count, p=[0.4, 0.3, 0.2, 0.1]),
        "day": (seconds - random.integers(0, 90 * 86_400, count)).astype("M8[s]").astype("M8[D]").astype(str),
        "customer": np.char.mod("c-%06x", random.integers(0, 2**24, count)),
        "label": np.char.mod("%.2f", price),
        "created": seconds - random.integers(0, 60, count),
        "shipped": seconds + random.integers(600, 7200, count),
        "_partition": random.integers(0, 4, count, dtype=np.int32),
        "_offset": ids,
        "_timestamp": seconds,
        "_schema_id": np.ones(count, np.int32),
    }
    columns |= {name: each(columns) if callable(each) else each for name, each in changes.items()}
    times = {
        name: pc.multiply(columns[name], 10**6).cast(pa.timestamp("us", "UTC"))
        for name in ("created", "shipped", "_timestamp")
    }
    return pa.table(columns | times)
