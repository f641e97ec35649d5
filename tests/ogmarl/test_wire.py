import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogmarl import limits
from ogmarl.codec import decode_array, encode_array
from ogmarl.errors import BadPeer
from ogmarl.mqtt import Seals
from ogmarl.v1.step_pb2 import Action

SEALS = Seals({"mine": b"a" * 32, "yours": b"b" * 32})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_arrays_survive_the_round_trip(values):
    assert decode_array(encode_array(np.array(values)), len(values), "x").tolist() == values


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
