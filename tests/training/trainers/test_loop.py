import pytest
import torch

from classpulse.training.trainers import loop


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
    config = loop.TrainingConfig("linear", step_count=20, learning_rate=0.1, weight_decay=0)

    def train_network(directory, interrupt_after=None):
        """Return the weights and the number of steps executed."""
        torch.manual_seed(0)
        network, calls = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(3, 1)), []

        def compute_loss(rng):
            if len(calls) == interrupt_after:
                raise KeyboardInterrupt
            calls.append(None)
            return network(torch.from_numpy(rng.random((4, 3), "float32"))).float().square().mean()

        directory.mkdir(exist_ok=True)
        loop.Trainer(directory, 1, 1, torch.device("cpu")).fit_network(
            network, compute_loss, config
        )
        return network[1].weight.tolist(), len(calls)

    with pytest.raises(KeyboardInterrupt):
        train_network(tmp_path / "interrupted", interrupt_after=7)
    expected_weights, _ = train_network(tmp_path / "uninterrupted")
    assert train_network(tmp_path / "interrupted") == (expected_weights, 13)
