"""Which entities a scan of a view visits."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Selection:
    """A condition in SQL on the table `entities e`."""

    where: str
    parameters: tuple[Any, ...] = ()

    def also(self, where: str, *parameters: Any) -> "Selection":
        return Selection(f"{self.where} AND ({where})", (*self.parameters, *parameters))

    def of_type(self, type_id: str) -> "Selection":
        return self.also("e.type = ?", type_id)

    def existing_at(self, seq: int) -> "Selection":
        changes = "SELECT 1 FROM changes INDEXED BY changes_by_entity WHERE entity = e.n AND seq <= ?"
        return self.also(f"EXISTS ({changes})", seq)


RECORDS = Selection("e.kind = 'record'")
TEXTS = Selection("e.kind = 'text'")
# With the plus, SQLite goes through them in order, and does not sort all of them for one page.
MEMORIES = Selection("+e.kind IN ('record', 'text')")
LINKS = Selection("e.kind IN ('link', 'relation')")
MARKED_RECORDS = RECORDS.also("e.marks IS NOT NULL")
# The condition of the index `entities_from_files`.
HAS_FILES = """instr(marks, '"files":')"""
FROM_FILES = Selection(f"e.n IN (SELECT n FROM entities WHERE {HAS_FILES})")
EXPIRING = MARKED_RECORDS.also("json_extract(e.marks, '$.expires_at') IS NOT NULL")
