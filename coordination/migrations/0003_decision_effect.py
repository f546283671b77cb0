from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def keep_notes_lasting(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Every reply, and every note on a pilot, used to reach later orders."""
    decisions = apps.get_model("coordination", "Decision").objects.using(schema_editor.connection.alias)
    lasting = models.Q(answer="reply") | models.Q(item__kind="pilot")
    decisions.filter(lasting).exclude(note="").exclude(answer="later").update(lasting=True)


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0002_attempt_left_out'),
    ]

    operations = [
        migrations.AddField(
            model_name='decision',
            name='effect',
            field=models.TextField(blank=True, help_text='What it did, as the person was told.'),
        ),
        migrations.AddField(
            model_name='decision',
            name='lasting',
            field=models.BooleanField(default=False, help_text='Its note is also for later orders: of its steps, or that ask the same.'),
        ),
        migrations.RunPython(keep_notes_lasting, migrations.RunPython.noop),
    ]
