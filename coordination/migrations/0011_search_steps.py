from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0010_summary_cut'),
    ]

    operations = [
        migrations.AlterField(
            model_name='step',
            name='kind',
            field=models.CharField(choices=[('plan', 'Plan'), ('repair', 'Repair'), ('lane', 'Lane'), ('review', 'Review'), ('reading', 'Reading'), ('wave-check', 'Wave Check'), ('check-test', 'Check Test'), ('search', 'Search')], default='plan', max_length=20),
        ),
    ]
