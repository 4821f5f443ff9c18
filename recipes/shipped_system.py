"""Train the system that ships with voxfuse.

    python recipes/shipped_system.py DATA OUT [--cache FOLDER]

DATA is the folder of test data. The populations fall into three folds. Each is scored by experts that were fitted
without it, and the calibration is fitted on those scores: a projection flatters the people whom it has heard. The
experts that ship are fitted on all three. A stage is run again whenever its data, its models or its code change.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from populations import FOLDS, background_populations, fold_of, language_of, populations, takes
from stages import Result, cached, digest_of

import voxfuse
from voxfuse.experts import EXPERTS
from voxfuse.experts.background import Background
from voxfuse.files import written_whole
from voxfuse.jobs import Job
from voxfuse.parallel import Processes
from voxfuse.pipeline import System, TrainedExpert, TrainedSystem, pack_system
from voxfuse.runtime.embedder import Embedder
from voxfuse.training.populations import ObservedHalf, Population, observe_population
from voxfuse.training.train import calibrated, fit_experts
from voxfuse.training.trials import Scored, score_population

_PACKAGE = Path(voxfuse.__file__).parent
_LISTENING = ("audio", "augment", "features", "frontend", "models", "runtime", "experts", "backend/projection.py")
_LISTENING += ("data/speech-detector.safetensors", "data/campplus-ranges.safetensors")
_OBSERVING = ("pipeline/system.py", "training/populations.py", "training/trials.py")


class Trials(NamedTuple):
    """A population's trials, by experts that were fitted without its fold."""

    population: Population
    fold: int
    scored: Scored


@dataclass(frozen=True)
class Recipe:
    """The stages of the training. The costly ones are kept in ``cache``, which then holds voices."""

    data: Path
    cache: Path
    job: Job

    @cached_property
    def model(self) -> Embedder:
        return Embedder(self.data / "models/campplus.onnx")

    @cached_property
    def experts(self) -> list[System]:
        """Without each fold in turn, and then with all."""
        by_kind = {kind: cached(self.cache, kind, self._inputs, partial(self._fitted, kind)) for kind in EXPERTS}
        folds = range(FOLDS + 1)
        return [System(TrainedSystem({kind: own[n] for kind, own in by_kind.items()}), self.model) for n in folds]

    @cached_property
    def trials(self) -> list[Trials]:
        found, languages = [], set(language_of(self.data).values())
        for population in populations(self.data):
            scored = self.observed_by_experts("trials", population, partial(self._scored, population))
            scored = scored.relabelled("neural") if population.name in languages else scored
            found.append(Trials(population, self._folds[population.name], scored))
        return found

    def halves(self, population: Population) -> list[ObservedHalf]:
        """The population as its fold's experts observe it."""
        observe = partial(observe_population, self.experts[self._folds[population.name]], population, self.job)
        return self.observed_by_experts("halves", population, observe)

    def system(self, without: int = FOLDS) -> TrainedSystem:
        """The system that ships, or one that knows nothing of a fold."""
        fit = partial(calibrated, self.experts[without], [own.scored for own in self.trials if own.fold != without])
        code = digest_of([Path(__file__), *(_PACKAGE / part for part in ("backend", "pipeline", "training"))])
        return self.observed_by_experts("system", (without, code), fit)

    def observed_by_experts(self, name: str, inputs: Any, make: Callable[[], Result]) -> Result:
        """A stage that depends on the experts, and on further ``inputs``."""
        return cached(self.cache, name, (self._inputs_of_experts, inputs), make)

    def _fitted(self, kind: str) -> list[TrainedExpert]:
        found, config = background_populations(self.data), {kind: EXPERTS[kind].config_type()}
        background = Background([e for own in found for e in own.entries], self.job, self.model, takes(self.data))
        held = (
            [e.speaker for own in found if self._folds[own.name] == n for e in own.entries] for n in range(FOLDS + 1)
        )
        return [fit_experts(background.without(speakers), config).experts[kind] for speakers in held]

    def _scored(self, population: Population) -> Scored:
        return score_population(self.experts[self._folds[population.name]], self.halves(population))

    @cached_property
    def _folds(self) -> dict[str, int]:
        return fold_of(self.data)

    @cached_property
    def _inputs(self) -> tuple:
        files = [self.data / "corpora", self.model.path, *(_PACKAGE / part for part in _LISTENING)]
        return digest_of(files), self._folds, takes(self.data), self.job.seed

    @cached_property
    def _inputs_of_experts(self) -> tuple:
        code = digest_of(_PACKAGE / part for part in _OBSERVING)
        return self._inputs, code, [system.fingerprint for system in self.experts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=Path(".bench"))
    args = parser.parse_args()
    with Processes() as executor, written_whole(args.out) as draft:
        draft.write_bytes(pack_system(Recipe(args.data.resolve(), args.cache, Job(executor)).system()))


if __name__ == "__main__":
    main()
