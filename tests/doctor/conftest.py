import json

import pytest


class Report:
    """`report["edge1 reach"]` is that check's one finding, and `report["redis"]` one with no cluster."""

    def __init__(self, done):
        assert done.stdout, done.stderr
        print(done.stdout, done.stderr)
        self.printed = done.stdout + done.stderr
        self.findings = json.loads(done.stdout)
        assert done.returncode == bool(self.having("fault"))
        assert all(one["remedy"] for one in self.findings if one["status"] != "ok")

    def having(self, status):
        """Where each such finding is, in order, and as often as there is one."""
        found = (one for one in self.findings if one["status"] == status)
        return [f"{one['cluster']} {one['check']}" if one["cluster"] else one["check"] for one in found]

    def texts(self, place):
        cluster, _, check = place.rpartition(" ")
        return [
            " ".join([f"{one['status']}:", one["message"], *one["details"], one["remedy"]]).strip()
            for one in self.findings
            if (one["cluster"] or "", one["check"]) == (cluster, check)
        ]

    def __getitem__(self, place):
        [text] = self.texts(place)
        return text


@pytest.fixture
def doctor(installation):
    def doctor(*args, **options):
        return Report(installation.cli("doctor", *map(str, args), "-o", "json", **options))

    return doctor
