"""Whether a lab was made from its Problem's current template, of which the files that it names are part.

A lab's condition Template records its revision. The status is the one place that needs no change to a lab's
metadata or to netcon's CRDs, and that netcon's agent preserves.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from wireloom import Condition
from wireloom.model.objects import Object
from wireloom.model.ownership import is_owned_by

from ...apis.netcon.kinds import POOL_LABEL, TEMPLATE, EnvironmentSpec, File, ProblemEnvironment, Template
from ...kit.names import digest
from ...kit.objects import untyped

_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Revision:
    """One version of a Problem's template and of its files, against which spares are compared."""

    template: Template
    contents: list[bytes | None]  # of the template's files in their order, with None for a missing one

    @property
    def record(self) -> Condition:
        """The Template condition. The digests are in its reason, because a message may be redacted."""
        reason = f"Revision:{self._of_template}:{self._of_files}"
        return Condition(type=TEMPLATE, status=True, reason=reason, message="What the lab was made from")

    def matches_record(self, lab: ProblemEnvironment) -> bool:
        """While a file is missing the files are not compared, since no replacement could start."""
        of_template, _, of_files = Condition.of(lab, TEMPLATE).reason.removeprefix("Revision:").partition(":")
        return of_template == self._of_template and (None in self.contents or of_files == self._of_files)

    def could_have_made(self, lab: ProblemEnvironment, deployed: Object | None) -> bool:
        """For a lab with no record. `deployed` is the Lab that runs it, which has copies of the files."""
        wanted, found = _stated(self.template.spec), _stated(lab.spec)
        if "workerName" not in wanted:
            found.pop("workerName", None)  # It was elected.
        return (
            found == wanted
            and self._labels.items() <= lab.metadata.labels.items()
            and self.template.metadata.annotations.items() <= lab.metadata.annotations.items()
            and (
                not (deployed and is_owned_by(deployed, untyped(lab)))
                or None in self.contents
                or _copies_in(deployed) == self.contents
            )
        )

    @property
    def _labels(self) -> dict[str, str]:
        return {key: value for key, value in self.template.metadata.labels.items() if key != POOL_LABEL}

    @cached_property
    def _of_template(self) -> str:
        return _digest_of([self._labels, self.template.metadata.annotations, _stated(self.template.spec)])

    @cached_property
    def _of_files(self) -> str:
        return _digest_of([None if one is None else hashlib.sha256(one).hexdigest() for one in self.contents])


def has_record(lab: ProblemEnvironment) -> bool:
    return Condition.of(lab, TEMPLATE).status is True


def files_of(template: Template) -> list[File]:
    return [template.spec.topology_file, *template.spec.config_files]


def revision_of(template: Template, config_maps: Mapping[str, Object | None]) -> Revision:
    references = (file.config_map_ref for file in files_of(template))
    return Revision(template, [_content(config_maps[one.name] or {}, one.key) for one in references])


def _content(config_map: Object, key: str) -> bytes | None:
    if key in config_map.get("data", {}):
        return str(config_map["data"][key]).encode()
    if key in config_map.get("binaryData", {}):
        return base64.b64decode(config_map["binaryData"][key])
    return None


def _copies_in(deployed: Object) -> list[bytes]:
    spec = deployed.get("spec", {})
    files = [{"text": spec.get("topology", "")}, *spec.get("files", ())]
    return [base64.b64decode(one.get("base64", "")) or one.get("text", "").encode() for one in files]


def _stated(spec: EnvironmentSpec) -> Object:
    """The spec without its empty fields, which netcon's programs drop when they write an object back."""
    stated = spec.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in stated.items() if value}


def _digest_of(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True), _DIGEST_LENGTH)
