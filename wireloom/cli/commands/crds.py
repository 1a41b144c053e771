"""`wireloom crds`."""

from ... import output
from ...model.errors import UsageError
from ..flags import Apps


def crds(apps: Apps) -> None:
    """Print the CRDs of the Resources that the APPs declare.

    It needs no cluster. Resources of Kubernetes' own groups, and those with crd=False, are left out.
    """
    from ...manifests.crds import crds_of

    if not apps:
        raise UsageError("give an APP, as in `wireloom crds operator.py`")
    if not (found := crds_of(apps)):
        output.note("No Resource of these APPs needs a CRD. A plain Kind has no model to make one from.")
    output.print_manifests(found)
