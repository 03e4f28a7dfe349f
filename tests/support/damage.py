"""Harm to the ledger, as a careless hand would do it."""

import sqlalchemy as sa

from gate.ledger import tables


def damage_first_event(project):
    with project.services() as services, services.ledger.writing() as connection:
        connection.execute(sa.update(tables.events).where(tables.events.c.number == 1).values(body="{"))
