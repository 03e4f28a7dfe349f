"""`start` skips only what was there at the first run.

A topic that is made later is read from its beginning.
"""

import json
import re

import sqlalchemy as sa

from gate.kafka.cluster import Cluster
from gate.ledger.tables import first_runs
from gate.services import Services

_NOTE = sa.text("INSERT INTO gate_first_runs (name, topics) VALUES (:name, :topics) ON CONFLICT DO NOTHING")


def first_topics(services: Services, cluster: Cluster, name: str) -> list[str]:
    """The topics that the config's stream or pattern `name` had when this was first asked."""
    settings = services.config.streams[name]
    pattern = (
        settings.topic if settings.topic and settings.is_pattern else re.escape(settings.topic or name) + "$"
    )
    while True:
        with services.ledger.reading() as connection:
            if noted := connection.scalar(sa.select(first_runs.c.topics).where(first_runs.c.name == name)):
                return list(json.loads(noted))
        topics = [topic for topic in cluster.topic_names() if re.match(pattern, topic)]
        with services.ledger.writing() as connection:
            connection.execute(_NOTE, {"name": name, "topics": json.dumps(topics)})
