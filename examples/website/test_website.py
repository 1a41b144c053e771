import pytest
from website import CONFIG_MAP, DEPLOYMENT, Website, WebsiteSpec, app

from wireloom import ApiError, Condition, Metadata


def site(name, **spec):
    metadata = Metadata(name=name, namespace="default")
    return Website(metadata=metadata, spec=WebsiteSpec(host=f"{name}.example.com", **spec))


def test_a_website_is_ready_once_its_replicas_are(wireloom_fleet):
    fleet = wireloom_fleet(app)
    fleet.home.create(site("shop", replicas=2))
    fleet.settle()
    ready = Condition.of(fleet.home.get(Website, "shop", namespace="default"), "Ready")
    assert (ready.status, ready.message) == (False, "0 of 2 replicas are ready")

    deployment = fleet.home.get(DEPLOYMENT, "shop", namespace="default")
    fleet.home.patch_status(deployment, {"replicas": 2, "readyReplicas": 2})  # no Pods run here
    fleet.settle()
    assert Condition.of(fleet.home.get(Website, "shop", namespace="default"), "Ready").status is True
    fleet.assert_idempotent()


def test_a_deleted_website_is_unlisted_before_it_goes(wireloom_fleet):
    fleet = wireloom_fleet(app)
    shop, _ = fleet.home.create(site("shop")), fleet.home.create(site("blog"))
    fleet.settle()
    fleet.home.delete(shop)
    assert fleet.home.get(Website, "shop", namespace="default")

    fleet.settle()
    assert fleet.home.get(Website, "shop", namespace="default") is None
    assert fleet.home.get(CONFIG_MAP, "websites", namespace="default")["data"] == {"blog": "blog.example.com"}


def test_the_host_cannot_be_changed(wireloom_fleet):
    home = wireloom_fleet(app).home
    shop = home.create(site("shop"))
    with pytest.raises(ApiError, match=r"spec\.host"):
        home.patch(shop, {"spec": {"host": "other.example.com"}})
