from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0014_cards_due'),
    ]

    operations = [
        migrations.AddField(
            model_name='agent',
            name='earlier',
            field=models.JSONField(blank=True, default=list, help_text="Settings that cost otherwise, each after its last attempt's id."),
        ),
    ]
