"""Train a small speaker network, by teaching it to give CAM++'s embeddings.

    python recipes/distilled_network.py pack DATA WORK [BULK ...]
    python recipes/distilled_network.py train WORK TEACHER [--lessons N] [--batches N] [--batch N]
    python recipes/distilled_network.py export WORK OUT

DATA is the folder of test data, each BULK a folder of more speech that needs no labels, and TEACHER the ONNX file of
CAM++. WORK is a new folder, which then holds voices. `train` needs only WORK and TEACHER, so it can run on another
machine. It uses a GPU if there is one, and goes on from its checkpoint if it is started again.
"""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from distil.conditions import Conditions
from distil.exam import Exam
from distil.export import exported
from distil.learning import Learner
from distil.lessons import Lessons
from distil.plan import Plan
from distil.shards import sources, write_shards
from distil.speech import Speech
from distil.student import Shape, Student
from distil.teacher import load_teacher
from safetensors.torch import load_file, save

from voxfuse.files import written_whole
from voxfuse.jobs import Job
from voxfuse.parallel import Processes, usable_cores

_LESSONS_BETWEEN_CHECKPOINTS = 20


def pack(data: Path, work: Path, bulk: list[Path]) -> None:
    with Processes() as executor:
        write_shards(sources(data, bulk), work / "shards", Job(executor))


def train(work: Path, teacher: Path, plan: Plan) -> None:
    """Leave the student's weights in ``work``."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(max(1, usable_cores() // 2))  # for each of the two threads of the training
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if device.type == "cuda" else "highest")
    learner, checkpoint = Learner(plan, device), work / "checkpoint.pt"
    if checkpoint.exists():
        state = torch.load(checkpoint, device)
        if state["plan"] != asdict(plan):
            raise SystemExit(f"{checkpoint} is of another plan. Give the same options, or delete it.")
        learner.load_state_dict(state)
    with Processes() as executor:
        speech = Speech.load(sorted(work.glob("shards/*.safetensors")), device, Job(executor, seed=plan.seed))
    conditions = Conditions(speech, min(16 * plan.batch, 2048), np.random.default_rng(plan.seed))
    exam, lessons = Exam(speech, conditions), Lessons(speech, load_teacher(teacher, device), plan.batch)

    started = time.monotonic()
    for _, distance, error in learner.train(lessons, conditions):
        if learner.lessons_done % _LESSONS_BETWEEN_CHECKPOINTS == 0 or learner.lessons_done == plan.lessons:
            with written_whole(checkpoint) as draft:
                torch.save({"plan": asdict(plan), **learner.state_dict()}, draft)
            with written_whole(work / "student.safetensors") as draft:
                draft.write_bytes(save({name: own.contiguous() for name, own in learner.student.state_dict().items()}))
            rates, seconds = exam.error_rates(learner.student.eval()), time.monotonic() - started
            figures = f"cosine {1 - distance:.3f}, error of frames {error:.3f}, EER {rates}"
            print(f"lesson {learner.lessons_done}, {seconds:.0f} s: {figures}", flush=True)


def export(work: Path, out: Path) -> None:
    student = Student(Shape())
    student.load_state_dict(load_file(work / "student.safetensors"))
    with written_whole(out) as draft:
        draft.write_bytes(exported(student))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    stages = parser.add_subparsers(dest="stage", required=True)
    for stage, paths in {"pack": ("data", "work"), "train": ("work", "teacher"), "export": ("work", "out")}.items():
        stage_parser = stages.add_parser(stage)
        for name in paths:
            stage_parser.add_argument(name, type=Path)
    stages.choices["pack"].add_argument("bulk", type=Path, nargs="*")
    for name in ("lessons", "batches", "batch"):
        stages.choices["train"].add_argument(f"--{name}", type=int, default=getattr(Plan, name))
    args = parser.parse_args()
    if args.stage == "pack":
        pack(args.data, args.work, args.bulk)
    elif args.stage == "train":
        train(args.work, args.teacher, Plan(args.lessons, args.batches, args.batch))
    else:
        export(args.work, args.out)


if __name__ == "__main__":
    main()
