"""The Python client. Results are the JSON that the command line prints with `--json`."""

# mypy: warn-return-any=False
# Annotations name their types through `types`, which imports them only if someone asks.
from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, Unpack, overload

from xm import types
from xm.connection import Connection, Connections
from xm.errors import InvalidInput
from xm.files import PathName, read_text, schema_source
from xm.home import home_path

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rdflib import Graph

    from xm.transfer import Channel

    M = TypeVar("M", bound=BaseModel)

Json = dict[str, Any]
Filters = Mapping[str, Any] | Sequence[tuple[str, Any]]
P = ParamSpec("P")
T = TypeVar("T")

_EVERY_TRIPLE = "CONSTRUCT WHERE { ?s ?p ?o }"


def ignore(text: str) -> None:
    pass


class Client:
    """Made by `connect`. Threads may share one, and their calls run side by side.

    A `ref` is a record's id, IRI, key, name or title. Further keyword arguments go to the operation as
    they are; SPEC.md lists them.
    """

    def __init__(
        self,
        connection: Connection | Connections,
        context: Mapping[str, object],
        on_notice: Callable[[str], None],
        on_progress: Callable[[str], None],
    ) -> None:
        self._connection = connection
        self._context = context
        self._on_notice = on_notice
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the connections. The daemon keeps running, and a later call connects again."""
        self._connection.close()

    def in_space(self, name: str, *, session: str | None = None, missing_ok: bool = True) -> Client:
        """A client of another space, over the same connections. Making one costs no request.

        Until its first write the space reads as empty or, without `missing_ok`, as not found.
        """
        if not (isinstance(name, str) and name.strip()):
            # Such as the id of a user who is not signed in. It must not lead to the owner's own memory.
            raise InvalidInput("the name of a space must be text, and not empty")
        context = {**self._context, "space": name, "checkout": None, "missing_ok": missing_ok}
        context |= {} if session is None else {"session": session}
        return Client(self._connection, context, self._on_notice, self._on_progress)

    def _over(self, connection: Connection) -> Client:
        return Client(connection, self._context, self._on_notice, self._on_progress)

    def call(self, operation: str, /, **arguments: Any) -> Json:
        """Any operation, by its name in SPEC.md. An argument that is None is left out."""
        reply = self._connection.request(self._message(operation, arguments), self._on_progress)
        for notice in reply["notices"]:
            self._on_notice(notice)
        result: Json = reply["result"]
        return result

    def _message(self, operation: str, arguments: Json) -> Json:
        given = {name: value for name, value in arguments.items() if value is not None}
        return {"op": operation, "args": given, **self._context}

    def _shaped(self, operation: str, /, **arguments: Any) -> Any:
        """`call`, for a method that declares the shape of its result."""
        return self.call(operation, **arguments)

    @overload
    def each(
        self, listing: Callable[P, types.common.Page[T]], /, *args: P.args, **options: P.kwargs
    ) -> Iterator[T]: ...
    @overload
    def each(self, listing: Callable[P, Json], /, *args: P.args, **options: P.kwargs) -> Iterator[Json]: ...
    def each(self, listing: Any, /, *args: Any, **options: Any) -> Iterator[Any]:
        """The items of every page, fetched as they are needed: `each(memory.nodes, "note")`."""
        while True:
            page = listing(*args, **options)
            yield from page["items"]
            if not page["next"]:
                return
            options["cursor"] = page["next"]

    def create(
        self, type: str, properties: Mapping[str, Any], **options: Unpack[types.records.CreateOptions]
    ) -> types.records.Record:
        """Create a record, or update the one that has its key."""
        return self._shaped("node.create", type=type, properties=dict(properties), **options)

    def get(self, ref: str, **options: Unpack[types.records.GetOptions]) -> types.records.Record:
        return self._shaped("node.get", ref=ref, **options)

    def update(
        self, ref: str, properties: Mapping[str, Any], **options: Unpack[types.records.UpdateOptions]
    ) -> types.records.Record:
        """Set the given properties. None clears one."""
        return self._shaped("node.update", ref=ref, properties=dict(properties), **options)

    def delete(self, ref: str, **options: Unpack[types.records.ChangeOptions]) -> types.records.Deleted:
        return self._shaped("node.delete", ref=ref, **options)

    def add(
        self, messages: str | Mapping[str, Any] | Sequence[Any], **options: Unpack[types.messages.AddOptions]
    ) -> types.messages.Added:
        """Store a text, or messages as chat APIs spell them. What is sent again is stored once."""
        given = messages if isinstance(messages, list | tuple) else [messages]
        # The replies of the providers' SDKs are Pydantic models.
        plain = [each.model_dump(mode="json") if hasattr(each, "model_dump") else each for each in given]
        return self._shaped("add", messages=plain, **options)

    def delete_all(
        self, filters: Filters | None = None, **options: Unpack[types.records.Matching]
    ) -> types.records.Matched:
        """Delete the records that match, as one batch. An empty filter is refused."""
        return self._shaped("bulk.delete", filters=filters, **options)

    def archive_all(
        self, filters: Filters | None = None, **options: Unpack[types.records.ArchiveOptions]
    ) -> types.records.Matched:
        return self._shaped("bulk.archive", filters=filters, **options)

    def purge_all(
        self, filters: Filters | None = None, **options: Unpack[types.records.Matching]
    ) -> types.records.Matched:
        """Erase the records that match, deleted or not. This cannot be undone."""
        return self._shaped("bulk.purge", filters=filters, **options)

    def merge(
        self, ref: str, into: str, **options: Unpack[types.records.MergeOptions]
    ) -> types.records.Merged:
        """Move a duplicate's values and links to the record that stays."""
        return self._shaped("node.merge", ref=ref, into=into, **options)

    def history(
        self, ref: str, **options: Unpack[types.records.HistoryOptions]
    ) -> types.common.Page[types.records.Event]:
        return self._shaped("node.history", ref=ref, **options)

    def save(self, model: BaseModel, **options: Unpack[types.records.CreateOptions]) -> types.records.Record:
        """`create` from a Pydantic model, whose title or else class name is the type."""
        from xm.conversions import as_json, type_name

        return self.create(type_name(type(model)), as_json(model), **options)

    def load(self, model: type[M], ref: str, **options: Unpack[types.records.GetOptions]) -> M:
        """`get`, as a Pydantic model."""
        from xm.conversions import as_model, type_name

        options["type"] = options.get("type") or type_name(model)
        return as_model(model, self.get(ref, **options))

    def load_all(
        self,
        model: type[M],
        filters: Mapping[str, Any] | None = None,
        **options: Unpack[types.queries.NodesOptions],
    ) -> list[M]:
        """Every page of `nodes`, as Pydantic models."""
        from xm.conversions import as_json, as_model, type_name

        records = self.each(self.nodes, type_name(model), as_json(filters or {}), **options)
        return [as_model(model, record) for record in records]

    def link(
        self, source: str, target: str, /, type: str, **options: Unpack[types.common.Write]
    ) -> types.records.Link:
        return self._shaped("link.create", type=type, roles={"source": source, "target": target}, **options)

    def unlink(
        self, source: str, target: str, /, type: str, **options: Unpack[types.common.Write]
    ) -> types.records.Unlinked:
        return self._shaped("link.delete", type=type, roles={"source": source, "target": target}, **options)

    def links(
        self, ref: str | None = None, **options: Unpack[types.records.LinksOptions]
    ) -> types.common.Page[types.records.Link]:
        return self._shaped("link.list", ref=ref, **options)

    def apply(
        self, changes: Sequence[Mapping[str, Any]], **options: Unpack[types.common.Write]
    ) -> types.records.Batch:
        """Apply the changes in order, all or none."""
        return self._shaped("apply", changes=[dict(change) for change in changes], **options)

    def undo(self, batch: str | None = None, **options: Unpack[types.common.Decision]) -> types.records.Batch:
        """Withdraw a batch, by default the latest."""
        return self._shaped("undo", batch=batch, **options)

    def nodes(
        self,
        type: str | None = None,
        filters: Filters | None = None,
        **options: Unpack[types.queries.NodesOptions],
    ) -> types.common.Page[types.records.Record]:
        # A node of an earlier release takes only pairs.
        pairs = list(filters.items()) if isinstance(filters, Mapping) else filters
        return self._shaped("query.nodes", type=type, filters=pairs, **options)

    def backlinks(
        self, ref: str, **options: Unpack[types.queries.ListingOptions]
    ) -> types.common.Page[types.queries.Backlink]:
        return self._shaped("query.backlinks", ref=ref, **options)

    def path(self, source: str, target: str, **options: Unpack[types.common.Read]) -> types.queries.Route:
        return self._shaped("query.path", source=source, target=target, **options)

    def sparql(self, query: str, **options: Unpack[types.queries.SparqlOptions]) -> types.queries.Solutions:
        return self._shaped("query.sparql", query=query, **options)

    def graph(self, query: str = _EVERY_TRIPLE, **options: Unpack[types.queries.SparqlOptions]) -> Graph:
        """The triples of a CONSTRUCT or DESCRIBE query, by default all, as an rdflib graph."""
        from xm.conversions import as_graph

        return as_graph(self.sparql(query, **options))

    def search(self, text: str, **options: Unpack[types.search.SearchOptions]) -> types.search.Hits:
        return self._shaped("search", text=text, **options)

    def context(self, text: str = "", **options: Unpack[types.search.ContextOptions]) -> types.search.Pack:
        """A pack of what bears on the text, in at most `budget` tokens."""
        return self._shaped("context", text=text, **options)

    def write(self, text: str, **options: Unpack[types.language.TextOptions]) -> types.language.Job:
        """Store a text and have a model turn it into records. With `wait=False`, return once it is stored."""
        return self._shaped("write", text=text, **options)

    def ask(self, question: str, **options: Unpack[types.language.AskOptions]) -> types.language.Answer:
        return self._shaped("ask", question=question, **options)

    def job(self, id: str, **options: Unpack[types.common.Waiting]) -> types.language.Job:
        """What became of a `write`. With `wait=True`, return once it has ended or waits for a model."""
        return self._shaped("job.status", id=id, **options)

    def jobs(self, **options: Unpack[types.language.ListJobs]) -> types.common.Page[types.language.Job]:
        return self._shaped("job.list", **options)

    def feedback(self, ref: str, *, helped: bool) -> types.records.Record:
        """Say that a memory helped or misled, which moves its rank."""
        return self._shaped("feedback", ref=ref, helped=helped)

    def instruct(
        self, text: str, **options: Unpack[types.instructions.InstructOptions]
    ) -> types.instructions.Instruction:
        """Add a rule, which leads every context pack that it applies to."""
        return self._shaped("instruct", text=text, **options)

    def instructions(
        self, **options: Unpack[types.instructions.ListInstructions]
    ) -> types.common.Page[types.instructions.Instruction]:
        return self._shaped("instruction.list", **options)

    def share(
        self, permissions: str | Sequence[str], **terms: Unpack[types.sharing.ShareOptions]
    ) -> types.sharing.Shared:
        """A narrower capability, with the `link` that carries it. Keep that as you would a password."""
        names = permissions.split(",") if isinstance(permissions, str) else list(permissions)
        made: types.sharing.Shared = self._shaped("cap.attenuate", permissions=names, **terms)
        made["link"] = made.get("link") or self.call("cap.export", ref=made["id"])["link"]
        return made

    def capabilities(
        self, **options: Unpack[types.common.Paged]
    ) -> types.common.Page[types.sharing.Capability]:
        return self._shaped("cap.list", **options)

    def revoke(self, ref: str) -> types.sharing.Capability:
        """End a capability, given by its name, id or link, and all that were made from it."""
        return self._shaped("cap.revoke", ref=ref)

    def spaces(self, **options: Unpack[types.common.Paged]) -> types.common.Page[types.spaces.Space]:
        return self._shaped("space.list", **options)

    def drop_space(self, name: str) -> None:
        """Erase a space with its history. This cannot be undone."""
        self.call("space.drop", name=name)

    def schema(self) -> types.schema.Schema:
        return self._shaped("schema.show")

    def apply_schema(
        self, path: PathName | Sequence[type[BaseModel]], **options: Unpack[types.schema.MigrationOptions]
    ) -> Json:
        """Put in force the schema of a file, a bundled one by its name, or that of Pydantic models."""
        if isinstance(path, str | os.PathLike):
            return self.call("schema.apply", **schema_source(path), **options)
        from xm.conversions import json_schema

        return self.call("schema.apply", text=json_schema(path), filename="models", **options)

    def _channel(self) -> Channel:
        from xm.transfer import Channel

        return Channel(self.call, self._on_notice, self._on_progress, is_remote=bool(self._context["remote"]))

    def import_file(self, /, path: PathName, **options: Any) -> Json:
        """Import a file, a folder of notes or a chat export."""
        from xm.importing import import_path

        return import_path(self._channel(), os.fspath(path), **options)

    def export_file(self, /, path: PathName, **options: Any) -> Json:
        """Write what the caller may see of the space to a private file, or as Markdown to a folder."""
        from xm.transfer import export_file

        if str(options.get("format")).lower() in ("markdown", "md"):
            from xm.vault.exporting import export_vault

            del options["format"]
            return export_vault(self._channel(), os.fspath(path), **options)
        options.pop("yes", None)
        return export_file(self.call, path, **options)

    def backup(self, path: PathName) -> Json:
        """Write all of the node, keys included, to one private file. For its local owner."""
        from xm.backups import backup

        return backup(self.call, path)


def connect(
    home: PathName | None = None,
    *,
    space: str | None = None,
    remote: str | None = None,
    cap: str | None = None,
    session: str | None = None,
    folder: PathName | None = None,
    missing_ok: bool = False,
    on_notice: Callable[[str], None] = ignore,
    on_progress: Callable[[str], None] = ignore,
) -> Client:
    """A client of the node in `home`, whose daemon starts with the first call.

    The arguments are the command line's global options, and fall back on the same `XM_` variables.
    `folder` is where the caller works: its repository is the project whose memory and rules are used.
    `on_notice` and `on_progress` receive what the command line prints on standard error.
    """
    context = {"space": space, "remote": remote, "session": session}
    for name, value in context.items():
        if value is None:
            context[name] = os.environ.get(f"XM_{name.upper()}") or None
    if (link := context["remote"]) and link.startswith("@"):
        context["remote"] = read_text(os.path.expanduser(link[1:]))
    checkout = None
    if folder is not None and not context["remote"]:
        from xm.checkouts import checkout_of  # only here: it would slow every command down

        checkout = checkout_of(folder)
    given = {**context, "cap": cap, "checkout": checkout, "timezone": _time_zone(), "missing_ok": missing_ok}
    return Client(Connections(home_path(home)), given, on_notice, on_progress)


def _time_zone() -> str:
    """Such as `-08:00[America/Los_Angeles]`. The offset serves a node that does not know the name."""
    name, offset = os.environ.get("TZ") or os.path.realpath("/etc/localtime"), time.strftime("%z")
    return f"{offset[:3]}:{offset[3:5]}[{name.lstrip(':').rpartition('zoneinfo/')[2][:64]}]"
