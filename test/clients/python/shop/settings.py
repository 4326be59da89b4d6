"""Django's own applications are installed for their many migrations of plain tables."""

import os

import pymysql

pymysql.install_as_MySQLdb()

INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.mysql",
        "HOST": "127.0.0.1",
        "PORT": os.environ.get("CARACAL_PORT"),
        "NAME": "shop",
        "USER": "app",
        "PASSWORD": "app",
    }
}
