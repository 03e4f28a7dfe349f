# Driftgate on one machine: see docs/deploy.md.
name: driftgate

x-driftgate: &driftgate
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    DRIFTGATE_ADMIN_TOKEN: ${DRIFTGATE_ADMIN_TOKEN:?see docs/deploy.md}
    DRIFTGATE_PRODUCER_TOKEN: ${DRIFTGATE_PRODUCER_TOKEN:?see docs/deploy.md}
  working_dir: /etc/driftgate
  volumes:
    - ./deploy:/etc/driftgate:ro
    - raw:/var/lib/driftgate
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}

x-probing: &probing
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      # Once one setting is given, the image drops its default file, so all of these are needed.
      CLUSTER_ID: ZHJpZnRnYXRlLWthZmthMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,OUTSIDE://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *probing
      # Kafka's own tools would start a JVM for each probe.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]

  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    restart: unless-stopped
    environment:
      POSTGRES_USER: driftgate
      POSTGRES_DB: driftgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *probing
      # By TCP, since the server that first sets the database up answers on the Unix socket.
      test: [CMD, pg_isready, --dbname, "postgresql://driftgate@127.0.0.1:5432/driftgate"]

  server:
    <<: *driftgate
    command: [serve, --host, 0.0.0.0, --port, "8081", --log-format, json]
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      <<: *probing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8081/readyz')"]

  worker:
    <<: *driftgate
    command: [run, --metrics-host, 0.0.0.0, --metrics-port, "9464", --log-format, json]
    deploy: {replicas: 2}
    healthcheck:
      <<: *probing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]

  # Starts only with `--profile change-capture`.
  debezium:
    profiles: [change-capture]
    build: deploy/debezium
    command: [connect.properties, shop.properties]
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    working_dir: /etc/debezium
    volumes:
      - ./deploy/debezium:/etc/debezium:ro
      - debezium:/var/lib/debezium
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

volumes:
  debezium:
  kafka:
  postgres:
  raw:
