"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL, where it is installed."""

import os
import shutil
import subprocess
import time

PORT = 6432  # only names its Unix socket
CONFIG = """
[databases]
* = host={folder} user=postgres

[pgbouncer]
unix_socket_dir = {folder}
listen_port = {port}
auth_type = any
pool_mode = transaction
default_pool_size = 3
; Each transaction gets another connection, so that whatever relies on a session fails at once.
server_round_robin = 1
"""


def program():
    return shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


class PgBouncer:
    def __init__(self, postgres):
        self._postgres = postgres
        self._socket = postgres.folder / f".s.PGSQL.{PORT}"

    def __enter__(self):
        folder = self._postgres.folder
        (config := folder / "pgbouncer.ini").write_text(CONFIG.format(folder=folder, port=PORT))
        self._process = subprocess.Popen([program(), "--quiet", config], user=self._postgres.user)
        while not self._socket.exists():
            assert self._process.poll() is None
            time.sleep(0.02)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._socket.unlink()

    def new_database(self):
        return f"{self._postgres.new_database()}&port={PORT}"
