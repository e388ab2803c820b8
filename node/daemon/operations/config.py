"""The node's settings, for its local owner."""

from xm.errors import InvalidInput
from xm.node.core import config
from xm.node.core.call import Call
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.store.read.listing import only_page
from xm.types.common import Named, NoArguments, Page
from xm.types.daemon import Assignment, Setting


@owner_operation("config.list")
async def listing(call: Call, args: NoArguments, node: Node) -> Page[Setting]:
    items = await call.in_thread(lambda: config.describe(call.core.home, config.Config.model_fields))
    call.notices += filter(None, [_problem(call)])
    return only_page(items)


@owner_operation("config.get")
async def get(call: Call, args: Named, node: Node) -> Setting:
    return await _report(
        call, config.OPTIONS if config.option_in(args["name"]) else config.setting_name(args["name"])
    )


@owner_operation("config.set", changes=True)
async def assign(call: Call, args: Assignment, node: Node) -> Setting:
    entry = config.option_in(args["name"])
    name = config.OPTIONS if entry else config.setting_name(args["name"])
    if isinstance(value := args["value"], str) and not (value := value.strip()):
        raise InvalidInput(f"the value is empty; to go back to the default, run 'xm config unset {name}'")
    store = config.store_option if entry else config.store
    await call.in_thread(lambda: store(call.core.home, entry or name, value))
    call.logged.detail = name
    return await _report(call, name)


@owner_operation("config.unset", changes=True)
async def unset(call: Call, args: Named, node: Node) -> Setting:
    """Also takes out of the file a name that is no setting, since that is how a typing error is mended."""
    if entry := config.option_in(args["name"]):
        await call.in_thread(lambda: config.store_option(call.core.home, entry, None))
        return await _report(call, config.OPTIONS)
    was_there = await call.in_thread(lambda: config.store(call.core.home, args["name"], None))
    if was_there and config.folded(args["name"]) not in config.Config.model_fields:
        call.notices += filter(None, [_problem(call)])
        return {"name": args["name"], "value": None, "source": "default", "secret": False}
    name = call.logged.detail = config.setting_name(args["name"])
    return await _report(call, name)


def _problem(call: Call) -> str | None:
    settings = call.core.settings
    settings.current()
    return settings.problem and f"no setting is in force until this is mended: {settings.problem}"


async def _report(call: Call, name: str) -> Setting:
    (item,) = await call.in_thread(lambda: config.describe(call.core.home, [name]))
    if item["source"] == "environment":
        call.notices.append(
            f"{config.variable(name)} in the daemon's environment overrides the file; "
            "to use the file, unset the variable and run 'xm daemon restart'"
        )
    call.notices += filter(None, [_problem(call)])
    return item
