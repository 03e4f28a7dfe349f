# yaml-language-server: $schema=driftgate.schema.json
kafka:
  bootstrap.servers: localhost:9092
landing: duckdb:///warehouse.duckdb

policies:
  # Dashboards cope with a new status, but with nothing else that `strict` refuses.
  dashboards: {extends: strict, enum_values_added: non_breaking}

streams:
  orders:
    contract: contracts/orders.avsc
    consumers:
      finance: {policy: strict, reads: [order_id, amount, placed_at], owner: finance-data}
      sales: {policy: dashboards, reads: [status, quantity, ship.country], owner: sales-analytics}

  shipments:
    contract: contracts/shipments.json
    consumers:
      logistics: {policy: reconciliation, null_as: {carrier: unknown}, owner: logistics}

  trades:
    contract: contracts/trades.yml
    on_hold: pause
    consumers:
      risk: {policy: strict, owner: risk}
      research: {policy: landing, reads: [symbol, price], blocking: false}
