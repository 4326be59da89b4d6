"""What an application does with the models."""

from contextlib import suppress
from decimal import Decimal

from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import Avg, Count, Exists, F, OuterRef, Sum

from shop.models import Customer, Note, Order, Product


class UndoError(Exception):
    """Rolls an atomic block back."""


def migrate() -> None:
    call_command("migrate", verbosity=0)
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    assert Permission.objects.filter(content_type__app_label="shop").count() == 16
    tables = [name for name in connection.introspection.table_names() if not name.startswith(("auth_", "django_"))]
    assert tables == ["customers", "notes", "orders", "products"], tables
    with connection.cursor() as cursor:
        relations = connection.introspection.get_relations(cursor, "orders")
        assert relations == {"customer_id": ("id", "customers"), "product_id": ("id", "products")}, relations
        constraints = connection.introspection.get_constraints(cursor, "customers")
        assert sorted(c["columns"] for c in constraints.values()) == [["id"], ["name"]], constraints
        columns = connection.introspection.get_table_description(cursor, "customers")
        assert [c.name for c in columns] == ["id", "name", "balance"], columns


def write() -> None:
    products = [Product.objects.create(title=title) for title in ("tea", "rice")]
    Customer.objects.bulk_create([Customer(name=f"customer {n}") for n in range(1, 21)], batch_size=8)
    customers = list(Customer.objects.order_by("id"))
    assert [(c.pk, c.name) for c in customers] == [(n, f"customer {n}") for n in range(1, 21)]
    Order.objects.bulk_create(Order(customer=c, product=products[c.pk % 2], total=c.pk) for c in customers)

    order = Order.objects.get(customer_id=6)
    order.total = Decimal("60.50")
    order.save()
    customers[6].name, customers[7].name = "seven", "eight"
    assert Customer.objects.bulk_update(customers[6:8], ["name"]) == 2
    assert Customer.objects.get_or_create(name="seven") == (customers[6], False)
    newcomer, created = Customer.objects.update_or_create(name="new", defaults={"balance": 5})
    assert (newcomer.pk, created) == (21, True)
    Note.objects.create(customer=newcomer, body={"tier": 2})
    assert Customer.objects.filter(id__in=[19, 20]).delete() == (4, {"shop.Order": 2, "shop.Customer": 2})
    with suppress(IntegrityError):
        Customer.objects.create(id=7, name="again")
        raise AssertionError("a duplicate key was accepted")


def transact() -> None:
    with transaction.atomic():
        payer, payee = Customer.objects.select_for_update().filter(id__lte=2).order_by("id")
        Customer.objects.filter(id=payer.pk).update(balance=F("balance") - 30)
        Customer.objects.filter(id=payee.pk).update(balance=F("balance") + 30)
        with suppress(UndoError), transaction.atomic():
            assert Order.objects.all().delete()[0] == 18
            raise UndoError
    with suppress(UndoError), transaction.atomic():
        assert Customer.objects.update(balance=0) == 19
        raise UndoError


def read() -> None:
    assert list(Customer.objects.order_by("id").values_list("balance", flat=True)[:3]) == [70, 130, 100]
    assert list(Customer.objects.order_by("id").values_list("id", flat=True)[17:]) == [18, 21]
    top = Order.objects.select_related("customer", "product").order_by("-total")[:2]
    assert [(o.customer.pk, o.product.title) for o in top] == [(6, "tea"), (18, "tea")]
    sales = Order.objects.values("product__title").annotate(n=Count("id"), sum=Sum("total")).order_by("sum")
    assert list(sales.values_list("product__title", "n", "sum")) == [("rice", 9, 81), ("tea", 9, Decimal("144.50"))]
    assert Order.objects.aggregate(mean=Avg("total")) == {"mean": Decimal("12.527778")}
    assert Customer.objects.get(note__body__tier=2).name == "new"
    assert Customer.objects.get(~Exists(Order.objects.filter(customer=OuterRef("pk")))).name == "new"
    assert Customer.objects.annotate(spent=Sum("orders__total")).filter(spent__gt=16).count() == 3
