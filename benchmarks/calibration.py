"""How often each test is wrong, on data where the truth is known.

Usage: python benchmarks/calibration.py [STUDY ...] [--sets N] [--only LABEL]
"""

import argparse
from importlib import import_module

from printing import print_environment

# Each study, and its number of data sets per row.
STUDIES = {
    "corrected": 1000,
    "by_row": 200,
    "default": 300,
    "ablation": 200,
    "predictions": 200,
    "holdout": 2000,
    "evidence": 1000,
    "gate": 2000,
    "losing": 2000,
    "subgroups": 1000,
    "split_subgroups": 200,
    "race": 30,
    "winner": 100,
    "datasets": 2000,
    "terms": 300,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "studies", nargs="*", help=f"of {', '.join(STUDIES)}; default all"
    )
    parser.add_argument("--sets", type=int, help="data sets per scenario")
    parser.add_argument("--only", default="", help="a part of the scenarios' labels")
    args = parser.parse_args()
    print_environment()
    for study in args.studies or STUDIES:
        import_module(f"{study}_study").report(args.only, args.sets or STUDIES[study])


if __name__ == "__main__":
    main()
