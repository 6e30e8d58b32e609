"""A cluster in a temporary directory, reached only through a socket in that directory.

The server refuses to run as root, so for root it runs as nobody.
"""
import atexit
import itertools
import os
import pwd
import shutil
import signal
import subprocess

import psycopg

from .database import Database, wait_until
from .installation import EXTENSION, temporary_directory

PORT = 5432  # only names the socket file: no cluster listens on the network
SUPERUSER = "postgres"
SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "fsync": "off",
    "shared_buffers": "64MB",
    "max_prepared_transactions": 10,
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] %d ",
}
STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

# The user's libpq defaults must not lead any client to another server.
for _name in [name for name in os.environ if name.startswith("PG") and not name.startswith("PG_")]:
    del os.environ[_name]


def _server_user():
    """Arguments for subprocess that run a program as the owner of the data directory."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Cluster:
    """Initialized on construction.  As a context manager it is started, and in the end removed."""

    def __init__(self, installation, preload=False, settings=None, initdb=True):
        """With initdb=False the caller fills self.data (from a base backup, say) and calls configure()."""
        self.installation = installation
        self.directory = temporary_directory()
        self.data = self.directory / "data"
        self.log_file = self.directory / "server.log"
        self.host = str(self.directory)
        self.port = PORT
        self.postmaster = None
        self.settings = {**SETTINGS, "unix_socket_directories": self.host,
                         "shared_preload_libraries": EXTENSION if preload else "", **(settings or {})}
        self._names = itertools.count(1)
        self.directory.chmod(0o700)
        if owner := _server_user():
            os.chown(self.directory, owner["user"], owner["group"])
        atexit.register(self.destroy)
        if initdb:
            self.run("initdb", "-D", self.data, "-U", SUPERUSER, "--auth=trust", "--no-sync", "--encoding=UTF8",
                     "--locale=C.UTF-8", as_server=True)
            self.configure()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.destroy()

    def configure(self, settings=None):
        """Changes settings, for the next start or reload."""
        self.settings.update(settings or {})
        quoted = {name: str(value).replace("'", "''") for name, value in self.settings.items()}
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in quoted.items())

    def server_environment(self):
        return self.installation.server_environment()

    def start(self):
        with open(self.log_file, "a") as log:
            # A session of its own keeps Ctrl-C in psql from reaching the server.
            self.postmaster = subprocess.Popen(
                [self.installation.program("postgres"), "-D", self.data], cwd=self.directory,
                env=self.server_environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True, **_server_user())
        self.starter = os.getpid()
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        """Returns once the server takes connections, as it does again after recovering from a crash."""
        def ready():
            # A forked process cannot wait for the server, and would take it for gone.
            if os.getpid() == self.starter and self.postmaster.poll() is not None:
                raise RuntimeError(f"the server exited:\n{self.log()[-4000:]}")
            try:
                self.connect().close()
            except psycopg.OperationalError:
                return False
            return True

        wait_until(ready, "the server to take connections", timeout=120)

    def stop(self, mode="fast"):
        if self.postmaster and self.postmaster.poll() is None:
            self.postmaster.send_signal(STOP_SIGNALS[mode])
            self.postmaster.wait(timeout=120)

    def restart(self, mode="fast"):
        self.stop(mode)
        return self.start()

    def destroy(self):
        self.stop("immediate")
        shutil.rmtree(self.directory, ignore_errors=True)

    def log(self):
        return self.log_file.read_text(errors="replace")

    def environment(self, database="postgres"):
        """The environment in which client programs reach this cluster."""
        return {**os.environ, "PGHOST": self.host, "PGPORT": str(self.port), "PGUSER": SUPERUSER,
                "PGDATABASE": database, "PATH": f"{self.installation.bindir}{os.pathsep}{os.environ['PATH']}"}

    def run(self, program, *arguments, database="postgres", input=None, check=True, as_server=False):
        """Runs one of PostgreSQL's programs against this cluster, capturing its output as text."""
        result = subprocess.run(
            [self.installation.program(program), *map(str, arguments)], env=self.environment(database),
            input=input or "", capture_output=True, text=True,
            **({"cwd": self.directory, **_server_user()} if as_server else {}))
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def connect(self, database="postgres", user=SUPERUSER):
        return Database(self, database, user)

    def create_database(self, name=None, extension=True):
        """A connection to a new database."""
        name = name or f"test_{next(self._names)}"
        with self.connect() as admin:
            admin.execute(f'CREATE DATABASE "{name}"')
        database = self.connect(name)
        if extension:
            database.execute(f"CREATE EXTENSION {EXTENSION}")
        return database

    def drop_database(self, name):
        with self.connect() as admin:
            admin.execute(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')
