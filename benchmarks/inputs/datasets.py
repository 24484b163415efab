"""Fills a workspace with datasets. It is a program, so that its time and memory can be measured."""

import argparse

import graphingest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database")
    parser.add_argument("count", type=int)
    parser.add_argument("--workspace", required=True)
    options = parser.parse_args()
    with graphingest.open(options.workspace) as workspace:
        for number in range(options.count):
            workspace.ingest(options.database, dataset=f"d{number}")


if __name__ == "__main__":
    main()
