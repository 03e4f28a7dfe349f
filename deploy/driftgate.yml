# yaml-language-server: $schema=../schemas/driftgate.schema.json
# The config of docker-compose.yml. PostgreSQL's password comes from PGPASSWORD, so it needs no escaping.
kafka:
  bootstrap.servers: kafka:19092
registry:
  store: postgresql://driftgate@postgres:5432/driftgate
ledger: postgresql://driftgate@postgres:5432/driftgate
landing: postgresql://driftgate@postgres:5432/driftgate
raw: /var/lib/driftgate/raw

server:
  tokens:
    - {name: admin, token: "${DRIFTGATE_ADMIN_TOKEN}", roles: [write, approve]}
    - {name: producers, token: "${DRIFTGATE_PRODUCER_TOKEN}", roles: [write]}

streams:
  orders:
    contract: orders.avsc
    consumers:
      finance: {policy: strict, reads: [order_id, amount]}
  # A stream for each table that the service `debezium` captures.
  shop:
    topic: ^shop\.public\..*
    envelope: debezium
