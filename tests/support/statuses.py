"""A stream's status without its lag, for tests that have no Kafka to ask."""

from dataclasses import asdict

from gate.actions.status import healths, stream_status


def status_of(project, stream="s"):
    with project.services() as services:
        target = services.stream(stream)
        snapshot = services.committer(target).settle().snapshot
        return asdict(stream_status(target, snapshot, None, healths(services, [target])[stream]))
