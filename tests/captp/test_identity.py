"""Identities and node ids, and keeping secrets out of reprs."""

import pytest

from xm.captp import Broken, Identity, Record, Symbol, node_id_of, public_key_of, verify


def test_an_identity_survives_its_pem():
    identity = Identity.generate()
    restored = Identity.from_pem(identity.to_pem())
    assert public_key_of(restored.node_id) == identity.public_key
    assert verify(identity.public_key, restored.sign(b"data"), b"data")
    assert not verify(identity.public_key, restored.sign(b"data"), b"other")
    assert not verify(b"short", b"", b"data")


def test_a_damaged_pem_is_a_value_error():
    with pytest.raises(ValueError, match="PEM"):
        Identity.from_pem(Identity.generate().to_pem()[:60])


def test_a_node_id_is_unpadded_lower_case_base32():
    assert node_id_of(b"\xff" * 32) == "7" * 51 + "q"


@pytest.mark.parametrize("text", ["", "a" * 51, "A" * 52, "a" * 51 + "b", "a" * 52 + "\n", "1" * 51 + "a"])
def test_a_key_has_only_one_spelling(text):
    with pytest.raises(ValueError, match="node id"):
        public_key_of(text)


def test_reprs_hold_no_secrets():
    assert "SECRET" not in repr([Record(Symbol("ocapn-sturdyref"), [b"SECRET"]), Broken("no SECRET")])
