"""`python -m benchmarks.reproduce [NAME ...]`: print each experiment as a Markdown table."""

from __future__ import annotations

import argparse

from rbnc.rbnc_plugin.base.units import rounded

from . import board, simulated, thinning

EXPERIMENTS = {"simulated": simulated, "thinning": thinning, "board": board}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXPERIMENTS)}")
    parser.add_argument("--trials", type=int, default=100, help="fewer give a quick look")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"no such experiment: {', '.join(sorted(unknown))}")
    for name in arguments.names or EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        print(f"\n{experiment.__doc__}\n")
        for number, row in enumerate(experiment.rows(arguments.trials)):
            if not number:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            cells = (cell if isinstance(cell, str) else rounded(cell) for cell in row.values())
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
