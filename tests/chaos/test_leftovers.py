import os
import secrets
import subprocess

from workers.processes.leftovers import MARK, end_leftovers


def test_a_leftover_is_found_although_it_shows_no_environment_during_exec():
    again = 'exec sh -c "$0" "$0"'
    for _ in range(8):
        marker = secrets.token_hex(4)
        env = {"PATH": os.environ["PATH"], MARK: f"{marker}/runner"}
        with subprocess.Popen(["sh", "-c", again, again], env=env, start_new_session=True) as leftover:
            try:
                end_leftovers(marker)
                assert leftover.poll() is not None
            finally:
                leftover.kill()
