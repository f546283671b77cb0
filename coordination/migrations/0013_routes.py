import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models


def keep_reservations(apps: Apps, schema_editor: object) -> None:
    """Puts each step's dearest attempt down to its agent."""
    for step in apps.get_model("coordination", "Step").objects.exclude(dearest=None).exclude(agent=None):
        step.dearest_by_agent = {str(step.agent_id): float(step.dearest or 0)}
        step.save(update_fields=["dearest_by_agent"])


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0012_order_counts'),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name='order',
            name='order_next',
        ),
        migrations.AddField(
            model_name='order',
            name='agent',
            field=models.ForeignKey(blank=True, db_index=False, help_text="Who tries next, if not its step's.", null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coordination.agent'),
        ),
        migrations.AddField(
            model_name='order',
            name='assigned',
            field=models.ForeignKey(blank=True, db_index=False, help_text='It goes to this agent alone.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coordination.agent'),
        ),
        migrations.AddField(
            model_name='step',
            name='dearest_by_agent',
            field=models.JSONField(blank=True, default=dict, help_text="The same, by each agent's id."),
        ),
        migrations.AddField(
            model_name='step',
            name='fallbacks',
            field=models.JSONField(blank=True, default=list, help_text='Ids of the agents for later attempts.'),
        ),
        migrations.AddField(
            model_name='step',
            name='mixed',
            field=models.BooleanField(default=False, help_text='Its orders may go to other agents than its own.'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('step'), models.F('status'), models.F('agent'), models.OrderBy(models.F('urgent'), descending=True), models.F('position'), models.F('id'), name='order_next'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('assigned__isnull', False)), fields=['assigned'], name='order_assigned'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('agent__isnull', False)), fields=['agent'], name='order_agent'),
        ),
        migrations.RunPython(keep_reservations, migrations.RunPython.noop),
    ]
