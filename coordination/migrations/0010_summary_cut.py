from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("coordination", "0009_check_tests")]

    operations = [
        migrations.AddIndex(
            model_name="summary",
            index=models.Index(models.F("step"), condition=models.Q(("cut", True)), name="summary_cut"),
        ),
    ]
