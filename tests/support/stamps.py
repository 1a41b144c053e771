"""What tests/apps/stamping.py has done, and the Leases of the installations that run it."""

from support.api import CONFIG_MAP, ROOT
from support.installation import eventually

from wireloom.fleet.lease_notes import LEASE

STAMPING = ROOT / "tests/apps/stamping.py"


def stamps(installation):
    file = installation.folder / "stamps"
    return (file.read_text() if file.exists() else "").split("\n")[:-1]


def wait_stamped(api, stamp, *names):
    """Each Widget's child has the stamp, and says that the index of that revision found the Widget."""

    def stamped():
        return all((api.get(CONFIG_MAP, name) or {}).get("data") == {"stamp": f"{stamp} 1"} for name in names)

    eventually(stamped, f"{', '.join(names)} to be stamped {stamp}", timeout=60)


def leases(installation):
    return {lease["metadata"]["name"]: lease for lease in installation["mgmt"].list(LEASE)}


def holders(installation):
    return {lease["spec"]["holderIdentity"] for lease in leases(installation).values()}
