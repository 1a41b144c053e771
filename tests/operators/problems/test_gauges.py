from prometheus_client.parser import text_string_to_metric_families
from support.installation import eventually

from wireloom import Kind

from .contest import WORKER, name


def test_the_gauges_count_workers_problems_and_labs(contest, serve):
    contest.ready_pool(3)
    contest.create(WORKER, "off", spec={"disableSchedule": True})
    taken, spare, broken = contest.labs()
    contest.mark(taken, Assigned=True)
    contest.mark(broken, Ready=False)

    status, text = serve("gauges").call("GET", "/metrics", token=None)
    families = list(text_string_to_metric_families(text))
    assert (status, {family.type for family in families}) == (200, {"gauge"})
    assert {(one.name, *one.labels.values()): one.value for family in families for one in family.samples} == {
        ("netcon_pms_workers_total",): 2,
        ("netcon_pms_workers_ready", "w1", ""): 1,
        ("netcon_pms_workers_ready", "off", ""): 0,
        ("netcon_pms_workers_schedulable", "w1", ""): 1,
        ("netcon_pms_workers_schedulable", "off", ""): 0,
        ("netcon_pms_workers_scheduled_problem_environments_total", "w1", ""): 3,
        ("netcon_pms_workers_scheduled_problem_environments_total", "off", ""): 0,
        ("netcon_pms_problems_total",): 1,
        ("netcon_pms_problems_assignable_replicas_total", "ospf", "netcon"): 3,
        ("netcon_pms_problem_environments_total", "ospf", "netcon"): 3,
        ("netcon_pms_problem_environments_ready_total", "ospf", "netcon"): 2,
        ("netcon_pms_problem_environments_assigned_total", "ospf", "netcon"): 1,
        ("netcon_pms_problem_environments_ready", name(taken), "netcon"): 1,
        ("netcon_pms_problem_environments_ready", name(spare), "netcon"): 1,
        ("netcon_pms_problem_environments_ready", name(broken), "netcon"): 0,
    }


def test_a_scrape_fails_instead_of_showing_old_or_empty_counts(contest, serve):
    gauges = serve("gauges")
    assert gauges.call("GET", "/metrics", token=None)[0] == 200
    bindings = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
    contest.api.delete(contest.api.get(bindings, "wireloom-problems-gauges-netcon"))
    eventually(lambda: gauges.call("GET", "/metrics", token=None) == (500, ""))
    assert "Forbidden" in gauges.process.output()
