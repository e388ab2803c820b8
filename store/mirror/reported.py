"""Records and links as a peer reports them. Their form is checked here; their content stays its word.

Whatever the peer says of origin, author and trust is dropped: all that is known is who sent it.
"""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from xm.errors import InvalidInput, XmError
from xm.schemas.model import check_name
from xm.schemas.times import parse_time
from xm.store.journal.entity import REFERENCE_TYPE, REPORTED, TEXT_TYPE, Entity, Fields
from xm.store.write.link_edits import MAX_ROLES
from xm.store.write.validation import check_size, typed_value
from xm.types.common import MemoryType

Id = Annotated[str, Field(pattern="^[0-9a-f]{24}$")]
Name = Annotated[str, AfterValidator(lambda text: check_name(text, "reported"))]

M = TypeVar("M", bound=BaseModel)


class Lenient(BaseModel):
    """A newer peer may say more."""

    model_config = ConfigDict(defer_build=True)


class _Archived(Lenient):
    reason: Name
    at: str
    by: Id | None = None


class Reported(Lenient):
    id: Id
    kind: Literal["record", "text", "reference", "link", "relation"] = "record"
    type: Name
    properties: dict[Name, Any] = Field(default_factory=dict)
    roles: dict[Name, Id] = Field(default_factory=dict, max_length=MAX_ROLES)
    version: int = Field(ge=1, lt=2**62)
    at: str
    created_at: str
    updated_at: str
    used_at: str | None = None
    expires_at: str | None = None
    session: Annotated[str, Field(max_length=256)] | None = None
    memory_type: MemoryType | None = None
    derived: bool = False
    archived: _Archived | None = None

    def entity(self, node: str) -> Entity:
        """Names stand for ids, as they do in a space that was never migrated."""
        marks: dict[str, Any] = {"used_at": parse_time(self.used_at)} if self.used_at else {}
        if self.expires_at:
            marks["expires_at"] = parse_time(self.expires_at)
        if self.archived:
            marks["archived"] = self.archived.model_dump() | {"at": parse_time(self.archived.at)}
        at, created_at, updated_at = map(parse_time, (self.at, self.created_at, self.updated_at))
        if self.version == 1 and updated_at != created_at:
            marks["updated_at"] = updated_at  # the peer imported it
        return Entity(
            n=0,
            id=self.id,
            kind=self.kind,
            type={"text": TEXT_TYPE, "reference": REFERENCE_TYPE}.get(self.kind, self.type),
            fields=self._fields(),
            live=True,
            version=self.version,
            at=at,
            last_at=at,
            created_at=created_at,
            updated_seq=0,
            session=self.session,
            origin=node,
            updated_at=updated_at,
            updated_node=node,
            updated_capability=REPORTED,
            layer="project",
            memory_type=self.memory_type,
            derived=self.derived,
            marks=marks,
        )

    def _fields(self) -> Fields:
        if self.kind == "link" and self.roles.keys() != {"source", "target"}:
            raise InvalidInput("a link has the roles 'source' and 'target'")
        if self.kind in ("link", "relation"):
            return dict(self.roles)
        given = {name: value for name, value in self.properties.items() if value is not None}
        fields = {name: typed_value(None, name, value) for name, value in given.items()}
        check_size(fields)
        needed = {"text": "content", "reference": "node"}.get(self.kind)
        if needed and not isinstance(fields.get(needed), str):
            raise InvalidInput(f"a {self.kind} has '{needed}'")
        return fields


def checked(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError:
        raise XmError("the peer gave a reply that is not xm's") from None
