"""`wireloom uninstall`."""

import threading

from ... import output
from ...model.errors import WireloomError
from ...settings import FleetSettings, HomeSettings, Settings, UninstallSettings
from ..flags import Apps


def uninstall(apps: Apps, *, options: UninstallSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """Take a stopped installation's webhooks, finalizers and Leases off every cluster.

    No clean-up runs, and your objects stay. It needs no Redis, and is safe to repeat. The Leases name the
    controllers' finalizers, so APPs are needed only if those are gone.
    """
    from ...installation.uninstall import Uninstaller

    settings = Settings.model_construct(installation=options.installation, **dict(home), **dict(fleet))
    told, lock = [], threading.Lock()

    def tell(line: str) -> None:
        with lock:  # Each cluster has a thread.
            told.append(line)
            output.say(line)

    uninstaller = Uninstaller(settings, apps, dry_run=options.dry_run, tell=tell)
    if failures := uninstaller.run():
        advice = "finalizers may be left: run this again once these answer, or delete their Secrets first"
        raise WireloomError("\n  ".join([advice, *failures]))
    if uninstaller.visited:
        output.note(
            f"Looked for finalizers in {', '.join(sorted(uninstaller.visited))}. For any other member, "
            "run this again with the APPs, and the roles' --secret-namespace and --clusterprofile-* flags."
        )
    if not told:
        output.say(f"Installation {options.installation} has left nothing to remove.")
