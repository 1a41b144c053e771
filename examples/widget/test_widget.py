from widget import CONFIG_MAP, WIDGET, app

BLUE = {
    "apiVersion": "example.com/v1",
    "kind": "Widget",
    "metadata": {"name": "blue", "namespace": "default"},
    "spec": {"size": 3},
}


def test_a_widget_gets_its_config_map(wireloom_fleet):
    fleet = wireloom_fleet(app, crds=["crd.yaml"])
    fleet.home.create(BLUE)
    assert fleet.reconcile("mgmt/default/blue").after == 300
    assert fleet.home.get(CONFIG_MAP, "blue", namespace="default")["data"] == {"size": "3"}
    fleet.assert_idempotent()


def test_a_members_config_map_follows_its_widget_and_comes_back_when_deleted(wireloom_fleet):
    fleet = wireloom_fleet(app, members=["edge1"], crds=["crd.yaml"])
    edge = fleet.cluster("edge1")
    blue = edge.create(BLUE)
    fleet.settle()

    edge.patch(blue, {"spec": {"size": 4}})
    fleet.settle()
    assert edge.get(WIDGET, "blue", namespace="default")["status"] == {"observedGeneration": 2}

    edge.delete(edge.get(CONFIG_MAP, "blue", namespace="default"))
    fleet.settle()
    assert edge.get(CONFIG_MAP, "blue", namespace="default")["data"] == {"size": "4"}
    assert fleet.home.get(CONFIG_MAP, "blue", namespace="default") is None
