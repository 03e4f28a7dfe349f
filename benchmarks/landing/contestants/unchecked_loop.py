"""A loop over plain JSON that validates nothing."""

import msgspec

from benchmarks.landing.contestants.appending import land
from benchmarks.landing.contestants.job import Job
from benchmarks.landing.contestants.tables import to_table


def main(job: Job) -> None:
    land(job, lambda page: to_table([msgspec.json.decode(each.value()) for each in page], job.format))


if __name__ == "__main__":
    main(Job.given())
