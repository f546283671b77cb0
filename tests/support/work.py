import subprocess

import pytest


def git(folder, *arguments):
    identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def committed(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")


def linked(folder, links):
    for path, target in links.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).symlink_to(target)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def work(line):
    """Runs every ready order for real, in one slot of this process: workbench, sandbox, agent and checks."""
    from coordination.actions.hand_in import hand_in
    from workers.attempts.run import Run
    from workers.manual.corrections import kept_alive
    from workers.workdir import WorkDir

    workdir = WorkDir()

    def work():
        with workdir.slot() as slot, kept_alive(slot):
            while claim := line.claim():
                hand_in(claim.attempt.pk, Run(claim, slot).perform())
        return {attempt.order.key: attempt for attempt in line.job.attempts.order_by("pk")}

    yield work
    workdir.close()
