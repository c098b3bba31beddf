"""Run the judges on fresh seeds for a given time: `make soak SECONDS=600`."""

import argparse
import itertools
import os
import secrets
import sys
import time
import traceback
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

from judges import JUDGES

COLUMNS = ("models", "exact", "bounded", "failed")


def soak(names, seconds, first):
    """Always run the judge that has had the least time, until the time is up."""
    warnings.simplefilter("error")
    tallies = defaultdict(Counter)
    spent = dict.fromkeys(names, 0.0)
    seeds = {name: itertools.count(first) for name in names}
    while sum(spent.values()) < seconds:
        name = min(spent, key=spent.get)
        seed = next(seeds[name])
        started = time.monotonic()
        try:
            tallies[name] += JUDGES[name](seed)
        except Exception as error:
            tallies[name]["failed"] += 1
            print(
                f"{name}({seed}): {traceback.format_exception_only(error)[-1]}", end="", flush=True
            )
        spent[name] += time.monotonic() - started
    return tallies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judges", nargs="*", help=f"any of {', '.join(JUDGES)}")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first-seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.judges) - set(JUDGES):
        parser.error(f"there is no judge {min(unknown)}")
    names = options.judges or list(JUDGES)
    print(f"Seeds from {options.first_seed}, for {options.seconds:g} s.", flush=True)
    with ProcessPoolExecutor(options.workers) as pool:
        # Judges vary their work by a seed's remainders, so each worker takes seeds in a row.
        starts = [options.first_seed + 10**7 * worker for worker in range(options.workers)]
        runs = [pool.submit(soak, names, options.seconds, start) for start in starts]
        found = [run.result() for run in runs]
    rows = {name: sum((tallies[name] for tallies in found), Counter()) for name in names}
    rows["all"] = sum(rows.values(), Counter())
    print(f"{'judge':24}", *[f"{column:>9}" for column in COLUMNS])
    for name, tally in rows.items():
        print(f"{name:24}", *[f"{tally[column]:9,}" for column in COLUMNS])
    return 1 if rows["all"]["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
