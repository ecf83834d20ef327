"""Pretrained GPT-2, loaded through transformers and cut to size."""

from transformers import AutoConfig, GPT2Model
from transformers.utils import logging as transformers_logging

from hazecast.errors import HazecastError
from hazecast.models.gpt2 import Gpt2, Gpt2Shape, LayerShape
from hazecast.models.pruning import Cut, strongest

OUR_NAMES = {
    "ln_1": "attention_norm",
    "attn.c_proj": "attention.merge",
    "ln_2": "mlp_norm",
    "mlp.c_fc": "expand",
    "mlp.c_proj": "contract",
}


def pretrained(source: str, layers: int, tokens: int) -> Gpt2:
    """The first `layers` of the GPT-2 in a folder, or of that name on Hugging Face."""
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type != "gpt2":
            raise HazecastError(f"--backbone must be a GPT-2, and {source} is {config.model_type}.")
        config.n_layer = min(layers, config.n_layer)
        theirs = GPT2Model.from_pretrained(source, config=config, use_safetensors=True).state_dict()
    except (OSError, ValueError) as error:
        raise HazecastError(
            f"Could not load GPT-2 from {source}; without a connection, give --backbone a folder "
            f"with its config.json and model.safetensors ({str(error).splitlines()[0]})"
        ) from error

    ours = {"positions": theirs["wpe.weight"][:tokens]}
    for part in ("weight", "bias"):
        ours[f"norm.{part}"] = theirs[f"ln_f.{part}"]
        for index in range(config.n_layer):
            for old, new in OUR_NAMES.items():
                # transformers keeps GPT-2's matrices as [in, out].
                ours[f"layers.{index}.{new}.{part}"] = theirs[f"h.{index}.{old}.{part}"].t()
            fused = theirs[f"h.{index}.attn.c_attn.{part}"].t().chunk(3)
            for name, weight in zip(("query", "key", "value"), fused, strict=True):
                ours[f"layers.{index}.attention.{name}.{part}"] = weight
    layer = LayerShape(heads=config.n_head, channels=config.n_inner or 4 * config.n_embd)
    shape = Gpt2Shape(
        width=config.n_embd,
        head_size=config.n_embd // config.n_head,
        layers=(layer,) * config.n_layer,
    )
    model = Gpt2(shape, tokens)
    model.load_state_dict(ours)
    return model


def narrowed(model: Gpt2, width: int, heads: int, channels: int) -> Gpt2:
    """Keep the units whose incoming weights are largest.

    Outgoing weights do not count: the largest of those feed the few dimensions in which GPT-2 holds
    huge constants, which would swamp a narrow layer norm.
    """
    incoming = tuple(f"{module}.weight" for module in ("query", "key", "value", "expand"))
    scores = {name: x**2 for name, x in model.state_dict().items() if name.endswith(incoming)}
    counts = {"width": width, "heads": heads, "channels": channels}
    kept = {
        name: strongest(axis.totals(scores), counts[name.rpartition(".")[2]])
        for name, axis in model.axes().items()
    }
    return Cut(kept).of(model)
