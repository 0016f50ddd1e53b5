"""A real PostgreSQL server on loopback, in a temporary folder. Outside CI, its tests skip where it is not installed."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

PASSWORD = "made-up-password-4471"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class PostgresServer:
    """Its commits outlive a crash of the server. Only with `synced` do they outlive one of the machine."""

    def __init__(self, *, synced=False, max_connections=200):
        self.folder = Path(tempfile.mkdtemp(prefix="remit-postgres-"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._settings = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= "
            f"-c fsync={'on' if synced else 'off'} -c max_connections={max_connections}"
        )
        self._numbers = count()
        self._user = {}
        if os.geteuid() == 0:  # The server refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        self._run("initdb", "--no-sync", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
        self.start()
        self.sql(f"CREATE ROLE remit LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *error):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", str(self.folder / "log"), "--options", self._settings)

    def stop(self, mode="immediate"):
        """`immediate` is a crash, which the next start recovers from. `fast` is an orderly stop."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def new_database(self, options=""):
        """The address of an empty database, for a role that owns it and has no other power."""
        name = f"remit{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER remit {options}")
        return f"postgresql://remit:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, statement, url=""):
        """Run as the superuser, in the database of `url` if one is given."""
        name = url.rpartition("/")[2] or "postgres"
        with psycopg.connect(f"postgresql://postgres@127.0.0.1:{self.port}/{name}", autocommit=True) as link:
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def _run(self, program, *arguments):
        command = [str(programs() / program), *arguments, "--pgdata", str(self.folder / "data")]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr
