"""Fills the new columns. PostgreSQL cannot change a table and its rows in one transaction."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def keep_notes_lasting(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Marks every reply and every note on a pilot as lasting, since in 0.1.0 they all reach later orders."""
    decisions = apps.get_model("coordination", "Decision").objects.using(schema_editor.connection.alias)
    lasting = models.Q(answer="reply") | models.Q(item__kind="pilot")
    decisions.filter(lasting).exclude(note="").exclude(answer="later").update(lasting=True)


def mark_sent_back(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Has the bound take sampled outputs that were sent back as bad: nothing says what went with them."""
    samples = apps.get_model("coordination", "Sample").objects.using(schema_editor.connection.alias)
    samples.filter(attempt__latest_of=None).update(singled_out=True)


def keep_reservations(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Puts each step's dearest attempt down to its agent."""
    steps = apps.get_model("coordination", "Step").objects.using(schema_editor.connection.alias)
    for step in steps.exclude(dearest=None).exclude(agent=None):
        step.dearest_by_agent = {str(step.agent_id): float(step.dearest or 0)}
        step.save(update_fields=["dearest_by_agent"])


class Migration(migrations.Migration):
    dependencies = [("coordination", "0002_version_0_2")]

    operations = [
        migrations.RunPython(keep_notes_lasting, migrations.RunPython.noop),
        migrations.RunPython(mark_sent_back, migrations.RunPython.noop),
        migrations.RunPython(keep_reservations, migrations.RunPython.noop),
    ]
