from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ogmarl import limits
from ogmarl.contract.codec import decode_array, encode_array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.policy import Policy
from ogmarl.errors import BadPeer
from ogmarl.runtime.mqtt import Seals
from ogmarl.v1.step_pb2 import Action
from tests.support.policies import constant_policy

SEALS = Seals({"mine": b"a" * 32, "yours": b"b" * 32})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_arrays_survive_the_round_trip(values):
    assert decode_array(encode_array(np.array(values)), len(values), "x").tolist() == values


@given(st.binary(max_size=40), st.integers(0, 4))
def test_any_bytes_are_finite_numbers_or_refused(data, size):
    with suppress(BadPeer):
        assert np.isfinite(decode_array(data, size, "x")).sum() == size


@settings(max_examples=500)
@given(st.data())
def test_damaged_policies_act_or_are_refused(data):
    team = Equilibrium.pure({"a": constant_policy(1)})
    kind, content = data.draw(st.sampled_from([(Equilibrium, team), (Policy, team.draw(0)["a"])]))
    content = bytearray(content.to_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.sampled_from(b"0129FI\x00\x7f\xff"))
    try:
        read = kind.from_bytes(bytes(content))
    except ValueError:
        return
    for policy in read.draw(0).values() if kind is Equilibrium else [read]:
        assert np.isfinite(policy.act(np.zeros(1))).all()


def test_a_sealed_message_opens_on_its_own_topic_alone():
    message = Action(step=3, action=b"left a bit")
    sealed = SEALS.seal("mine", message)
    assert b"left a bit" not in sealed
    assert SEALS.unseal("mine", sealed, Action) == message
    for topic in ("yours", "unknown"):
        with pytest.raises(BadPeer, match="not sealed with that topic's key"):
            SEALS.unseal(topic, sealed, Action)


@given(st.binary(max_size=60))
def test_a_forged_message_is_refused(payload):
    with pytest.raises(BadPeer):
        SEALS.unseal("mine", payload, Action)


def test_an_oversized_message_is_refused():
    with pytest.raises(BadPeer, match="larger than"):
        SEALS.unseal("mine", SEALS.seal("mine", Action(action=bytes(limits.MQTT_BYTES))), Action)
