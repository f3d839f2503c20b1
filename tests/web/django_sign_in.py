"""Signs a user in to a minimal Django site that has the example's receiver: NAME ADDRESS."""

import importlib
import sys

import django
from django.conf import settings
from django.contrib import auth
from django.core.management import call_command
from django.test import RequestFactory

settings.configure(
    SECRET_KEY="test",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()
call_command("migrate", verbosity=0)
importlib.import_module("django_signals")

name, address = sys.argv[1:]
request = RequestFactory().post("/login", REMOTE_ADDR=address)
sessions = importlib.import_module("django.contrib.sessions.backends.signed_cookies")
request.session = sessions.SessionStore()
auth.login(request, auth.get_user_model().objects.create(username=name))
