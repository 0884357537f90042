import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from classpulse.models.card import DEFAULT_MODEL_PATH, read_card
from classpulse.models.recognizer import Recognizer


def read_metadata(path):
    with safe_open(path, "pt") as file:
        return file.metadata()


@pytest.mark.parametrize("name", ["classroom", "teacher", "gestures"])
def test_save_preserves_tensor_keys_and_card(tmp_path, name):
    original, saved = DEFAULT_MODEL_PATH.with_stem(name), tmp_path / "model.safetensors"
    Recognizer.load(original).save(saved)
    torch.testing.assert_close(load_file(saved), load_file(original), rtol=0, atol=0)
    assert read_card(saved) == read_card(original)


def test_tensor_keys_of_0_1_0_load(tmp_path):
    tensors = {
        key.replace("network.", "stagcn."): tensor
        for key, tensor in load_file(DEFAULT_MODEL_PATH).items()
    }
    assert {key.split(".")[0] for key in tensors} >= {"stagcn", "finder", "cue"}
    save_file(tensors, tmp_path / "model.safetensors", read_metadata(DEFAULT_MODEL_PATH))
    torch.testing.assert_close(
        Recognizer.load(tmp_path / "model.safetensors").state_dict(),
        Recognizer.load(DEFAULT_MODEL_PATH).state_dict(),
    )
