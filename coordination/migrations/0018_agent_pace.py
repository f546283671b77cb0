from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0017_alternatives'),
    ]

    operations = [
        migrations.AddField(
            model_name='agent',
            name='narrowed_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='next_request',
            field=models.DateTimeField(blank=True, help_text="Its next request's turn.", null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='next_start',
            field=models.DateTimeField(blank=True, help_text="Its next attempt's turn.", null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='request_tokens',
            field=models.PositiveBigIntegerField(default=0, help_text='Of a first request, lately.'),
        ),
        migrations.AddField(
            model_name='agent',
            name='width',
            field=models.FloatField(blank=True, help_text='Its slots, while a 429 has it narrowed.', null=True),
        ),
    ]
