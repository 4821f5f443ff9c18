"""The recipe of the distilled network, from the corpora to the ONNX file, at a tiny size."""

import shutil

import numpy as np
import pytest
from support import heard

torch = pytest.importorskip("torch", reason="install voxfuse[recipes]")

import distilled_network as recipe  # noqa: E402
from distil import shards, sound  # noqa: E402
from distil.batches import batch_of  # noqa: E402
from distil.conditions import Conditions  # noqa: E402
from distil.learning import Learner  # noqa: E402
from distil.lessons import VOICE_SAMPLES, Lesson  # noqa: E402
from distil.plan import Plan  # noqa: E402
from distil.speech import Speech  # noqa: E402
from distil.student import Shape, Student  # noqa: E402
from distil.targets import Targets  # noqa: E402
from distil.teacher import STAGES, IntegerTeacher, Taught, TorchTeacher  # noqa: E402
from populations import unheard_speakers  # noqa: E402
from safetensors.torch import load_file  # noqa: E402

from voxfuse.audio import RATE, Audio  # noqa: E402
from voxfuse.jobs import Job  # noqa: E402
from voxfuse.parallel import Local  # noqa: E402
from voxfuse.runtime.embedder import Embedder, ModelSpec  # noqa: E402
from voxfuse.runtime.network import Network  # noqa: E402

PLAN = Plan(lessons=3, batches=2, batch=6, hearings=2)


def speech_and_fbank(frames):
    samples = sound.at_level(torch.from_numpy(heard("it-1").samples[None, : sound.samples_of(frames)]))
    fbank = sound.filter_bank(samples, torch.tensor([[False]]))
    return Audio(samples[0].numpy(), RATE), fbank


@pytest.fixture(scope="module")
def work(shared, tmp_path_factory):
    found, folder = shards.sources(shared, []), tmp_path_factory.mktemp("work")
    train, test, noise = ([own for own in found if own.use == use] for use in ("train", "test", "noise"))
    calls = [own for own in train if own.speaker.startswith("call-")]
    shards.write_shards([*train[-5:], *calls[:2], *test[6:10], *noise[:2]], folder / "shards", Job(Local(1)))
    return folder


def test_it_hears_the_filter_bank_that_voxfuse_gives():
    audio, fbank = speech_and_fbank(200)
    np.testing.assert_allclose(fbank, ModelSpec().batch(ModelSpec().features(audio)), atol=0.01)


def test_the_teacher_in_pytorch_is_the_onnx_model(campplus):
    audio, fbank = speech_and_fbank(400)
    embedding = TorchTeacher(campplus, torch.device("cpu"))(fbank).embeddings[0].numpy()
    assert embedding @ Embedder(campplus, quantise=False).embed_audio(audio) > 0.9999


def test_both_teachers_show_the_same_stages(campplus):
    _, fbank = speech_and_fbank(400)
    stages = (own(fbank).stages[0] for own in (IntegerTeacher(campplus), TorchTeacher(campplus, torch.device("cpu"))))
    correlations = torch.cosine_similarity(*(own - own.mean(0) for own in stages), dim=0)
    assert min(own.median() for own in correlations.split(STAGES)) > 0.85


def test_targets_are_centred_in_each_band_and_uncorrelated():
    torch.manual_seed(0)
    wideband, common = torch.arange(400) % 4 > 0, torch.randn(400, 50, 1)
    taught = Taught(torch.randn(400, 192), torch.randn(400, 50, sum(STAGES)) + common + 9 * wideband[:, None, None])
    stages = Targets(taught, wideband).stages(taught, wideband).float()
    assert max(stages[wideband == own].mean((0, 1)).abs().max() for own in (False, True)) < 0.01
    for stage in stages.flatten(0, 1).split(STAGES, 1):
        np.testing.assert_allclose(np.corrcoef(stage.T.numpy()), np.eye(stage.shape[1]), atol=0.02)
        assert 0.8 < stage.var(0).min() <= stage.var(0).max() < 1.01


def test_what_the_student_hears_is_in_step_with_its_targets(work):
    torch.manual_seed(0)
    speech = Speech.load(sorted(work.glob("shards/*")), torch.device("cpu"), Job(Local(1)))
    rows, wideband = torch.zeros(40, dtype=int), torch.tensor([[True]])
    voice, fbank = speech_and_fbank(400)
    samples = torch.from_numpy(np.resize(voice.samples, VOICE_SAMPLES)).expand(1, 2, -1)
    lesson = Lesson(samples, fbank, wideband, torch.zeros(1, 192), fbank.unflatten(1, (-1, 4)).flatten(2))
    batch = batch_of(lesson, rows, 200, Conditions(speech, 16, np.random.default_rng(0)), degraded=0.75)
    taught = sound.centred(batch.stages.reshape(40, 200, 80))
    np.testing.assert_allclose(batch.fbank[30:], taught[30:], atol=1e-4)
    changes = batch.fbank[:30].diff(dim=1), taught[:30].diff(dim=1)
    assert not torch.allclose(*changes, atol=1)
    assert max(range(-4, 5), key=lambda lag: (changes[0].roll(lag, 1) * changes[1]).sum()) == 0


def test_it_trains_on_nobody_who_tests_or_is_kept_from_it(shared):
    trained_on = [own for own in shards.sources(shared, []) if own.use == "train"]
    assert {own.path.relative_to(shared / "corpora").parts[0] for own in trained_on} == {"background", "volunteers"}
    assert len(unheard := unheard_speakers(shared)) > 400
    assert not unheard & {own.speaker for own in trained_on}


def test_a_run_that_is_cut_off_resumes_to_the_same_file(work, campplus, tmp_path, monkeypatch):
    shutil.copytree(work / "shards", tmp_path / "shards")
    recipe.train(work, campplus, PLAN)
    take = Learner.take
    monkeypatch.setattr(recipe, "_LESSONS_BETWEEN_CHECKPOINTS", 1)
    with monkeypatch.context() as cut_off, pytest.raises(ZeroDivisionError):
        cut_off.setattr(Learner, "take", lambda self, batches: 1 / 0 if self.lessons_done else take(self, batches))
        recipe.train(tmp_path, campplus, PLAN)
    with pytest.raises(SystemExit, match="another plan"):
        recipe.train(tmp_path, campplus, Plan(lessons=4))
    taken = []
    monkeypatch.setattr(Learner, "take", lambda self, batches: taken.append(self.lessons_done) or take(self, batches))
    recipe.train(tmp_path, campplus, PLAN)
    for folder in (work, tmp_path):
        recipe.export(folder, folder / "network.onnx")
    assert taken == [1, 2]
    assert (work / "network.onnx").read_bytes() == (tmp_path / "network.onnx").read_bytes()

    student, (audio, fbank) = Student(Shape()).eval(), speech_and_fbank(300)
    student.load_state_dict(load_file(work / "student.safetensors"))
    embedding = torch.nn.functional.normalize(student(fbank))[0].detach().numpy()
    network, passes, frames = Embedder(work / "network.onnx"), [], Network.frames
    monkeypatch.setattr(Network, "frames", lambda *given: passes.append(1) or frames(*given))
    whole, parts = network.embed_spans(audio, [(0, 1.5), (1, 2.5), (0, 3.1)])
    assert (embedding @ whole > 0.999, parts[2] @ whole > 0.9999, len(passes)) == (True, True, 1)
