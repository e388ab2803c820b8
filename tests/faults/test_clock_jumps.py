from contextlib import closing

from node.features.consolidation.rig import Clock

from .ledger import Ledger, refused


def test_the_last_write_wins_and_no_link_comes_back_wherever_the_clock_jumps(new_node, tmp_path):
    clock = Clock(tmp_path / "offset")
    node = new_node(env=clock.env).start()
    with closing(Ledger(node, tmp_path)) as ledger:
        brief = ledger.parts.call("cap.attenuate", permissions=["read"], ttl="1h")["id"]
        with node.client(cap=brief) as holder:
            assert holder.get("tally")
            for number, days in enumerate([2, -400, 4_000, -3_601, -0.001]):
                clock.advance(days=days)
                assert "expired" in refused(lambda: holder.get("tally"))
                for kind in ("write", "revocation", "write"):
                    ledger.do(kind)
                if number % 2:
                    node.kill()
                    node.start()
                ledger.check()
        events = ledger.parts.history("tally")["items"]
        assert [each["properties"]["last"] for each in events] == ["none", *ledger.lots]
        ledger.do("migration")
        ledger.check_everything()
