import json

import pytest
import trio

from xm import captp

STAFF = {
    "objects": {
        "Person": {
            "fields": {"name": {"type": "str"}, "city": {"type": "str"}, "salary": {"type": "int"}},
            "primary_key": ["name"],
        },
        "Team": {"fields": {"name": {"type": "str"}}, "primary_key": ["name"]},
    },
    "relations": {
        "Membership": {
            "objects": {
                "member": {"type": "Person", "on_delete": "cascade"},
                "team": {"type": "Team", "on_delete": "cascade"},
            }
        }
    },
}


@pytest.fixture
def staff(owner):
    """Ada, in the team Core, and Bo."""
    owner.call("schema.apply", text=json.dumps(STAFF))
    owner.create("Person", {"name": "Ada", "city": "Oslo", "salary": 91})
    owner.create("Person", {"name": "Bo", "city": "Lima"})
    owner.create("Team", {"name": "Core"})
    owner.link("Ada", "Core", "Membership")
    return owner


@pytest.fixture
def new_vat(nursery, tmp_path):
    """Makes bare CapTP peers."""

    async def make(**options):
        identity = captp.Identity.generate()
        pem = tmp_path / f"{identity.node_id}.pem"
        pem.write_bytes(identity.to_pem())

        async def run(task_status):
            async with captp.open_vat(captp.TlsNetlayer(identity, pem), **options) as vat:
                task_status.started(vat)
                await trio.sleep_forever()

        return await nursery.start(run)

    return make
