"""Runs in the engines' environment: one Spark session on loopback, which answers requests on a socket."""

import sys
from multiprocessing.connection import Connection
from pathlib import Path

from pyspark.sql import SparkSession

descriptor, jars = int(sys.argv[1]), Path(sys.argv[2])
SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.memory": "800m",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraClassPath": ":".join(map(str, jars.glob("*.jar"))),
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
}
spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()


def sql(statement):
    return [row.asDict(recursive=True) for row in spark.sql(statement).collect()]


def stream(table, column, options):
    """Returns the column's value in every row that a streaming read has delivered, once it has caught up."""
    reader = spark.readStream.format("iceberg").options(**options)
    writer = reader.load(table).writeStream.format("memory").queryName("streamed")
    writer.trigger(availableNow=True).start().awaitTermination()
    return [row[0] for row in spark.table("streamed").select(column).collect()]


with Connection(descriptor) as connection:
    while request := connection.recv():
        name, *arguments = request
        try:
            connection.send((None, {"sql": sql, "stream": stream, "set": spark.conf.set}[name](*arguments)))
        except Exception as error:
            connection.send((str(error)[:3000], None))
spark.stop()
