"""Fetching the files that one node's settings name."""

import posixpath
import re

from ...resources import File
from ..findings import Findings
from ..sources import Sources, UnreadableFile
from ..variables import filled, spelled

_GENERATED = re.compile(
    r"(\.\./)*clab-[^/]+/(\.tls(/.*)?|authorized_keys|(?P<inventory>topology-data\.json|[-\w]+-inventory\.yml))"
)


class FileLoader:
    """What cannot be read is refused, and counts as an empty file so that no second error follows."""

    def __init__(self, lab: str, node: str, sources: Sources, findings: Findings) -> None:
        self._sources, self._findings = sources, findings
        self._magic = {
            "__clabNodeDir__": f"clab-{lab}/{node}",
            "__clabDir__": f"clab-{lab}",
            "__clabLabName__": f"clab-{lab}",
            "__clabNodeName__": node,
        }

    def files(self, key: str, written: str) -> dict[str, File]:
        path = self.path(written)
        generated = _GENERATED.fullmatch(path)
        try:
            if "://" in written:
                raise UnreadableFile("nothing is downloaded: save the file beside the topology")
            found = self._sources.files(path)
        except UnreadableFile as cause:
            why = ": containerlab would generate it, and nothing does here" if generated else ""
            self._findings.refuse(key, f"{cause}{why}")
            return {"": File(path=path)}
        if generated and generated["inventory"]:
            self._findings.warn(key, f"{path} is from a run of containerlab, so its addresses are wrong here")
        return found

    def file(self, key: str, path: str) -> File:
        if "" not in (files := self.files(key, path)):
            self._findings.refuse(key, f"{path} is a folder")
        return files.get("", File(path=path))

    def text(self, key: str, path: str) -> str:
        files = self.files(key, path)
        if "" not in files or (text := files[""].as_text()) is None:
            self._findings.refuse(key, f"{path} is not a file of UTF-8 text")
            return ""
        return text

    def path(self, written: str) -> str:
        return posixpath.normpath(self.with_magic_variables(written))

    def with_magic_variables(self, text: str) -> str:
        def replaced(written: str) -> str:
            return re.sub("|".join(self._magic), lambda found: self._magic[found[0]], written)

        return filled(spelled(text, written=replaced))
