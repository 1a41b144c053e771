"""The one login, which every handler asks for unless it has no data."""

import hmac
import unicodedata
from base64 import b64encode
from functools import cache
from typing import Any

from flower.views import BaseHandler
from flower.views.monitor import Healthcheck
from tornado.web import HTTPError

from .page import Page


class Login:
    """HTTP's basic authentication. Flower's own check crashes on a password that is not ASCII."""

    def __init__(self, user_and_password: str) -> None:
        forms = {unicodedata.normalize(form, user_and_password) for form in ("NFC", "NFD")}
        self._tokens = {b64encode(form.encode()) for form in (user_and_password, *forms)}
        # Browsers and curl send UTF-8, but requests and urllib3 send Latin-1.
        self._tokens |= {b64encode(form.encode("latin-1")) for form in forms if max(form) <= "\xff"}

    def accepts(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        matches = [hmac.compare_digest(one, token.strip().encode()) for one in self._tokens]
        return scheme.lower() == "basic" and any(matches)


class _BehindLogin(BaseHandler):  # type: ignore[misc]
    def get_current_user(self) -> bool:
        is_accepted: bool = self.application.login.accepts(self.request.headers.get("Authorization", ""))
        return is_accepted

    def send_error(self, status_code: int = 500, **details: Any) -> None:
        if self.current_user:
            super().send_error(status_code, **details)
            return
        self.set_status(401)
        self.set_header("WWW-Authenticate", 'Basic realm="flower", charset="UTF-8"')
        self.finish("Access denied")

    def prepare(self) -> Any:
        if not self.current_user:
            raise HTTPError(401)
        return super().prepare()


@cache
def behind_login(handler: type) -> type:
    """Flower's handlers each ask for the login themselves, and some, such as that of /metrics, do not."""
    if handler is Healthcheck or not issubclass(handler, BaseHandler):  # Static files are served by Tornado.
        return handler
    return type(handler.__name__, (_BehindLogin, handler), {})


class LogoutView(Page):
    """Flower's own page says that a session has ended, and there is none."""

    def get(self) -> None:
        self.render("logout.html")
