"""Runs the command line as `python -m graphingest`."""

from graphingest.cli import main

main()
