"""Runs psql on the warehouse. The login goes in the environment, out of the process list."""

import os
import sys
from urllib.parse import urlsplit

if __name__ == "__main__":
    login = urlsplit(os.environ["DROPFLOW_WAREHOUSE"])
    parts = {"HOST": login.hostname, "PORT": login.port, "USER": login.username, "PASSWORD": login.password}
    os.environ |= {f"PG{name}": str(value) for name, value in parts.items()}
    os.execvp("psql", ["psql", "--no-psqlrc", f"--dbname={login.path[1:]}", *sys.argv[1:]])
