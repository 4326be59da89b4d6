"""Creates the tables."""

from django.db import migrations, models


def key() -> tuple[str, "models.BigAutoField[int, int]"]:
    return "id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Customer", [key(), ("name", models.CharField(max_length=40))], {"db_table": "customers"}
        ),
        migrations.CreateModel(
            "Product", [key(), ("title", models.CharField(max_length=40, unique=True))], {"db_table": "products"}
        ),
        migrations.CreateModel(
            "Order",
            [
                key(),
                ("customer", models.ForeignKey("shop.Customer", models.CASCADE, related_name="orders")),
                ("product", models.ForeignKey("shop.Product", models.PROTECT)),
                ("total", models.DecimalField(max_digits=10, decimal_places=2)),
            ],
            {"db_table": "orders"},
        ),
        migrations.CreateModel(
            "Note",
            [
                key(),
                ("customer", models.ForeignKey("shop.Customer", models.CASCADE, db_constraint=False)),
                ("body", models.JSONField()),
            ],
            {"db_table": "notes"},
        ),
    ]
