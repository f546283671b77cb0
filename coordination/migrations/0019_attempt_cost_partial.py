from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0018_agent_pace'),
    ]

    operations = [
        migrations.AddField(
            model_name='attempt',
            name='cost_partial',
            field=models.BooleanField(default=False, help_text='It cost more, by an unknown sum.'),
        ),
    ]
