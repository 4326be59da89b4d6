"""Changes a sharded table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.AddField("Customer", "balance", models.IntegerField(default=100)),
        migrations.AlterField("Customer", "name", models.CharField(max_length=60, db_index=True)),
    ]
