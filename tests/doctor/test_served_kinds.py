"""The served kinds against the models."""

import copy
import re

from support.api import SECRET
from support.fleet import Fleet
from support.installation import eventually
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import reply

from wireloom.loading.operators import load_apps
from wireloom.manifests.crds import crds_of
from wireloom.model.kinds import CRD

APP = """
from typing import Literal
from wireloom import HOME, App, Kind, Model, Resource

class Part(Model):
    size: int = 0
    depth: int = 0
    colour: Literal["red", "blue"] = "red"

class Base(Resource):
    spec: Part
    status: Part = Part()

class Nowhere(Base, api_version="{group}/v1"):
    pass

app = App()
for name in ("Sound", "Missing", "Old", "Pruned", "Statusless", "Unspaced", "Mouse", "Retyped", "Stale"):
    model = type(Base)(name, (Base,), {{"__module__": __name__}}, api_version="{group}/v1")
    app.controller(model, name=name.lower(), clusters="site=edge")(lambda ctx, key: None)

@app.controller(Kind("{group}/v1", "Central"), clusters=HOME, reads=[Kind("{group}/v1", "Sound")])
def central(ctx, key):
    pass

@app.controller(singleton="fleet", reads=[Nowhere, Kind("{group}/v1", "Optional")])
def survey(ctx, key):
    pass
"""


def test_each_mismatch_is_named_also_to_an_account_that_may_not_read_crds(installation, doctor, proxy):
    group, edge = f"{installation.name}.example.com", installation["edge1"]
    (app := installation.folder / "mismatched.py").write_text(APP.format(group=group))
    crds = {one["spec"]["names"]["kind"]: one for one in crds_of(load_apps([str(app)], {}))}
    version = {kind: one["spec"]["versions"][0] for kind, one in crds.items()}
    spec = {kind: one["schema"]["openAPIV3Schema"]["properties"]["spec"] for kind, one in version.items()}
    del (
        crds["Missing"],
        crds["Nowhere"],
        version["Statusless"]["subresources"],
        spec["Pruned"]["properties"]["depth"],
    )
    version["Old"]["name"] = "v1alpha1"
    spec["Retyped"]["properties"]["size"] = {"type": "string"}
    spec["Stale"]["properties"]["colour"]["enum"] = ["red"]
    crds["Unspaced"]["spec"]["scope"] = "Cluster"
    crds["Mouse"]["spec"]["names"]["plural"], crds["Mouse"]["metadata"]["name"] = "mice", f"mice.{group}"
    central = copy.deepcopy(crds["Sound"])
    central["spec"]["names"], central["metadata"]["name"] = (
        {"kind": "Central", "plural": "centrals"},
        f"centrals.{group}",
    )
    for api, some in (edge, crds.values()), (installation["mgmt"], [central]):
        for one in some:
            api.create(CRD, one["metadata"]["name"], spec=one["spec"])
        api.install(*some)
    fleet = Fleet(installation)
    fleet.add("edge1", proxy.kubeconfig_for("admin"), labels={"site": "edge"})
    installation.register("edge2")

    report = doctor(app)
    expected = [
        "fault: Controllers need kinds that are not served. Missing, for missing "
        "Old, for old: only v1alpha1 is served Run `wireloom crds APP... --apply --cluster edge1` with",
        "fault: The server would drop fields of the model of Pruned. spec.depth Run",
        "fault: Statusless has no status subresource",
        "fault: Unspaced has the scope Cluster",
        "fault: Mouse has the plural mice here, and the derived roles name mouses.",
        "warning: The CRD of Retyped is narrower than its model. spec.size (integer to string)",
        'fault: The server would refuse values of the model of Stale. spec.colour (refuses "blue")',
    ]
    found = report.texts("edge1 crds")
    brief = [text.replace(f" ({group}/v1)", "") for text in found]
    assert [text[: len(start)] for text, start in zip(brief, expected, strict=True)] == expected
    assert report["edge2 crds"].startswith("ok: ")  # No controller runs there.
    nowhere, elsewhere = report.texts("mgmt crds")
    assert re.match(r"fault: .* Nowhere \S+ for survey Run `wireloom crds", nowhere)
    assert re.match(r"warning: .* Sound \S+ for central Optional \S+ for survey Run", elsewhere)

    limited = {"stringData": {"value": proxy.kubeconfig_for("limited")}}
    fleet.home.patch(SECRET, "edge1-kubeconfig", limited)
    eventually(lambda: doctor(app, "-c", "edge1").texts("edge1 crds") == found, "OpenAPI to say the same")
    assert proxy.requests(f"GET /openapi/v3/apis/{group}/v1")

    proxy.spoil("/openapi/", reply(b"", 404), ALWAYS)
    blind = doctor(app, "-c", "edge1").texts("edge1 crds")
    assert f"unchecked: The fields of Pruned ({group}/v1) cannot be compared" in "\n".join(blind)
