"""Reports each Django sign-in. Import this module in your AppConfig.ready().

Needs LOGINBOOK_URL, LOGINBOOK_RECORD_TOKEN and LOGINBOOK_SPOOL.
"""

import json
import logging
import os
import uuid
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.request import Request, urlopen

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest

URL = os.environ["LOGINBOOK_URL"] + "/v1/logins"
HEADERS = {"Authorization": "Bearer " + os.environ["LOGINBOOK_RECORD_TOKEN"]}
SPOOL = os.environ["LOGINBOOK_SPOOL"]


@receiver(user_logged_in)
def record_login(request: HttpRequest, user: AbstractBaseUser, **_: object) -> None:
    login = json.dumps({
        "name": user.get_username(),
        "at": datetime.now(UTC).isoformat(),
        "event_id": str(uuid.uuid4()),
        "ip": request.META.get("REMOTE_ADDR"),
        "agent": request.headers.get("User-Agent"),
    }).encode()  # fmt: skip
    try:
        urlopen(Request(URL, login, HEADERS), timeout=0.5).close()
    except (OSError, HTTPException):
        spool(login)


def spool(login: bytes) -> None:
    try:
        with open(SPOOL, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(login + b"\n")
    except OSError:
        logging.getLogger(__name__).exception("a login was neither reported nor spooled")
