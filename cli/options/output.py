"""The option that every command with an output file takes."""

import argparse


def add_force_option(group: "argparse._ActionsContainer") -> None:
    group.add_argument("--force", action="store_true", help="replace a file that Neuroloom did not write")
