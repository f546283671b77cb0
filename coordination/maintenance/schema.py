"""Finds out which version of the tables a database has, and migrates it."""

from django.apps.registry import Apps
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from coordination.errors import Refused


class Schema:
    def __init__(self, database: BaseDatabaseWrapper) -> None:
        self.executor = MigrationExecutor(database)
        self.loader = self.executor.loader
        self.latest = self.loader.graph.leaf_nodes()
        self.applied = [name for name in self.loader.applied_migrations if name in self.loader.graph.nodes]

    @property
    def outdated(self) -> bool:
        return bool(self.executor.migration_plan(self.latest))

    def refuse_newer(self, what: str) -> None:
        """Raises Refused if the database has a migration that this version does not know."""
        unknown = self.loader.applied_migrations.keys() - self.loader.disk_migrations.keys()
        if ours := sorted(f"{app}.{name}" for app, name in unknown if app in self.loader.migrated_apps):
            raise Refused(
                f"{what} comes from a newer version of Wavecard (it has the migration {ours[-1]}). "
                "Nothing was changed. Upgrade Wavecard to use it."
            )

    def models(self) -> Apps:
        """Returns the models as this database has them, which may be older than the code's."""
        return self.loader.project_state(self.applied).apps

    def build(self, migrations: list[tuple[str, str]]) -> None:
        """Applies these migrations and what they depend on.

        It makes its own plan, because Django takes a target that is already applied to mean going back to it.
        """
        graph = self.loader.graph
        names = dict.fromkeys(name for target in migrations for name in graph.forwards_plan(target))
        plan = [(graph.nodes[name], False) for name in names if name not in self.applied]
        self.executor.migrate(migrations, plan)
