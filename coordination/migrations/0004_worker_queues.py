from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0003_decision_effect'),
    ]

    operations = [
        migrations.AddField(
            model_name='worker',
            name='queues',
            field=models.JSONField(blank=True, help_text='The only queues it serves.', null=True),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('not_before__isnull', False)), fields=['not_before'], name='order_not_before'),
        ),
    ]
