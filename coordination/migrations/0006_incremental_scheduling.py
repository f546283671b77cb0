from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0005_blob_versions'),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='incremental',
            field=models.BooleanField(default=False, help_text='A hand-in or a yes need only look at the orders that wait for it.'),
        ),
        migrations.AddField(
            model_name='order',
            name='ahead',
            field=models.JSONField(blank=True, default=list, help_text='The writers just ahead of it.'),
        ),
        migrations.AddField(
            model_name='order',
            name='waits_for',
            field=models.BigIntegerField(blank=True, help_text='The newest order that holds it.', null=True),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(models.F('job'), models.F('state'), name='item_job_state'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('job'), models.F('status'), models.F('approved'), models.OrderBy(models.F('urgent'), descending=True), models.F('position'), models.F('id'), models.F('step'), name='order_status'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('job'), models.F('status'), condition=models.Q(('confirm', True)), name='order_confirm'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('waits_for__isnull', False)), fields=['waits_for'], name='order_waits_for'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(models.F('job'), condition=models.Q(('piloting', True), ('deferred', True), ('stopped_by__gt', 0), _connector='OR'), name='step_special'),
        ),
    ]
