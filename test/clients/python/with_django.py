"""Works on a shop with Django."""

import os

import django


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    django.setup()
    from shop import work  # models can only be imported after the setup

    work.migrate()
    work.write()
    work.transact()
    work.read()


if __name__ == "__main__":
    main()
