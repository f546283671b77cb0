import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def mark_sent_back(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Nothing says with which others these were sent back, so the bound has to take them as bad."""
    samples = apps.get_model('coordination', 'Sample').objects.using(schema_editor.connection.alias)
    samples.filter(attempt__latest_of=None).update(singled_out=True)


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0006_incremental_scheduling'),
    ]

    operations = [
        migrations.AddField(
            model_name='sample',
            name='singled_out',
            field=models.BooleanField(default=False, help_text='It was sent back alone, or mostly with other outputs of a sample.'),
        ),
        migrations.AlterField(
            model_name='sample',
            name='batch',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='samples', to='coordination.batch'),
        ),
        migrations.AlterField(
            model_name='sample',
            name='rank',
            field=models.CharField(blank=True, help_text='The SHA-256 of SEED:ORDER_ID.', max_length=64),
        ),
        migrations.RunPython(mark_sent_back, migrations.RunPython.noop),
    ]
