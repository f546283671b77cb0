from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0004_worker_queues'),
    ]

    operations = [
        migrations.DeleteModel(
            name='Gate',
        ),
        migrations.AddField(
            model_name='blob',
            name='base',
            field=models.CharField(blank=True, help_text='What `data` is the difference from.', max_length=64, null=True),
        ),
        migrations.AddField(
            model_name='blob',
            name='version',
            field=models.IntegerField(blank=True, help_text='Counted from the last whole one.', null=True),
        ),
        migrations.AddIndex(
            model_name='blob',
            index=models.Index(condition=models.Q(('base__isnull', False)), fields=['base'], name='blob_base'),
        ),
    ]
