"""`wireloom flower`: Celery's monitor, on the installation's Redis."""

import secrets

from ... import logs, output
from ...installation.private_redis import open_store
from ...settings import BrokerSettings, FlowerSettings, LogSettings, StoreSettings

_USER = "wireloom"


def flower(
    *, options: FlowerSettings, where: StoreSettings, celery: BrokerSettings, log: LogSettings
) -> None:
    """Serve Flower, which shows the fleet's clusters, queues and workers, and explains any key.

    It is read-only and always asks for a login. It knows only the tasks that run while it does.
    """
    logs.configure(log.log_level, log.log_format, role="flower")
    store = open_store(where, broker=celery.broker)
    store.connection.check()

    from ...observability.flower.server import FlowerServer

    password = secrets.token_urlsafe(18)
    server = FlowerServer(store, options, login=options.basic_auth or f"{_USER}:{password}")
    login = "" if options.basic_auth else f" (user {_USER}, password {password})"
    output.say(f"Flower is at {server.listen()}{login}")
    server.serve()
