# Kafka Connect standalone with Debezium's PostgreSQL connector, from Maven Central.
FROM maven:3-eclipse-temurin-21 AS jars
COPY pom.xml .
RUN mvn --batch-mode --quiet -DoutputDirectory=/opt/debezium \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies

FROM eclipse-temurin:21-jre
RUN useradd --uid 10001 --home-dir /var/lib/debezium --create-home debezium
COPY --from=jars /opt/debezium /opt/debezium
USER 10001
ENTRYPOINT ["java", "-cp", "/opt/debezium/*", "org.apache.kafka.connect.cli.ConnectStandalone"]
