"""The sizes and switches of the networks, as a weight file stores them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ModelConfig:
    """What decides the parameter tree and its meaning. The defaults are the paper's."""

    width: int = 512
    heads: int = 16
    expansion: int = 4  # hidden width of a block's feed-forward layer, in widths
    pre_norm: bool = False
    biases: bool = True
    number_width: int = 64  # embedding of one sign, mantissa or exponent token of a point
    embedder_width: int = 2112  # hidden layer of the point embedder: 3 * 11 tokens of 64
    numeric_layers: int = 8
    symbolic_layers: int = 8
    symbolic_nodes: int = 0  # read a formula as a tree of up to so many nodes. 0 reads its tokens.
    pool_heads: int = 1
    latent: int = 512
    cosine: bool = False  # unit latents and a learnt temperature, or raw latents and 1
    memory: int = 200  # length of the sequence that the mapping network makes of a latent
    decoder_layers: int = 16
    decoder_width: int = 0  # 0 is the encoders' width. Its heads are as wide as theirs.
    digitwise: bool = False  # a mantissa's embedding and logit are sums over its four digits

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 0 if name in ("decoder_width", "symbolic_nodes") else 1
            if not isinstance(value, bool) and value < least:
                raise ValueError(f"model.{name} must be at least {least}, not {value}.")
        if self.width % self.heads:
            raise ValueError(
                f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})."
            )
        if self.decoder_width % (head := self.width // self.heads):
            raise ValueError(f"model.decoder_width must be a multiple of a head's width, {head}.")

    @property
    def of_decoder(self) -> "ModelConfig":
        """The config as the decoder's layers read it."""
        width = self.decoder_width or self.width
        return replace(self, width=width, heads=self.heads * width // self.width)


@dataclass(frozen=True)
class ComputeConfig:
    """How the networks are computed. The same weights serve every choice."""

    dtype: str = "float32"  # of the activations; parameters stay float32
    remat: bool = False  # recompute each block in the backward pass, to save memory
    fused_attention: bool = False  # cuDNN's kernel: NVIDIA GPUs, bfloat16 and even lengths

    def __post_init__(self) -> None:
        if self.dtype not in ("float32", "bfloat16"):
            raise ValueError(f"compute.dtype must be float32 or bfloat16, not {self.dtype!r}.")
        if self.fused_attention and self.dtype != "bfloat16":
            raise ValueError("compute.fused_attention needs compute.dtype=bfloat16.")
