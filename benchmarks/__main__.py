"""python -m benchmarks [GROUP or CASE]... [--seeds 11,12,13] [--set key=value]

Prints each seed's figures, then their medians and ranges. With no names, it runs everything, which takes hours.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"  # as in the product, and before the libraries read them

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks import commands, games, hardware, learning, peers, scale, suite
from benchmarks.trial import Trial

GROUPS = {each.__name__.split(".")[1]: each.CASES for each in (learning, games, hardware, commands, scale, peers)}
GROUPS |= {"suite": suite.CASES, "set-aside": suite.SET_ASIDE}
CASES = {name: case for group in GROUPS.values() for name, case in group.items()}


def main() -> None:
    listing = "\n".join(f"{group}: {' '.join(cases)}" for group, cases in GROUPS.items())
    parser = argparse.ArgumentParser(usage=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(GROUPS))
    parser.add_argument("--seeds", default="11,12,13")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are otherwise deleted")
    arguments = parser.parse_args()
    for unknown in set(arguments.names) - {*CASES, *GROUPS}:
        parser.error(f"there is no group or case {unknown}; choose from\n{listing}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in (case for given in arguments.names for case in GROUPS.get(given, [given])):
            results = []
            for seed in map(int, arguments.seeds.split(",")):
                (folder := Path(arguments.keep or scratch).absolute() / f"{name}-{seed}").mkdir(parents=True)
                results.append(CASES[name](Trial(seed, folder, arguments.overrides)))
                print(f"{name}, seed {seed}:", *(f"{k} {value:.4g}" for k, value in results[-1].items()), flush=True)
            for key in results[0] if len(results) > 1 else []:
                values = [result[key] for result in results]
                print(f"  {key}: {statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})", flush=True)


if __name__ == "__main__":
    main()
