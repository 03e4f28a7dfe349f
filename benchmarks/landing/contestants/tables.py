"""Orders as Arrow tables."""

from typing import Any

import pyarrow as pa

INSTANT = pa.timestamp("ms", "UTC")


def schema(amount: pa.DataType, placed_at: pa.DataType) -> pa.Schema:
    text = pa.string()
    return pa.schema(
        {
            "order_id": pa.int64(),
            "customer": text,
            "email": text,
            "status": text,
            "amount": amount,
            "currency": text,
            "quantity": pa.int32(),
            "weight": pa.float64(),
            "gift": pa.bool_(),
            "coupon": text,
            "placed_at": placed_at,
            "ship": pa.struct({"city": text, "zip": text}),
            "tags": pa.list_(text),
        }
    )


AS_AVRO = schema(pa.decimal128(12, 2), INSTANT)
AS_JSON = schema(pa.float64(), pa.string())


def to_table(rows: list[dict[str, Any]], format: str) -> pa.Table:
    if format == "avro":
        return flat(pa.Table.from_pylist(rows, AS_AVRO))
    return flat(pa.Table.from_pylist(rows, AS_JSON).cast(schema(pa.float64(), INSTANT)))


def flat(orders: pa.Table) -> pa.Table:
    orders = orders.flatten()
    return orders.rename_columns([name.replace(".", "__") for name in orders.column_names])
