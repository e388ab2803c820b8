"""The node's settings, for its local owner."""

from xm.errors import InvalidInput
from xm.node.core import config
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import NoArguments
from xm.store.read.serialize import Json


class Named(Arguments):
    name: str


class Assignment(Named):
    value: str | bool | int | float


@operation("config.list", reach="owner")
async def listing(access: Access, args: NoArguments) -> Json:
    items = await access.in_thread(lambda: config.describe(access.node.home, config.Config.model_fields))
    access.notices += filter(None, [_problem(access)])
    return {"items": items, "total": len(items), "next": None}


@operation("config.get", reach="owner")
async def get(access: Access, args: Named) -> Json:
    return await _report(access, config.setting_name(args.name))


@operation("config.set", changes=True, reach="owner")
async def assign(access: Access, args: Assignment) -> Json:
    name = config.setting_name(args.name)
    if isinstance(value := args.value, str) and not (value := value.strip()):
        raise InvalidInput(f"the value is empty; to go back to the default, run 'xm config unset {name}'")
    await access.in_thread(lambda: config.store(access.node.home, name, value))
    access.detail = name
    return await _report(access, name)


@operation("config.unset", changes=True, reach="owner")
async def unset(access: Access, args: Named) -> Json:
    """Also takes out of the file a name that is no setting, since that is how a typing error is mended."""
    was_there = await access.in_thread(lambda: config.store(access.node.home, args.name, None))
    if was_there and config.folded(args.name) not in config.Config.model_fields:
        access.notices += filter(None, [_problem(access)])
        return {"name": args.name, "value": None, "source": "default", "secret": False}
    name = access.detail = config.setting_name(args.name)
    return await _report(access, name)


def _problem(access: Access) -> str | None:
    settings = access.node.settings
    settings.current()
    return settings.problem and f"no setting is in force until this is mended: {settings.problem}"


async def _report(access: Access, name: str) -> Json:
    (item,) = await access.in_thread(lambda: config.describe(access.node.home, [name]))
    if item["source"] == "environment":
        access.notices.append(
            f"{config.variable(name)} in the daemon's environment overrides the file; "
            "to use the file, unset the variable and run 'xm daemon restart'"
        )
    access.notices += filter(None, [_problem(access)])
    return item
