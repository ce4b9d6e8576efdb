"""How often the replay agrees with the real kube-scheduler. Run as `python -m benchmarks.replay_agreement`."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable

from tests.scheduling.differential import compare

REQUIRED_AGREEMENT = 0.99


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.cases < 1:
        parser.error("--cases must be at least 1")

    outcomes = list(compare(arguments.cases, arguments.seed))
    refused = [each for each in outcomes if not each.placed_on]
    blocked = [each for each in outcomes if each.outlook == "blocked"]
    disagreed = [each for each in outcomes if not each.agrees]
    escaped = [each for each in blocked if each.placed_on or each.placed_once_idle]
    for each in disagreed + escaped:
        print(each)
    agreed = len(outcomes) - len(disagreed)
    print(f"agreed on {agreed} of {len(outcomes)}: {len(outcomes) - len(refused)} placed, {len(refused)} refused")
    print(f"called blocked: {len(blocked)}, of which {len(escaped)} were placed, at once or in the idle cluster")
    print(
        "refused pods whose message gives each reason:", _tally(reason for each in refused for reason in each.reported)
    )
    print("diagnoses:", _tally(each.cause for each in refused))
    return int(bool(escaped) or agreed < REQUIRED_AGREEMENT * len(outcomes))


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in Counter(names).most_common())


if __name__ == "__main__":
    sys.exit(main())
