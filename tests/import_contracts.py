"""A contract for import-linter, whose `acyclic_siblings` misses a circle through a package's `__init__`."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output
from importlinter.application.contract_utils import AlertLevel, remove_ignored_imports


class AcyclicModules(Contract):
    """Imports inside functions and under TYPE_CHECKING count too."""

    ignore_imports = fields.SetField(subfield=fields.ImportExpressionField(), required=False)

    def check(self, graph, verbose):
        warnings = remove_ignored_imports(graph, self.ignore_imports, AlertLevel.WARN)
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]}, warnings=warnings)
        return ContractCheck(kept=True, warnings=warnings)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["circle"]))
