from gate.worker.backlog import Backlog


def test_the_lag_is_the_age_of_the_oldest_end_that_has_not_been_reached():
    backlog = Backlog()
    for now in range(0, 10_000, 10):
        backlog.observe({0: now + 10}, now)
    assert [backlog.seconds({0: offset}, 10_000) for offset in (0, 9_990, 10_000)] == [10_000, 10, 0]


def test_a_partition_stalls_only_if_it_is_behind_still_and_not_busy():
    backlog = Backlog()
    backlog.observe({0: 9, 1: 9, 2: 9, 3: 9}, 0)
    backlog.watch({0: 1, 1: 1, 2: 1, 3: 9}, (), 0, 40)
    backlog.watch({0: 1, 1: 2, 2: 1, 3: 9}, {2}, 41, 40)
    assert backlog.stalled == {0}
    backlog.watch({0: 1}, {0}, 42, 40)
    assert backlog.stalled == {0}
    backlog.watch({0: 2}, (), 43, 40)
    assert backlog.stalled == set()
