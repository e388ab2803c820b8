"""What joining a home node would do with each space."""

from xm.node.core.call import Call
from xm.node.core.capabilities.links import Link
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers.devices.adopting import has_our_schema
from xm.node.features.peers.network import Network
from xm.node.features.peers.sending import call_patiently
from xm.store.outbox.joining import count_purged, has_history_before_schema
from xm.types.peers import HomeSpace, Meeting, News


async def meetings(call: Call, network: Network, link: Link, news: News, left_out: set[str]) -> list[Meeting]:
    """A conversation goes with the space that it is beside. What else the user should know is in notices."""
    core, counts = call.core, await _counts(network, link)
    there = {each["name"]: each for each in news["spaces"] if not each["beside"]}
    left_out = {*left_out, *core.left_out, *news["left_out"]}
    found: list[Meeting] = []
    for space in core.spaces.all():
        if space.captured_for or ((mirror := core.mirrors.get(space.id)) and not mirror.is_own):
            continue
        here = await call.within(space).read(lambda view: view.count(view.memories))
        same = _same(call, space, there)
        into = there.pop(same["name"])["name"] if same else None
        meeting = Meeting(space=space.name, action="send", into=into, here=here, there=counts.get(into or ""))
        if not left_out.isdisjoint({space.name, into}):
            meeting["action"] = "leave out"
        elif into:
            meeting["action"] = "merge" if here else "receive"
            if counts.get(into) and await _loses_history(call.within(space), network, link, into):
                call.notices.append(
                    f"space '{space.name}': its history from before its last schema change is not merged; "
                    "'xm backup' keeps it"
                )
            if purged := counts.get(into) and await call.within(space).consult(count_purged):
                call.notices.append(
                    f"space '{space.name}': the records that were purged here ({purged:,}) are purged on the "
                    "home node too, if it has them"
                )
        found.append(meeting)
    for name in there:
        found.append(
            Meeting(
                space=name,
                action="leave out" if name in left_out else "receive",
                into=name,
                here=None,
                there=counts.get(name),
            )
        )
    tree = core.capabilities
    if links := sum(
        tree.status(each) == "active" and each.grant.spaces != () for each in tree.managed_by(tree.root)
    ):
        call.notices.append(
            f"this node has made capabilities ({links:,}), which will also show what arrives; "
            "see 'xm cap list'"
        )
    return found


async def _loses_history(call: Call, network: Network, link: Link, into: str) -> bool:
    return await call.consult(has_history_before_schema) and not await has_our_schema(
        call, network, link, into
    )


def _same(call: Call, space: HeldSpace, there: dict[str, HomeSpace]) -> HomeSpace | None:
    """As the home node will decide it."""
    keys = set(call.core.projects.shared_keys(space))
    if project := next((each for each in there.values() if not keys.isdisjoint(each["keys"])), None):
        return project
    named = there.get(space.name)
    return None if named and keys and named["keys"] else named


async def _counts(network: Network, link: Link) -> dict[str, int]:
    counts, cursor = dict[str, int](), None
    while True:
        page = await call_patiently(network, link, "space.list", {"limit": 1_000, "cursor": cursor}, {})
        counts |= {each["name"]: each.get("records", 0) for each in page["items"]}
        if not (cursor := page["next"]):
            return counts
