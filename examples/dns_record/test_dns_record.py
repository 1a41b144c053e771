import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import pytest
from dns_record import Record, RecordSpec, Settings, app

from wireloom import Condition, Metadata, TerminalError, wake

WWW = Record(metadata=Metadata(name="www", namespace="default"), spec=RecordSpec(address="192.0.2.1"))


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        address = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["address"]
        if is_valid := address.count(".") == 3:
            self.server.records[self.path] = address
        self.answer(200 if is_valid else 422)

    def do_DELETE(self):
        self.answer(200 if self.server.records.pop(self.path, None) else 404)

    def answer(self, status):
        self.send_response(status if self.headers["Authorization"] == "Bearer token" else 401)
        self.end_headers()


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.records = {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fleet(wireloom_fleet, service):
    return wireloom_fleet(app(Settings(dns_url=f"http://127.0.0.1:{service.server_port}", dns_token="token")))


def test_a_record_is_published_restored_and_removed(fleet, service):
    www = fleet.home.create(WWW)
    fleet.assert_idempotent()
    assert service.records == {"/records/mgmt/default/www": "192.0.2.1"}
    assert Condition.of(fleet.home.get(Record, "www", namespace="default"), "Ready").status is True

    service.records.clear()
    wake("record", "mgmt/default/www")  # as a webhook of the service would
    fleet.settle()
    assert service.records

    fleet.home.delete(www)
    fleet.settle()
    assert service.records == {}
    assert fleet.home.get(Record, "www", namespace="default") is None


def test_a_refused_record_waits_for_an_edit_and_can_be_deleted(fleet):
    www = fleet.home.patch(fleet.home.create(WWW), {"spec": {"address": "nowhere"}})
    with pytest.raises(TerminalError, match="refuses"):
        fleet.reconcile("mgmt/default/www")
    fleet.home.delete(www)
    fleet.settle()
    assert fleet.home.get(Record, "www", namespace="default") is None


def test_a_record_stays_while_the_service_is_down(fleet):
    www = fleet.home.create(WWW)
    fleet.settle()
    fleet.replace("dns", Mock(request=Mock(side_effect=ConnectionError)))
    fleet.home.delete(www)
    with pytest.raises(ConnectionError):
        fleet.reconcile("mgmt/default/www")
    assert fleet.home.get(Record, "www", namespace="default")
