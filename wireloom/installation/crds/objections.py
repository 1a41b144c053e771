"""Why a CRD that exists must not be replaced by ours. Nothing here connects."""

from collections.abc import Iterator

from ...manifests.crds import schema_in
from ...manifests.pruning import losses
from ...model.objects import Object, is_terminating

MANAGER = "wireloom-crds"


def impossible(present: Object, wanted: Object) -> str:
    """What no flag allows, with its remedy. Empty if there is nothing."""
    stored = present.get("status", {}).get("storedVersions") or ()
    if is_terminating(present):
        return "it is being deleted: run this again once it has gone"
    if present["spec"].get("conversion", {}).get("strategy") == "Webhook":
        return "it has a conversion webhook, so its versions differ: give its Resource crd=False"
    if (scope := present["spec"]["scope"]) != wanted["spec"]["scope"]:
        return f"its scope is {scope}, which cannot change: correct the Resource's scope="
    if dropped := ", ".join(one for one in stored if schema_in(wanted, one) is None):
        return (
            f"objects may be stored as {dropped}, which the Resource lacks: "
            "use the operator's newest release, or add that to previous_versions="
        )
    return ""


def other_owners(present: Object) -> list[str]:
    """Whoever else has set its versions. They are one atomic field, which has the schemas too."""
    managers = {
        entry.get("manager", "")
        for entry in present["metadata"].get("managedFields") or ()
        if "f:versions" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    # A manager that repeats what we wrote shares the field. Unlike other tools, kubectl will not set it back.
    if MANAGER in managers and managers <= {MANAGER, "kubectl"}:
        return []
    if release := (present["metadata"].get("annotations") or {}).get("meta.helm.sh/release-name"):
        return [f"the Helm release {release}"]
    return sorted(managers - {MANAGER, ""}) or ["an unknown tool"]


def removals(present: Object, wanted: Object) -> list[str]:
    """The versions and fields that users may have used, and that would go or change their type."""
    return list(dict.fromkeys(_removals(present, wanted)))


def _removals(present: Object, wanted: Object) -> Iterator[str]:
    stored = present.get("status", {}).get("storedVersions") or ()
    for version in present["spec"]["versions"]:
        name = version["name"]
        if version["served"] or name in stored:
            if (schema := schema_in(wanted, name)) is None:
                yield f"version {name}"
            else:
                lost = losses(schema_in(present, name) or {}, schema)
                yield from (str(one) for one in lost if not one.refused)  # A stored value outlasts its enum.
