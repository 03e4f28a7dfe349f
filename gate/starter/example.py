"""A project with one stream, to be edited into the user's own."""

CONTRACT_FILE = "schemas/orders.avsc"

CONFIG = f"""\
# Relative paths start at this file's folder. ${{NAME}} reads the environment.
kafka:
  bootstrap.servers: localhost:9092
landing: duckdb:///warehouse.duckdb     # or postgresql://...

streams:
  orders:                               # the topic, and the table landing.orders
    contract: {CONTRACT_FILE}       # what consumers rely on
    consumers:
      finance:
        policy: strict                  # or reconciliation, landing, frozen
        reads: [order_id, amount]
"""

CONTRACT = """\
{
  "type": "record",
  "name": "Order",
  "fields": [
    {"name": "order_id", "type": "string", "meaning": "Identifies the order"},
    {
      "name": "amount",
      "type": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
      "unit": "USD",
      "meaning": "What the customer paid, with tax"
    },
    {
      "name": "placed_at",
      "type": {"type": "long", "logicalType": "timestamp-millis"},
      "meaning": "When the customer placed the order"
    }
  ]
}
"""
