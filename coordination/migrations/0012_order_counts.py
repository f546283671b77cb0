from django.db import migrations, models

COLUMNS = ("job", "step", "status", "approved", "superseded", "position", "started", "latest", "parent")


class Migration(migrations.Migration):
    dependencies = [("coordination", "0011_search_steps")]

    operations = [
        migrations.RemoveIndex(model_name="order", name="order_standing"),
        migrations.AddIndex(model_name="order", index=models.Index(*COLUMNS, name="order_counts")),
    ]
