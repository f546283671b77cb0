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


def _hung_up(socket: int) -> bool:
    """Returns whether the server has closed this idle connection: it sends nothing else to one."""
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
