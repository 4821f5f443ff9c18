"""Train the system that ships with voxfuse.

    python recipes/shipped_system.py DATA OUT [--cache FOLDER]

DATA is the folder of test data. The populations fall into three folds. Each is scored by experts that were fitted
without it, and the calibration is fitted on those scores: a projection flatters the people whom it has heard. The
experts that ship are fitted on all three.
"""

import argparse
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from populations import FOLDS, background_populations, fold_of, language_of, populations, takes

from voxfuse.experts.background import Background
from voxfuse.files import written_whole
from voxfuse.jobs import Job
from voxfuse.parallel import Processes
from voxfuse.pipeline import System, TrainedSystem, pack_system
from voxfuse.runtime.embedder import Embedder
from voxfuse.training.populations import observe_population
from voxfuse.training.train import calibrated, fit_experts
from voxfuse.training.trials import Scored, score_population


@dataclass(frozen=True)
class Recipe:
    """The stages of the training. Each is kept in ``cache``, which then holds voices."""

    data: Path
    cache: Path
    job: Job

    def model(self) -> Embedder:
        return Embedder(self.data / "models/campplus.onnx")

    def cached(self, name: str, make: Callable):
        path = self.cache / f"{name}.pickle"
        if not path.exists():
            self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            with written_whole(path, private=True) as draft:
                draft.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    def experts(self) -> list[TrainedSystem]:
        """Without each fold in turn, and then with all."""

        def fit() -> list[TrainedSystem]:
            found, folds = background_populations(self.data), fold_of(self.data)
            entries = [entry for own in found for entry in own.entries]
            background = Background(entries, self.job, self.model(), takes(self.data))
            held = ([e.speaker for own in found if folds[own.name] == n for e in own.entries] for n in range(FOLDS + 1))
            return [fit_experts(background.without(speakers)) for speakers in held]

        return self.cached("experts", fit)

    def trials(self) -> list[tuple[str, str, int, Scored]]:
        """Each population's name, its simulated environment if any, its fold, and its trials."""

        def score() -> list[tuple[str, str, int, Scored]]:
            systems, folds, found = [System(own, self.model()) for own in self.experts()], fold_of(self.data), []
            for own in populations(self.data):
                system = systems[folds[own.name]]
                scored = score_population(system, observe_population(system, own, self.job))
                found.append((own.name, own.environment.kind if own.environment else "", folds[own.name], scored))
            return found

        languages = set(language_of(self.data).values())
        return [
            (name, kind, fold, own.relabelled("neural") if name in languages else own)
            for name, kind, fold, own in self.cached("trials", score)
        ]

    def system(self, without: int = FOLDS) -> TrainedSystem:
        """The system that ships, or one that knows nothing of a fold."""

        def fit() -> TrainedSystem:
            kept = [own for *_, fold, own in self.trials() if fold != without]
            return calibrated(System(self.experts()[without], self.model()), kept)

        return self.cached(f"system-without-{without}", fit)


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
