"""Only labs of a Problem's current template are handed out, and the other spares are replaced."""

import base64

import pytest
from support.api import CONFIG_MAP, crd
from wireloom.operators.apis.netcon.kinds import Template
from wireloom.operators.problems.gateway.allocator import Allocator, PoolEmpty
from wireloom.operators.problems.revisions import Revision

from wireloom import Context, Kind

from .contest import NAMESPACE, TOPOLOGY, name, names
from .service import TOKEN

RUNNING_LAB = Kind("labs.wireloom.io/v1alpha1", "Lab")
FILES = {"configFiles": [{"configMapRef": {"name": "configs", "key": "r1"}}]}
MENDED = {"topologyFile": {"configMapRef": {"name": "ospf", "key": "mended.yml"}}}

pytestmark = pytest.mark.system


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.fixture
def files(contest):
    return add_files(contest)


def add_files(contest):
    return (
        contest.create(CONFIG_MAP, "ospf", data={"lab.yml": "broken", "mended.yml": "mended"}),
        contest.create(CONFIG_MAP, "configs", binaryData={"r1": encoded(b"\xff")}),
    )


def edit(contest, problem, **template):
    contest.api.patch(problem, {"spec": {"template": template}})


def come_up(contest):
    contest.settle()
    for lab in contest.labs():
        contest.report_containers(lab, True)
    contest.settle()
    return names(contest.labs())


def inherited(contest, lab_name, metadata=None, **spec):
    """A spare as the first release and the original make it, with nothing that tells of its template."""
    metadata = {"labels": {"problemName": "ospf", "level": "easy"}} | (metadata or {})
    return contest.lab(lab_name, metadata=metadata, workerName="w1", **spec)


@pytest.mark.usefixtures("files")
def test_after_a_template_is_mended_nobody_gets_the_old_lab(contest, serve):
    problem, gateway = contest.ready_pool(3), serve("gateway", WIRELOOM_PROBLEMS_TOKEN=TOKEN)
    taken = gateway.acquire()[1]["name"]
    old = come_up(contest)
    edit(contest, problem, spec=MENDED)
    assert gateway.acquire() == (503, "")  # The controller has not run yet.

    contest.fleet.reconcile("mgmt/netcon/ospf", controller="problems-pool")
    assert contest.replicas(problem) == {"total": 4, "scheduled": 4, "assignable": 0, "assigned": 1}
    assert set(come_up(contest)) & set(old) == {taken}
    given = {gateway.acquire()[1]["name"] for _ in range(3)}
    assert [lab["spec"]["topologyFile"] for lab in contest.labs() if name(lab) in given] == [
        MENDED["topologyFile"]
    ] * 3
    assert gateway.call("GET", f"/problem/{taken}")[0] == 200
    assert "Normal SpareStale" in contest.events(problem)
    contest.fleet.assert_idempotent()


def test_each_part_of_the_template_and_of_its_files_counts(contest, files):
    problem, (topology, configs) = contest.ready_pool(1), files
    changes = {
        "a file is added": lambda: edit(contest, problem, spec=FILES),
        "the topology's text": lambda: contest.api.patch(topology, {"data": {"lab.yml": "mended"}}),
        "a binary file": lambda: contest.api.patch(configs, {"binaryData": {"r1": encoded(b"\xfe")}}),
        "a label is added": lambda: edit(contest, problem, metadata={"labels": {"level": "easy"}}),
        "a label is removed": lambda: edit(contest, problem, metadata={"labels": None}),
        "an annotation": lambda: edit(contest, problem, metadata={"annotations": {"by": "ada"}}),
        "the selectors": lambda: edit(contest, problem, spec={"workerSelectors": [{}]}),
        "the Worker": lambda: edit(contest, problem, spec={"workerName": "w1"}),
    }
    for what, change in changes.items():
        before = names(contest.labs())
        change()
        with pytest.raises(PoolEmpty):
            Allocator(contest.api, NAMESPACE).acquire("ospf")
        [after] = come_up(contest)
        assert [after] != before, what


def test_what_leaves_the_lab_the_same_replaces_no_spare(contest, files):
    problem, (topology, _) = contest.ready_pool(2), files
    before = contest.labs()
    edit(contest, problem, spec=MENDED)
    edit(contest, problem, spec=TOPOLOGY | {"configFiles": [], "workerName": ""}, metadata={"labels": {}})
    contest.api.patch(problem, {"metadata": {"labels": {"round": "2"}}})
    contest.api.patch(topology, {"metadata": {"labels": {"round": "2"}}, "data": {"mended.yml": "unused"}})
    contest.settle()
    contest.api.delete(topology)
    contest.settle()
    contest.create(CONFIG_MAP, "ospf", data=topology["data"])
    contest.settle()
    assert (contest.labs(), contest.replicas(problem)["assignable"]) == (before, 2)


def test_a_stale_spare_that_is_assigned_just_before_its_deletion_stays(contest, monkeypatch):
    problem, delete, raced = contest.ready_pool(2), Context.delete, []

    def delete_a_moment_late(ctx, lab, **options):
        if not raced:
            raced.append(lab.metadata.name)
            contest.mark(lab, Assigned=True)
        delete(ctx, lab, **options)

    monkeypatch.setattr(Context, "delete", delete_a_moment_late)
    old = names(contest.labs())
    edit(contest, problem, spec=MENDED)
    contest.settle()
    assert (set(names(contest.labs())) & set(old), len(contest.labs())) == (set(raced), 3)


def test_an_upgrade_replaces_only_the_spares_of_an_older_template(start):
    contest = start("stated")
    topology = contest.create(CONFIG_MAP, "ospf", data={"lab.yml": "broken"})
    contest.worker()
    inherited(contest, "current")
    inherited(contest, "other-topology", **MENDED)
    inherited(contest, "other-files", **FILES)
    inherited(contest, "other-selectors", workerSelectors=[{"matchLabels": {"class": "big"}}])
    taken = inherited(contest, "taken", **MENDED)
    come_up(contest)
    contest.mark(taken, Assigned=True)
    contest.problem(1)
    allocator = Allocator(contest.api, NAMESPACE)
    assert allocator.acquire("ospf").name == "current"
    with pytest.raises(PoolEmpty):
        allocator.acquire("ospf")

    contest.mark(contest.labs()[0], Assigned=False)
    contest.fleet.assert_idempotent()
    assert names(contest.labs()) == ["current", "taken"]
    contest.api.patch(topology, {"data": {"lab.yml": "mended"}})
    contest.settle()
    assert [lab[:5] for lab in names(contest.labs())] == ["ospf-", "taken"]


def test_an_inherited_spare_is_judged_by_its_labels_and_by_the_files_that_it_runs(start):
    contest = start(also=[crd(RUNNING_LAB)])
    add_files(contest)
    contest.worker()
    running = {"current": ("broken", b"\xff"), "old-text": ("older", b"\xff"), "old-file": ("broken", b"")}
    for lab_name, (topology, content) in running.items():
        lab = inherited(contest, lab_name, **FILES)
        owner = {"apiVersion": lab["apiVersion"], "kind": lab["kind"], "name": lab_name}
        metadata = {"ownerReferences": [owner | {"uid": lab["metadata"]["uid"]}]}
        spec = {"topology": topology, "files": [{"path": "config/r1", "base64": encoded(content)}]}
        contest.create(RUNNING_LAB, lab_name, metadata=metadata, spec=spec)
    inherited(contest, "old-label", {"labels": {"problemName": "ospf", "level": "hard"}}, **FILES)
    contest.problem(4, template={"metadata": {"labels": {"level": "easy"}}, "spec": TOPOLOGY | FILES})
    contest.settle()
    assert [lab[:5] for lab in names(contest.labs())] == ["curre", "ospf-", "ospf-", "ospf-"]


def test_the_recorded_revision_is_stable_or_an_upgrade_would_replace_every_spare():
    template = Template(metadata={"labels": {"level": "easy"}}, spec=TOPOLOGY | FILES)
    revision = Revision(template, [b"text", None])
    assert revision.record.reason == "Revision:f8c53815050d9a2d:f25263f09e06fda3"
