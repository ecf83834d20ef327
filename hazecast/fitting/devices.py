"""Where torch computes, and in which precision."""

import torch

from hazecast.cpus import usable_cpus
from hazecast.errors import HazecastError


def torch_device(name: str) -> torch.device:
    """`name` is auto, cpu or cuda."""
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()))
    if name == "cuda" and not torch.cuda.is_available():
        raise HazecastError("--device cuda was given, but torch finds no CUDA device.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.dtype | None:
    """The half-size type that the hardware multiplies natively. Emulating one is slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None
