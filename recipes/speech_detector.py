"""Train the speech detector on sentences, lone words, recorded sounds, music and made-up sounds.

    python recipes/speech_detector.py DATA MUSIC SEGMENTER OUT [--cache FOLDER]

DATA is the folder of test data, MUSIC holds the tracks of asterisk-moh-opsound-wav, and SEGMENTER is pyannote's
segmentation 3.0 as ONNX, which helps to label the sentences. speech_material.py names the speakers, the room and
the kinds of sound that are kept for benchmarks/no_speech.py. The ambient noises are never used either, so that they
stay a fair test of this detector and of recognition in noise.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file
from scipy.special import expit
from speech_examples import FRAMES, example, hard_example
from speech_material import UNSURE, gather

from voxfuse.frontend.vad import CONFIG, Weights, log_odds, segments_of, with_neighbours

WIDTH = 64
BATCH_FRAMES = 2400
STRICT = replace(CONFIG, sure_log_odds=1.5)
"""The network is trained without the surroundings of a span, so it is held to a stricter threshold than in use."""
SPAN_MARGIN = 1.5
"""By how much, in log odds, an example's surest stretch should be on the right side of the threshold."""
Examples = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Round:
    """One run of the optimiser, at a rate that falls to zero."""

    examples: int
    """How many new ones it brings."""
    steps: int
    rate: float
    span_weight: float = 0.0
    """Of the loss on each example's surest stretch, beside the loss on its frames."""


FIRST = Round(examples=48_000, steps=12_000, rate=0.015)
SECOND = Round(examples=28_000, steps=10_000, rate=0.006, span_weight=0.3)


def examples(make: Callable[[np.random.Generator], Examples], seeds: range, cache: Path | None) -> Examples:
    """Features (count, frames, n) and labels (count, frames), one example for each seed."""
    if cache and cache.exists():
        return tuple(np.load(cache).values())
    made = tuple(map(np.stack, zip(*(make(np.random.default_rng(seed)) for seed in seeds), strict=True)))
    if cache:
        np.savez(cache, *made)
    return made


def audible(weights: Weights, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which examples to keep. Speech that is buried too deep would teach the network to hear voices in noise."""
    spoken = (labels == 1).any(1)
    found = np.array([bool(segments_of(log_odds(own, weights), STRICT)) for own in features])
    return found | ~spoken


def span_loss(odds: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's loss on the test by which `segments_of` keeps a span, and its gradient by ``odds``.

    One sure stretch makes a recording count as speech, so the worst moment of a sound matters more than its mean.
    """
    size = round(CONFIG.sure_seconds / CONFIG.hop_seconds)
    means = sliding_window_view(odds, size, axis=1).mean(2)
    within_speech = sliding_window_view(labels == 1, size, axis=1).all(2)
    spoken, silent = within_speech.any(1), ~labels.any(1)
    best = np.where(within_speech | ~spoken[:, None], means, -np.inf).argmax(1)
    rows = np.arange(len(odds))
    sign = np.where(spoken, -1, 1)
    shortfall = SPAN_MARGIN + sign * (means[rows, best] - STRICT.sure_log_odds)
    gradient = np.zeros_like(odds)
    slope = (spoken | silent) * sign * expit(shortfall) / size
    gradient[rows[:, None], best[:, None] + np.arange(size)] = slope[:, None]
    return (spoken | silent) * np.logaddexp(0, shortfall), gradient


def gradients(
    weights: Weights, features: np.ndarray, labels: np.ndarray, span_weight: float
) -> tuple[np.ndarray, Weights]:
    """Each example's loss under ``voxfuse.frontend.vad.log_odds``, and the gradient of their mean."""
    hidden, trace = features, []
    for n, distance in enumerate(CONFIG.dilations):
        inputs = with_neighbours(hidden, distance).reshape(labels.size, -1)
        layer = np.maximum(inputs @ weights[f"w{n}"] + weights[f"b{n}"], 0).reshape(*labels.shape, -1)
        trace.append((inputs, layer > 0))
        hidden = hidden + layer if n else layer
    odds = hidden @ weights["w"] + weights["b"]
    counted = labels != UNSURE
    error = counted * (0.5 + 0.5 * np.tanh(odds / 2) - labels) / np.float32(labels.size)
    losses = np.mean(counted * (np.logaddexp(0, odds) - labels * odds), axis=1)
    if span_weight:
        span_losses, span_error = span_loss(odds, labels)
        losses, error = losses + span_weight * span_losses, error + span_weight / len(labels) * span_error
    found = {"w": np.tensordot(error, hidden, 2), "b": error.sum()}
    back = error[..., None] * weights["w"]
    for n, distance in reversed(list(enumerate(CONFIG.dilations))):
        inputs, active = trace[n]
        local = (back * active).reshape(labels.size, -1)
        found[f"w{n}"], found[f"b{n}"] = inputs.T @ local, local.sum(0)
        if n:
            before, here, after = np.split((local @ weights[f"w{n}"].T).reshape(*labels.shape, -1), 3, -1)
            back = back + here
            back[:, :-distance] += before[:, distance:]
            back[:, distance:] += after[:, :-distance]
    return losses, found


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """A tall ``matrix`` with all its singular values brought to 1, or near 0 if they were negligible."""
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    return matrix @ (vectors / np.sqrt(np.abs(values) + 1e-5 * values[-1] + 1e-30) @ vectors.T)


def first_weights(inputs: int, rng: np.random.Generator) -> Weights:
    """Random weights for frames of ``inputs`` features."""
    weights = {"w": rng.normal(0, 0.02, WIDTH).astype(np.float32), "b": np.zeros(1, np.float32)}
    for n in range(len(CONFIG.dilations)):
        size = 3 * (WIDTH if n else inputs)
        weights[f"w{n}"] = rng.normal(0, 0.7 / np.sqrt(size), (size, WIDTH)).astype(np.float32)
        weights[f"b{n}"] = np.zeros(WIDTH, np.float32)
    return weights


def train(weights: Weights, features: np.ndarray, labels: np.ndarray, plan: Round, rng: np.random.Generator) -> None:
    """Improve ``weights`` in place, by orthogonalised momentum (Muon) for the matrices and Adam for the rest.

    Examples that went badly are drawn more often, and crops are short enough to teach the edges of a clip.
    """
    mean, square = ({name: np.zeros_like(value) for name, value in weights.items()} for _ in range(2))
    recent_loss = np.full(len(labels), 0.2)
    for step in range(plan.steps):
        frames = rng.choice([30, 50, 50, FRAMES, FRAMES])
        appeal = np.sqrt(np.clip(recent_loss, 0.01, 0.3))
        rows = rng.choice(len(labels), BATCH_FRAMES // frames, p=appeal / appeal.sum())
        start = rng.integers(FRAMES - frames + 1)
        crop = np.s_[rows, start : start + frames]
        losses, found = gradients(
            weights, features[crop].astype(np.float32), labels[crop].astype(np.float32), plan.span_weight
        )
        recent_loss[rows] += frames / FRAMES * (losses - recent_loss[rows])
        pace = min((step + 1) / 100, 1 - step / plan.steps)
        for name, gradient in found.items():
            mean[name] += 0.07 * (gradient - mean[name])
            if gradient.ndim == 2:
                weights[name] -= pace * plan.rate * (orthogonalised(mean[name]) + 0.03 * weights[name])
            else:
                square[name] += 0.01 * (gradient**2 - square[name])
                weights[name] -= pace * 0.002 * mean[name] / (np.sqrt(square[name]) + 1e-7)
        if step % 1000 == 0:
            print(f"step {step}: loss {recent_loss.mean():.4f}", flush=True)


def first_round(usual: Examples) -> Weights:
    """Learn what speech is, frame by frame."""
    rng = np.random.default_rng(0)
    weights = first_weights(usual[0].shape[2], rng)
    train(weights, *usual, FIRST, rng)
    return weights


def second_round(weights: Weights, usual: Examples, hard: Examples) -> Weights:
    """Learn to refuse the sounds that come closest to speech."""
    kept = audible(weights, *usual)
    features, labels = (np.concatenate([old[kept], new]) for old, new in zip(usual, hard, strict=True))
    train(weights, features, labels, SECOND, np.random.default_rng(1))
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "music", "segmenter", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the examples from one run to the next")
    args = parser.parse_args()
    material = gather(args.data, args.music, args.segmenter)
    seeds = range(FIRST.examples + SECOND.examples)
    usual = examples(partial(example, material), seeds[: FIRST.examples], args.cache and args.cache / "usual.npz")
    hard = examples(partial(hard_example, material), seeds[FIRST.examples :], args.cache and args.cache / "hard.npz")
    save_file(second_round(first_round(usual), usual, hard), args.out)


if __name__ == "__main__":
    main()
