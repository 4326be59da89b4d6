"""The shop, as of its last migration."""

from django.db import models


class Customer(models.Model):
    name = models.CharField(max_length=60, db_index=True)
    balance = models.IntegerField(default=100)

    class Meta:
        db_table = "customers"


class Product(models.Model):
    title = models.CharField(max_length=40, unique=True)

    class Meta:
        db_table = "products"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE, related_name="orders")
    product = models.ForeignKey(Product, models.PROTECT)
    total = models.DecimalField(max_digits=10, decimal_places=2)

    class Meta:
        db_table = "orders"


class Note(models.Model):
    # A server cannot check a key whose rows are on other shards.
    customer = models.ForeignKey(Customer, models.CASCADE, db_constraint=False)
    body = models.JSONField()

    class Meta:
        db_table = "notes"
