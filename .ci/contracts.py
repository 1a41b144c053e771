"""The import-linter contracts that it does not ship. `.importlinter` names them."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output
from importlinter.domain.fields import IntegerField


class _ListsProblems(Contract):
    def verdict(self, problems: list[str]) -> ContractCheck:
        return ContractCheck(kept=not problems, metadata={"problems": problems})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for problem in check.metadata["problems"]:
            output.print_error(problem)


class NoCircles(_ListsProblems):
    """Unlike `acyclic_siblings`, it also finds a circle that runs through a package's `__init__`."""

    def check(self, graph: ImportGraph, verbose: bool, **_: object) -> ContractCheck:
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return self.verdict([" -> ".join(error.args[1])])
        return self.verdict([])


class FolderSize(_ListsProblems):
    """A folder's modules include its `__init__`, but not its subfolders."""

    most = IntegerField(minimum=1)

    def check(self, graph: ImportGraph, verbose: bool, **_: object) -> ContractCheck:
        packages = {module.rpartition(".")[0] for module in graph.modules}
        sizes = Counter(one if one in packages else one.rpartition(".")[0] for one in graph.modules)
        sizes.pop("", None)  # which are the libraries
        most = int(str(self.most))
        return self.verdict(
            [f"{name} has {size} modules: split it by subject" for name, size in sizes.items() if size > most]
        )
