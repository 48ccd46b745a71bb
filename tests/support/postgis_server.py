"""A PostGIS server in a temporary folder, which listens on a socket there and on no port."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import rigs

_NEEDS = "needs PostgreSQL with PostGIS: Debian's postgresql-postgis, or conda-forge's postgis"


def _programs():
    """The folder of a server that has PostGIS. Debian keeps its servers off the PATH."""
    on_path = [Path(folder) / "initdb" for folder in os.get_exec_path()]
    for initdb in (*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *on_path):
        if initdb.exists():
            prefix = initdb.resolve().parents[1]
            shares = (prefix / "share", prefix / "share/postgresql")
            for share in (*shares, Path("/usr/share/postgresql", prefix.name)):
                if (share / "extension/postgis.control").exists():
                    return prefix / "bin"
    return rigs.missing(_NEEDS)


@contextmanager
def postgis_server():
    """Yields the connection string, and a function that runs SQL and returns its rows as text."""
    programs = _programs()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    # Not pytest's folder, which only its owner may enter and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="rbnc-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            done = subprocess.run(
                [programs / program, *arguments],
                user=user,
                cwd=folder,
                env={"PATH": os.defpath},  # none of QGIS's libraries, and no PGHOST
                capture_output=True,
                encoding="utf-8",
            )
            assert done.returncode == 0, done.stderr
            return done.stdout.splitlines()

        address = f"dbname='postgres' host={folder} port=5432 user='surveyor'"

        def sql(statements):
            return call("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", address, "-c", statements)

        call("initdb", "-D", "data", "-U", "surveyor", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-c listen_addresses= -c fsync=off -k {folder} -p 5432"
        try:
            call("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
            sql("CREATE EXTENSION postgis")
            yield address, sql
        finally:
            if Path(folder, "data/postmaster.pid").exists():
                call("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")
