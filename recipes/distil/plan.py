"""How the student is trained."""

from dataclasses import dataclass

from distil.student import Shape


@dataclass(frozen=True)
class Plan:
    """The defaults made the network that ships. A pair holds a setting's values at the start and at the end.

    Parameters
    ----------
    lessons, batches, batch : int
        There are so many lessons, each of so many batches of so many new voices.
    hearings : int
        How often the student hears each voice.
    speeds, reshaped : float
        How far new voices are from the real ones: see ``Lessons.make``.
    degraded : pair of float
        The share of a batch that is heard in random conditions. The rest is as the teacher heard it.
    frames, hints : pair of float
        The weights of giving the frames that the teacher pools, and of giving each of its earlier stages.
    contrast, temperature : float
        The weight of telling a lesson's voices apart as the teacher does, and how sharply that is judged.
    rate, decay : float
        The highest learning rate, and the decay of the weights.
    """

    lessons: int = 160
    batches: int = 16
    batch: int = 128
    hearings: int = 3
    speeds: float = 0.22
    reshaped: float = 0.6
    degraded: tuple[float, float] = (0.4, 0.75)
    frames: tuple[float, float] = (24.0, 6.0)
    hints: tuple[float, float] = (8.0, 0.3)
    contrast: float = 0.1
    temperature: float = 0.06
    rate: float = 3e-3
    decay: float = 0.08
    seed: int = 0
    shape: Shape = Shape()

    @property
    def steps(self) -> int:
        """In a lesson."""
        return self.batches * self.hearings

    def rate_at(self, progress: float) -> float:
        """It rises for the first 1% of the training, and then falls in a straight line."""
        return self.rate * min(progress / 0.01, 1 - progress)


def between(pair: tuple[float, float], progress: float) -> float:
    """A setting moves by equal ratios, as ``progress`` goes from 0 to 1."""
    return pair[0] ** (1 - progress) * pair[1] ** progress
