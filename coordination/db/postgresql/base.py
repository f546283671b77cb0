import select
from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Passes over connections that were cut while they lay in the pool.

        The pool's own check costs a round trip each time, and sleeps 1, 2, 4 and 8 s between dead
        connections, so a restart of one second would take the leases with it.
        """
        pool: Any = self.pool
        for _ in range(pool.max_size if pool else 0):
            connection = super().get_new_connection(conn_params)
            if not _hung_up(connection.fileno()):
                return connection
            connection.close()
            pool.putconn(connection)
        return super().get_new_connection(conn_params)

    def chunked_cursor(self) -> Any:
        """Gives `iterator()` a server-side cursor, unless the next fetch could reach another session."""
        return super().chunked_cursor() if self.in_atomic_block or self._owns_session() else self.cursor()

    def _owns_session(self) -> bool:
        """Returns whether this is a direct connection. A pooler such as PgBouncer makes up a process id."""
        with self.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            return bool(cursor.fetchone()[0] == self.connection.info.backend_pid)


def _hung_up(socket: int) -> bool:
    """Returns whether the server has closed this idle connection: it sends nothing else to one."""
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
