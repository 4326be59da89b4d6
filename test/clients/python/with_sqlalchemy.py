"""Works on a shop with SQLAlchemy and PyMySQL."""

import os
from contextlib import suppress

from sqlalchemy import (
    Engine,
    ForeignKey,
    MetaData,
    String,
    create_engine,
    delete,
    func,
    insert,
    inspect,
    select,
    text,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, joinedload, mapped_column, relationship


class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


class Customer(Base):
    __tablename__ = "customers"
    name: Mapped[str] = mapped_column(String(40), index=True)
    balance: Mapped[int] = mapped_column(default=100)
    orders: Mapped[list["Order"]] = relationship(cascade="all, delete-orphan")


class Product(Base):
    __tablename__ = "products"
    title: Mapped[str] = mapped_column(String(40))


class Order(Base):
    __tablename__ = "orders"
    customer_id: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    product_id: Mapped[int] = mapped_column(ForeignKey("products.id"))
    total: Mapped[int]


class Note(Base):
    __tablename__ = "notes"
    customer_id: Mapped[int]
    body: Mapped[bytes]


def migrate(engine: Engine) -> None:
    for _ in range(2):  # the second time, it must find all that it made
        Base.metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(text("ALTER TABLE customers ADD city VARCHAR(20)"))
    assert inspect(engine).get_schema_names() == ["information_schema", "shop"]
    found = MetaData()
    found.reflect(engine)
    assert sorted(found.tables) == ["customers", "notes", "orders", "products"]
    assert found.tables["customers"].columns.keys() == ["id", "name", "balance", "city"]
    assert {key.target_fullname for key in found.tables["orders"].foreign_keys} == {"customers.id", "products.id"}


def write(session: Session) -> None:
    session.execute(insert(Product), [{"id": 1, "title": "tea"}, {"id": 2, "title": "rice"}])
    customers = [Customer(name=f"customer {n}", orders=[Order(product_id=1 + n % 2, total=n)]) for n in range(1, 11)]
    session.add_all(customers)
    session.commit()
    assert [c.id for c in customers] == list(range(1, 11))
    session.execute(insert(Customer), [{"id": n, "name": f"customer {n}"} for n in range(11, 21)])
    session.execute(insert(Order), [{"customer_id": n, "product_id": 1 + n % 2, "total": n} for n in range(11, 21)])
    customers[5].name, customers[5].orders[0].total = "six", 60
    session.add(Note(customer_id=6, body=b"\x00\xff'"))
    session.delete(session.get_one(Customer, 20))
    session.execute(delete(Order).where(Order.total == 19))
    session.commit()
    with suppress(IntegrityError), session.begin_nested():
        session.execute(insert(Customer).values(id=7, name="again"))
        raise AssertionError("a duplicate key was accepted")


def transact(session: Session) -> None:
    payer, payee = session.scalars(select(Customer).where(Customer.id <= 2).order_by(Customer.id).with_for_update())
    payer.balance, payee.balance = payer.balance - 30, payee.balance + 30
    savepoint = session.begin_nested()
    session.execute(delete(Order))
    savepoint.rollback()
    session.commit()
    session.execute(update(Customer).values(balance=0))
    session.rollback()


def read(session: Session) -> None:
    assert list(session.scalars(select(Customer.balance).order_by(Customer.id).limit(3))) == [70, 130, 100]
    page = select(Customer).options(joinedload(Customer.orders)).order_by(Customer.id.desc()).limit(2)
    assert [(c.id, [o.total for o in c.orders]) for c in session.scalars(page).unique()] == [(19, []), (18, [18])]
    total = func.sum(Order.total)
    sales = select(Product.title, func.count(), total).join_from(Order, Product).group_by(Product.title).order_by(total)
    assert [tuple(row) for row in session.execute(sales)] == [("rice", 9, 81), ("tea", 9, 144)]
    noted = select(Customer.name, Note.body).join(Note, Note.customer_id == Customer.id)
    assert tuple(session.execute(noted).one()) == ("six", b"\x00\xff'")


def main() -> None:
    engine = create_engine(f"mysql+pymysql://app:app@127.0.0.1:{os.environ['CARACAL_PORT']}/shop", pool_pre_ping=True)
    migrate(engine)
    for work in write, transact, read:
        with Session(engine) as session:
            work(session)


if __name__ == "__main__":
    main()
