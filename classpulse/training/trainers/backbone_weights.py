"""Pretrained backbone weights, from the models directory or from Hugging Face."""

from safetensors.torch import load_file
from torch import Tensor

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings


def load_backbone_weights(name: str, settings: Settings) -> dict[str, Tensor]:
    """Read `<models_dir>/<name>.safetensors` if it exists, else download `timm/<name>`."""
    file_name = f"{name}.safetensors"
    if settings.models_dir and (settings.models_dir / file_name).is_file():
        return load_file(settings.models_dir / file_name)
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except (OSError, OverflowError) as error:
        raise ClasspulseError(
            f"Cannot download timm/{name} from huggingface.co ({error}). Save its "
            f"model.safetensors as {file_name} in the directory CLASSPULSE_MODELS_DIR."
        ) from None
