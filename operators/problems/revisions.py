"""Whether a lab was made from its Problem's current template, of which the files that it names are part.

A lab's condition Template records its revision. The status is the one place that needs no change to a lab's
metadata or to netcon's CRDs, and that netcon's agent preserves. The pool's controller and the gateway must
agree on which spares are stale, so both ask here.
"""

import base64
import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from wireloom import Client, Cluster, Condition, Kind
from wireloom.model.objects import Object
from wireloom.model.ownership import is_owned_by

from ..apis.netcon.kinds import POOL_LABEL, TEMPLATE, EnvironmentSpec, Problem, ProblemEnvironment, Template
from ..kit.names import is_subdomain, json_digest
from ..kit.objects import untyped

# A lab's files may have passwords, so Redis gets only the metadata of what holds them.
CONFIG_MAP = Kind("v1", "ConfigMap", metadata_only=True)
LAB = Kind("labs.wireloom.io/v1alpha1", "Lab", metadata_only=True)  # how the labs operator runs a lab


@dataclass(frozen=True)
class Revision:
    """One version of a Problem's template and of its files, against which spares are compared."""

    template: Template
    contents: list[bytes | None]  # of the template's files in their order, with None for a missing one

    @classmethod
    def current(cls, reader: Cluster | Client, problem: Problem) -> Self:
        template, namespace = problem.spec.template, problem.metadata.namespace
        files = [template.spec.topology_file, *template.spec.config_files]
        names = filter(is_subdomain, {file.config_map_ref.name for file in files})
        found = {name: reader.get(CONFIG_MAP, name, namespace=namespace, live=True) for name in names}
        return cls(template, [file.content_in(found.get(file.config_map_ref.name) or {}) for file in files])

    @property
    def record(self) -> Condition:
        """The Template condition. The digests are in its reason, because a message may be redacted."""
        reason = f"Revision:{self._of_template}:{self._of_files}"
        return Condition(type=TEMPLATE, status=True, reason=reason, message="What the lab was made from")

    def has_made(self, reader: Cluster | Client, lab: ProblemEnvironment) -> bool:
        if has_record(lab):
            return self._matches_record(lab)
        name, namespace = lab.metadata.name, lab.metadata.namespace
        deployed = reader.get(LAB, name, namespace=namespace, live=True) if reader.has(LAB) else None
        return self._could_have_made(lab, deployed)

    def _matches_record(self, lab: ProblemEnvironment) -> bool:
        """While a file is missing the files are not compared, since no replacement could start."""
        of_template, _, of_files = Condition.of(lab, TEMPLATE).reason.removeprefix("Revision:").partition(":")
        return of_template == self._of_template and (None in self.contents or of_files == self._of_files)

    def _could_have_made(self, lab: ProblemEnvironment, deployed: Object | None) -> bool:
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
        return json_digest([self._labels, self.template.metadata.annotations, _stated(self.template.spec)])

    @cached_property
    def _of_files(self) -> str:
        hashes = [None if one is None else hashlib.sha256(one).hexdigest() for one in self.contents]
        return json_digest(hashes)


def has_record(lab: ProblemEnvironment) -> bool:
    return Condition.of(lab, TEMPLATE).status is True


def _copies_in(deployed: Object) -> list[bytes]:
    spec = deployed.get("spec", {})
    files = [{"text": spec.get("topology", "")}, *spec.get("files", ())]
    return [base64.b64decode(one.get("base64", "")) or one.get("text", "").encode() for one in files]


def _stated(spec: EnvironmentSpec) -> Object:
    """The spec without its empty fields, which netcon's programs drop when they write an object back."""
    stated = spec.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in stated.items() if value}
