"""`dropflow user LOGIN`: create a login."""

import argparse
import secrets
import sys
from contextlib import redirect_stdout

from dropflow.cli import reaching
from dropflow.errors import DropflowError

_ROLES = ("Viewer", "User", "Op", "Admin")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "create a login, and print its password"
    parser = subparsers.add_parser(
        "user", help=summary, description=summary, epilog="It runs inside the stack: use `make user`."
    )
    parser.add_argument("login", metavar="LOGIN")
    parser.add_argument("--role", default="", help=f"one of {', '.join(_ROLES)}; the first by default")
    parser.add_argument("--feed", default="", help="instead of a role: it can only send files to this feed")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not reaching.is_in_a_stack():
        raise DropflowError(
            "This works on a running stack. In the project's folder, run: make user LOGIN=name"
        )
    if args.role and args.feed:
        raise DropflowError("A sender has no other role. Give ROLE or FEED, not both.")
    role = reaching.feed_named(args.feed).sender_role if args.feed else args.role.capitalize() or _ROLES[0]
    if not args.feed and role not in _ROLES:
        raise DropflowError(f"ROLE must be one of {', '.join(_ROLES)}.")
    password = secrets.token_hex(12)
    with redirect_stdout(sys.stderr):
        from dropflow.airflow.internals.outside_tasks import create_login

        if not create_login(args.login, password, role):
            raise DropflowError(f"The login {args.login} was not created. Its name may be taken.")
    print(f"Created {args.login}. Its password is shown only now:", file=sys.stderr)
    print(password)
    return 0
