"""`plan_commit` is a pure function of its arguments."""

import copy
import hashlib
import json

import pytest

from gate.changelog.events import Event, EventKind
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase, plan_commit
from gate.config.load import parse_config
from gate.config.streams import find_stream
from gate.decide.state import StreamState
from gate.ledger.records import LedgerSnapshot, Progress
from gate.model.table import CreateTable, Head, TableName
from gate.sinks.base import TableState
from tests.support.decisions import reader, rules, started

BASE = CommitBase(
    LedgerSnapshot(Head(4, "old"), Progress(consumed=10, landed=9, events=2, log_hash="abc")),
    TableState(Head(4, "old"), None),
    StreamState(rules()),
)


@pytest.fixture
def pending():
    pending = PendingCommit(
        "s", started([reader("id")], id="int"), BASE.snapshot.progress, {}, reserve_hold=None
    )
    pending.add_progress(consumed=5, landed=3)
    pending.events.append(Event(event=EventKind.CREATED, summary="Made."))
    return pending


def plan(pending, folder, **settings):
    stream = find_stream(parse_config({"streams": {"s": settings}}, folder), "s")
    return plan_commit(stream, BASE, pending, commit_id="new", run="worker", now=60.5)


def test_the_entry_and_the_transaction_share_a_head_that_seals_the_log(pending, tmp_path):
    entry, commit = plan(pending, tmp_path)
    [logged] = entry.events
    log_hash = hashlib.sha256(f"abc{logged.body}".encode()).hexdigest()
    assert (logged.number, json.loads(logged.body)["run"]) == (3, "worker")
    assert (entry.parent, entry.head, commit.head) == (Head(4, "old"), *[Head(5, f"new-{log_hash}")] * 2)
    assert (entry.traffic.at, entry.traffic.landed, entry.traffic.dead_lettered) == (60, 3, 2)


def test_the_first_commit_creates_the_table_its_views_and_an_epoch(pending, tmp_path):
    entry, commit = plan(pending, tmp_path)
    assert [type(each) for each in commit.alterations] == [CreateTable]
    assert (
        [view.name for view in commit.views] == [*entry.state.views] == [TableName("published", "finance__s")]
    )
    assert [(each.commit, each.serial, each.paths) for each in entry.state.epochs] == [(4, 10, ("id",))]


def test_planning_changes_nothing_and_gives_the_same_plan_again(pending, tmp_path):
    before = copy.deepcopy(pending)
    assert plan(pending, tmp_path) == plan(pending, tmp_path)
    assert pending == before


def test_a_loaders_table_gets_no_transaction(pending, tmp_path):
    entry, commit = plan(pending, tmp_path, managed=False)
    assert (commit, entry.progress.table) == (None, None)
