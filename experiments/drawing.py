"""What the figures of properties and latents share: t-SNE maps, and small files."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

TITLES = {
    "non_convexity": "Non-convexity ratio",
    "upwardness": "Upwardness",
    "mean_of_y": "Mean of scaled y",
    "oscillations": "Log oscillations",
}


def embed(latents: np.ndarray) -> np.ndarray:
    """The t-SNE map of some latents."""
    perplexity = min(30, len(latents) / 4)
    # Its threads spin while they wait for each other, which on a busy machine is many times slower.
    with threadpool_limits(1):
        return TSNE(perplexity=perplexity, random_state=0).fit_transform(latents.astype(np.float32))


def paint(
    axes: Axes,
    places: np.ndarray,
    values: np.ndarray,
    label: str | None = None,
    side: str = "right",
) -> None:
    """A map coloured by numbers or by names, with a key if it has a label."""
    axes.set(xticks=[], yticks=[])
    if values.dtype.kind == "U":
        for name in np.unique(values):
            axes.scatter(*places[values == name].T, s=7, linewidths=0, label=name)
        axes.legend(title=label, markerscale=2.5, loc="center left", bbox_to_anchor=(1, 0.5))
        return
    dots = axes.scatter(*places.T, c=values, s=7, linewidths=0)
    if label:
        axes.figure.colorbar(dots, ax=axes, label=label, location=side)


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which takes a third of the room."""
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
