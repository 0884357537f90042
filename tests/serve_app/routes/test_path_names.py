"""Room and camera names that look equal are equal."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.schemas.names import clean_name
from tests.service.samples import T0, add_leased_camera, write_past_intervals

NAME = "Salle \u00e9"
SPELLINGS = [
    "Salle e\u0301",
    "Salle\u00a0\u00e9",
    "Sal\u200ble \u00e9\ufeff",
    "Salle  \u00e9\u00a0",
]


def add_camera(api, camera_id, room):
    return api.post("/v1/cameras", json={"id": camera_id, "room": room, "url": "simulated"})


@given(st.text() | st.text(" e\u0301\u200b\u00a0"))
def test_cleaning_is_idempotent(text):
    assert clean_name(clean_name(text)) == clean_name(text)


def test_all_spellings_refer_to_one_room_and_camera(api):
    camera = add_camera(api, SPELLINGS[0], SPELLINGS[1]).json()
    assert (camera["id"], camera["room"]) == (NAME, NAME)
    token = api.post("/v1/tokens", json={"name": "ann", "rooms": [NAME]}).json()["token"]
    for spelling in SPELLINGS:
        assert add_camera(api, spelling, "7b").status_code == 409
        assert api.patch(f"/v1/cameras/{spelling}", json={"room": spelling}).json()["room"] == NAME
        headers = {"Authorization": f"Bearer {token}"}
        assert api.get(f"/v1/rooms/{spelling}/intervals", headers=headers).status_code == 200
    assert add_camera(api, "\u200b", "7b").status_code == 422


@pytest.mark.parametrize("stored_name", SPELLINGS[:3])
def test_name_that_was_stored_uncleaned_stays_reachable(api, store, stored_name):
    add_leased_camera(store, stored_name, stored_name)
    write_past_intervals(store, stored_name, T0, 2)
    for name in (stored_name, NAME):
        assert api.get(f"/v1/cameras/{name}").json()["id"] == stored_name
        assert len(api.get(f"/v1/rooms/{name}/intervals").json()["items"]) == 2
    assert add_camera(api, "second", NAME).json()["room"] == stored_name


def test_two_stored_rooms_that_look_equal_stay_separate(api, store):
    write_past_intervals(store, NAME, T0, 1)
    write_past_intervals(store, SPELLINGS[1], T0, 2)
    responses = [api.get(f"/v1/rooms/{name}/intervals").json() for name in (NAME, SPELLINGS[1])]
    assert [len(response["items"]) for response in responses] == [1, 2]
