from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0016_attempt_sandbox'),
    ]

    operations = [
        migrations.AlterField(
            model_name='decision',
            name='answer',
            field=models.CharField(help_text='Yes is recorded as the answer that it stood for.', max_length=120),
        ),
        migrations.AlterField(
            model_name='item',
            name='kind',
            field=models.CharField(choices=[('accept', 'Accept'), ('failure', 'Failure'), ('pilot', 'Pilot'), ('compare', 'Compare'), ('wave-check', 'Wave Check'), ('conflict', 'Conflict'), ('question', 'Question'), ('budget', 'Budget'), ('outage', 'Outage'), ('confirm', 'Confirm')], max_length=12),
        ),
        migrations.AlterField(
            model_name='item',
            name='recommendation',
            field=models.CharField(help_text='The answer that yes stands for.', max_length=120),
        ),
        migrations.AlterField(
            model_name='step',
            name='kind',
            field=models.CharField(choices=[('plan', 'Plan'), ('repair', 'Repair'), ('lane', 'Lane'), ('trial', 'Trial'), ('review', 'Review'), ('reading', 'Reading'), ('wave-check', 'Wave Check'), ('check-test', 'Check Test'), ('search', 'Search')], default='plan', max_length=20),
        ),
    ]
