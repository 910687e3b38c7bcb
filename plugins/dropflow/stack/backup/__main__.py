"""The parts of scripts/backup and scripts/restore that run in the image. An archive is read from stdin."""

import argparse
import os
import sys
from pathlib import Path

import psycopg

from dropflow.errors import DropflowError
from dropflow.feeds import data_dir
from dropflow.stack.backup import restoring
from dropflow.stack.backup.taking import back_up_this_stack


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("take", "verify", "restore-databases", "restore-files"))
    project = Path(os.environ.get("DROPFLOW_PROJECT", "."))
    match parser.parse_args().step:
        case "take":
            print(back_up_this_stack())
        case "verify":
            print(restoring.verify(sys.stdin.buffer, int(os.environ["POSTGRES_VERSION"])))
        case "restore-files":
            for folder in restoring.restore_files(sys.stdin.buffer, project, data_dir()):
                print(f"    What was replaced is kept in {folder}/")
        case "restore-databases":
            admin_dsn = os.environ["DROPFLOW_POSTGRES_ADMIN"]
            restoring.restore_databases(sys.stdin.buffer, project / ".local", admin_dsn)


if __name__ == "__main__":
    try:
        main()
    except (DropflowError, OSError, psycopg.Error) as problem:
        sys.exit(f"Error: {problem}")
