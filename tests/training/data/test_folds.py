from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from classpulse.schemas.behaviors import LABELS
from classpulse.training.data.dataset import Dataset
from classpulse.training.data.folds import make_folds
from classpulse.training.data.footage import Footage, Person


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(LABELS)), max_size=40),
    st.integers(0, 10_000),
)
def test_every_room_is_held_out_exactly_once(examples, seed):
    footage = [
        Footage(
            kind="still",
            path=Path(),
            group=str(room),
            people={0: [Person(behavior=behavior, instance="")]},
        )
        for room, behavior in [*examples, (0, "other"), (1, "other")]
    ]
    dataset = Dataset(labels=list(LABELS), detector=None, seed=0, tiles=0, footage=footage)
    folds = make_folds(dataset, {}, 4, "room", seed)
    assert all(fold.units for fold in folds)
    held_out_rooms = sorted(room for fold in folds for room in fold.units)
    assert held_out_rooms == sorted({item.group for item in footage})
