from coordination.rules.files import File, digest
from workers.workbench.repositories import Repositories

TREE = {"a.txt": File(digest(b"text"))}


def test_a_jobs_git_objects_go_once_it_is_idle_and_come_back_when_asked_for(tmp_path):
    repositories = Repositories(tmp_path)
    idle, running = (
        repositories.of(job).start("tree", TREE, lambda _: b"text") for job in ("idle", "running")
    )

    repositories.drop_idle(set())
    assert idle.objects.exists()  # it was used just now
    repositories.drop_idle({"running"}, seconds=0)
    assert (idle.objects.exists(), running.objects.exists()) == (False, True)

    again = repositories.of("idle").start("tree", TREE, lambda _: b"text")
    assert (again.commit, again.objects.exists()) == (idle.commit, True)
