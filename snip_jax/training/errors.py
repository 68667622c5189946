"""How a run that has started says that it cannot go on."""


class TrainingError(RuntimeError):
    """A dead worker, a full disk or a loss that is not finite. The last checkpoint is intact."""


def first_line(error: BaseException) -> str:
    """A library's error, without the pages of context that some of them attach."""
    return (str(error) or type(error).__name__).splitlines()[0].partition(" [")[0][:300]
