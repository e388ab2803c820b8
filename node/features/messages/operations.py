"""Adding the messages of a conversation."""

from xm.node.core.access import Access
from xm.node.core.common import write
from xm.node.core.interfaces import Extraction
from xm.node.core.table import operation
from xm.schemas.times import utc_offset
from xm.store.messages.adding import Request, add_messages
from xm.store.messages.parsing import parsed
from xm.store.write.editor import Editor
from xm.types.messages import Add, Added


@operation("add", "create", changes=True)
async def add(access: Access, args: Add, extraction: Extraction) -> Added:
    """Store each message as a record, unless an earlier request has. No model is waited for."""
    # A part of a space has no room for the facts.
    extracts = args["extract"] is not False and access.grant.scope.whole and extraction.has_model
    extract_in = utc_offset(args["at"], access.zone) if extracts and not args["dry_run"] else None

    def store(editor: Editor) -> Added:
        messages = parsed(args["messages"], editor.notice)
        for fields in messages if args["metadata"] else ():
            fields["metadata"] = (args["metadata"] or {}) | fields.get("metadata", {})
        session = args["session"] or access.session
        return add_messages(editor, Request(messages, session, args["expires"], extract_in))

    added = await write(access, args, store)
    if added["jobs"]:
        extraction.wake()
    return added
