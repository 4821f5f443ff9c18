"""The page, used as a person would, also when replies are slow or fail."""

import json
import os
import re
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from browsing import Visitor, add_crowd, long_timeline, page_in
from playwright.sync_api import expect, sync_playwright
from serving import IDENTIFY_KEY, KEY, served
from support import clip, heard, sphere, wav

from voxfuse.audio import RATE
from voxfuse.audio.encode import encoded

BROWSER = os.environ.get("VOXFUSE_TEST_BROWSER", "chromium")
HOSTILE = "<img src=x onerror=alert(1)>"
PHONE = (360, 740)
VERDICTS, FILES, LANES = ".verdict h2", ".answer > .item strong", ".lane strong"
SUBTITLES = (
    "talk.srt",
    "1\n00:00:00,500 --> 00:00:04,500\nBonjour à tous\n\n2\n00:00:06,500 --> 00:00:09,500\n1 < 2 & so on\n".encode(),
)


@cache
def talk(name="talk.wav"):
    """June, and from 6 s a stranger."""
    june = heard("fr-5").samples
    return name, wav(np.r_[june, np.zeros(6 * RATE - len(june)), heard("ru-3", "ru-4").samples])


@pytest.fixture(scope="module")
def visitors(tmp_path_factory):
    """Gives the one visitor of each browser. Each test's service has a port, and so a cookie, of its own."""
    microphone = tmp_path_factory.mktemp("browser") / "microphone.wav"
    microphone.write_bytes(wav(heard("it-5", "it-6").samples))
    with sync_playwright() as playwright:
        yield cache(lambda name: Visitor(page_in(playwright, name, microphone)))


@pytest.fixture
def visit(visitors, home):
    with ExitStack() as stack:

        def arrive(screen="", *, browser=BROWSER, **options):
            visitor, server = visitors(browser), stack.enter_context(served(home))
            stack.callback(leave, visitor)
            return visitor.arrive(server, screen, **options)

        def leave(visitor):
            visitor.page.goto("about:blank")
            mishaps, visitor.mishaps[:] = [*visitor.mishaps], []
            assert mishaps == []

        yield arrive


def stored(user):
    """The gallery's speakers, with the sources of their recordings."""
    speakers = user.server.voices.speakers
    return {one.name: [recording.source for recording in speakers.recordings(one.name)] for one in speakers.list()}


def test_signing_in_and_out_and_a_lapse_that_loses_nothing(gallery, visit):
    user = visit(key="wrong")
    user.type("Key", "also wrong")
    user.click("Sign in")
    user.reads("missing or wrong")
    assert user.faults() == []
    user.type("Key", KEY)
    user.click("Sign in")
    user.reads("Who is speaking?")
    user.page.evaluate("() => fetch('/v1/session', { method: 'DELETE' })")
    user.drop(clip("fr-5"))
    user.type("Key", KEY)
    user.click("Sign in")
    user.sees(VERDICTS, "june")
    user.click("Sign out")
    user.sees("h1", "Sign in")
    assert user.page.evaluate("() => fetch('/v1/speakers').then((reply) => reply.status)") == 401


def test_each_answer_stands_under_its_file_and_a_late_reply_lands_nowhere(gallery, visit):
    user = visit()
    user.hold("/identify")
    user.drop(clip("fr-5"))
    user.held()
    user.drop(clip("it-5"), clip("ru-1"))
    user.sees(VERDICTS, "carlo", "Unknown")
    user.release()
    user.sees(FILES, "it-5.opus", "ru-1.opus")
    user.sees(VERDICTS, "carlo", "Unknown")

    user.hold("/identify")
    user.drop(clip("fr-5"), clip("it-6"))
    user.held(2)
    user.button("Cancel").first.click()
    user.sees(".waiting p", "Listening…")
    user.release()
    user.sees(VERDICTS, "carlo")
    user.click("Try again")
    user.sees(VERDICTS, "june", "carlo")


def test_failures_are_worded_for_the_page_and_leave_no_old_answer(gallery, visit):
    user = visit()
    user.drop(clip("fr-5"))
    user.sees(VERDICTS, "june")
    user.drop(("call--draft. --final.wav", b"not audio at all"))
    user.sees(
        "[role=alert] p", re.compile(r"^call--draft\. --final\.wav is not audio.* Choose a sound or video file\.$")
    )
    user.sees(VERDICTS)
    for reply, words in [
        ("none", "The service does not answer."),
        ({"status": 502, "body": "<html>Bad Gateway"}, "The service did not answer properly (status 502)."),
        ({"status": 200, "body": '{"file": "cut of'}, "The service does not answer."),
    ]:
        with user.failing("/identify", reply):
            user.drop(clip("it-5"))
            user.sees("[role=alert] p", f"{words} Check that it is still running, and try again.")
    user.click("Try again")
    user.sees(VERDICTS, "carlo")
    (spoilt := gallery.with_name("spoilt")).write_text("no gallery" * 100)
    spoilt.replace(gallery)
    user.open("Speakers")
    user.reads("whoever runs the service", "[role=alert]")
    assert gallery.parent.name not in user.page.content()


def test_answers_and_timelines_follow_a_rename_and_a_deletion(gallery, visit):
    user = visit()
    user.drop(clip("fr-5"))
    user.sees(VERDICTS, "june")
    user.open("Timeline")
    user.drop(talk())
    user.sees(LANES, "june", "unknown-1")
    user.open("Speakers")
    user.follow("june")
    user.click("Rename")
    user.answer(HOSTILE)
    user.sees(".profile h2", HOSTILE)
    user.open("Timeline")
    user.sees(LANES, HOSTILE, "unknown-1")
    user.open("Identify")
    user.sees(VERDICTS, HOSTILE)
    user.open("Speakers")
    user.follow(HOSTILE)
    user.click("Delete")
    user.answer()
    user.sees(".long-list strong", "allison", "carlo")
    user.open("Identify")
    user.sees(VERDICTS, "Unknown")
    user.open("Timeline")
    user.sees(LANES, "unknown-1", "unknown-2")


def test_several_voices_lead_to_the_timeline_and_unknown_is_explained(gallery, visit):
    user = visit()
    user.drop(("late.wav", wav(np.r_[np.zeros(20 * RATE), heard("ru-1").samples])))
    user.sees(VERDICTS, "Unknown")
    user.reads(re.compile(r"A name needs \+\d+\.\d\. The evidence falls short"), ".evidence")
    *terms, total = (text.replace("−", "-") for text in user.page.locator(".term .figures").all_inner_texts())
    assert sum(float(term) for term in terms if term != "no say") == pytest.approx(float(total), abs=0.25)
    assert user.page.locator("[data-tone=enough], [data-tone=match]").count() == 0
    expect(user.page.get_by_role("img", name="Spectrogram")).to_be_visible()
    brightest = """(canvas) => [0.2, 0.92].map((at) => Math.max(...canvas.getContext("2d")
        .getImageData(at * canvas.width, 0, 20, canvas.height).data.filter((_, n) => n % 4 === 1)))"""
    silence, speech = user.page.locator(".spectrogram canvas").evaluate(brightest)
    assert silence < 50 < 150 < speech
    if BROWSER == "chromium":
        user.page.emulate_media(color_scheme="dark")
        assert user.faults() == []
        user.page.emulate_media(color_scheme="light")
    assert user.faults() == []

    user.drop(("both.wav", wav(heard("fr-5", "it-5", "fr-6", "it-6").samples)))
    user.sees(VERDICTS, "Several voices")
    assert not re.search("june|carlo|likely", user.page.locator(".answer").inner_text())
    user.click("See who speaks when")
    user.sees(LANES, "june", "carlo")


@pytest.mark.skipif(BROWSER != "chromium", reason="only Chromium takes a file as its microphone")
def test_live_listening_names_only_who_is_speaking(gallery, visit):
    user = visit()
    user.page.evaluate("""() => { window.headlines = new Set(); new MutationObserver(() => headlines.add(
        document.querySelector(".verdict h2")?.textContent)).observe(app, { subtree: true, characterData: true }); }""")
    user.click("Listen live")
    user.reads("carlo", ".heard")
    user.reads("Nobody is speaking.", ".verdict")
    assert user.page.evaluate("() => headlines.has('carlo')")
    user.click("Stop listening", "Listen live")
    user.reads(re.compile("0:0[6-9]|0:[1-5]"), ".microphone")
    user.click("Stop listening")
    user.sees(".heard strong >> nth=0", "carlo")  # the verdict on what was being said
    user.sees(VERDICTS, "Stopped")


def test_a_batch_is_checked_together_and_sent_once_as_the_form_was(visit):
    user = visit("enrol")
    user.page.get_by_label("Drop recordings").set_input_files([clip(name) for name in ("fr-5", "it-1", "it-2", "it-3")])
    user.type("Name", "carlo")
    user.hold("/recordings?create", when="before")
    user.button("Enrol 4 recordings").dblclick()
    user.held()
    user.type("Name", "somebody else")
    user.type("Pass-phrase", "open sesame")
    user.release()
    user.reads(re.compile("^fr-5.opus .* Listen to it"), "[role=alert]")
    assert stored(user) == {"carlo": ["it-1.opus", "it-2.opus", "it-3.opus"]}
    assert user.faults() == []
    user.click("Enrol anyway")
    user.reads("Added", "article >> nth=0")
    assert [len(sources) for sources in stored(user).values()] == [4]


def test_the_form_knows_the_gallery_and_an_upload_does_not_bring_the_deleted_back(gallery, visit):
    user = visit("enrol")
    user.type("Name", "CAR")
    user.until("[...document.querySelectorAll('datalist option')].map((option) => option.value).join() === 'carlo'")
    user.type("Name", "carlo")
    (carlo,) = user.server.voices.speakers.list(search="carlo")
    user.reads(f"{int(carlo.speech_seconds)} seconds of speech are stored", ".progress")

    user.drop(clip("it-5"))
    user.hold("/recordings?create", when="before")
    user.click("Enrol 1 recording")
    user.held()
    user.server.voices.speakers.remove("carlo")  # as another program would
    user.release()
    user.reads("renamed or deleted", "[role=alert]")

    user.click("Take back")
    user.type("Name", "june")
    user.hold("/recordings?create", when="before")
    user.click("Enrol 1 recording")
    user.held()
    user.open("Speakers")
    user.follow("june")
    user.click("Delete")
    user.answer()
    user.sees(".long-list strong", "allison")
    user.release()
    user.open("Enrol")
    user.sees("article")
    assert list(stored(user)) == ["allison"]


@pytest.mark.skipif(BROWSER != "chromium", reason="only in Chromium can a test choose a folder")
def test_a_folder_enrols_a_speaker_for_each_subfolder(visit, tmp_path):
    for place, name in {
        "ada/1.opus": "fr-1",
        "ada/2.opus": "fr-2",
        "bob/monday/1.opus": "it-1",
        "x.opus": "ru-1",
    }.items():
        (file := tmp_path / "team" / place).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(clip(name).read_bytes())
    user = visit("enrol")
    user.page.get_by_label("Enrol a folder").set_input_files(tmp_path / "team")
    user.reads(re.compile("2 speakers from 3 files.*leaves out 1"), "dialog")
    user.answer()
    expect(user.page.get_by_text("Added")).to_have_count(3)
    assert {name: sorted(sources) for name, sources in stored(user).items()} == {
        "ada": ["1.opus", "2.opus"],
        "bob": ["1.opus"],
    }
    assert user.server.voices.speakers.recordings("bob")[0].session == "monday"


def test_a_recording_is_kept_only_when_it_is_done(visit):
    user = visit("enrol")
    user.type("Name", "carlo")
    user.drop(clip("it-1"))
    for leave in (lambda: user.click("Cancel"), lambda: (user.open("Speakers"), user.open("Enrol"))):
        user.click("Record")
        user.reads("0:0", ".microphone")
        leave()
        expect(user.button("Record")).to_be_visible()
        user.sees("form .rows strong", "it-1.opus")
    user.click("Discard it-1.opus", "Record")
    user.reads(re.compile("0:0[3-9]"), ".microphone")
    user.click("Done")
    assert stored(user) == {}
    user.click("Enrol 1 recording")
    user.reads("Added" if BROWSER == "chromium" else "holds no speech", "article")
    user.page.evaluate("""() => { navigator.mediaDevices.getUserMedia = async () => {
        throw new DOMException("Permission denied", "NotAllowedError"); }; }""")
    user.click("Record")
    user.reads("The microphone was refused", ".toast")


def test_speakers_are_sorted_searched_heard_and_merged(gallery, visit):
    user = visit("speakers/allison")
    user.server.voices.speakers.rename("june", "Émile")
    user.server.voices.speakers.rename("carlo", "ben")
    user.click("Rename")
    user.answer("Zoe")
    user.sees(".long-list strong", "ben", "Émile", "Zoe")
    user.type("Search speakers", "emi")
    user.sees(".long-list strong", "Émile")
    user.follow("Émile")
    user.click("Play fr-1.opus")
    user.until("player.currentTime > 0")
    user.click("Stop fr-1.opus")
    assert user.page.evaluate("() => player.paused")
    assert user.download(lambda: user.click("Download fr-3.opus"))[1][:4] == b"RIFF"
    user.click("Delete fr-1.opus")
    assert user.faults() == []
    user.answer()
    user.sees(".rows strong", "fr-2.opus", "fr-3.opus", "fr-4.opus")
    user.click("Rename")
    user.answer("ben")
    user.answer(verb="Merge them")
    user.sees(".profile h2", "ben")
    assert {name: len(sources) for name, sources in stored(user).items()} == {"ben": 7, "Zoe": 4}
    assert user.faults() == []
    user.click("Play fr-2.opus")
    user.until("!player.paused")
    user.open("Identify")
    assert user.page.evaluate("() => player.paused")


def test_formats_that_browsers_cannot_play_are_played(visit):
    user, narrow = visit("enrol"), heard("it-5").resampled(8000)
    silent_gsm_frame = bytes.fromhex("d820a2e15a" + "50004924924924" * 4)
    files = {
        "call.gsm": silent_gsm_frame * round(50 * narrow.seconds),
        "call.ulaw": encoded(narrow, "mulaw", "pcm_mulaw"),
        "call.aiff": encoded(narrow, "aiff", "pcm_s16be"),
        "call.sph": sphere(narrow),
    }
    user.drop(*files.items())
    for name in files:
        user.click(f"Play {name}")
        user.until("player.currentTime > 0")
        assert user.page.evaluate("() => player.duration") == pytest.approx(narrow.seconds, abs=0.15)


@pytest.mark.parametrize("browser", dict.fromkeys([BROWSER, "firefox"]))
def test_a_timeline_is_read_named_and_downloaded(gallery, visit, browser):
    user = visit("timeline", browser=browser)
    user.type("Speakers", "1")
    user.drop(talk(), ("talk.srt", b"no subtitles"))
    expect(user.page.locator(LANES)).to_have_count(1)
    user.click("Go on without it")
    user.type("Speakers", "")
    user.click("Analyse again")
    user.sees(LANES, "june", "unknown-1")
    user.drop(SUBTITLES)
    user.sees(".transcript li", "0:00juneBonjour à tous", "0:06unknown-11 < 2 & so on")
    user.click("Next line", "Next line")
    user.reads("so on", ".transcript [aria-current]")
    assert user.faults() == []

    user.hold("/recordings")
    user.click("Name unknown-1")
    user.answer("Olga")
    user.held()
    user.page.keyboard.press("Enter")
    user.page.keyboard.press("Escape")
    user.click("Name unknown-1")
    expect(user.page.get_by_role("dialog").locator("input")).not_to_be_editable()
    user.release()
    user.sees(LANES, "june", "Olga")
    user.sees(".transcript .who", "june", "Olga")
    assert list(stored(user)) == ["allison", "carlo", "june", "Olga"]

    user.page.get_by_text("Download").click()
    name, text = user.download(lambda: user.click("Text"))
    assert (name, text.decode()) == ("talk.txt", "june: Bonjour à tous\n\nOlga: 1 < 2 & so on\n")
    user.drop(("cut.wav", talk()[1][:150_000]))
    user.reads("cut off", ".remark")


def test_the_identify_key_is_offered_only_what_it_may_do(gallery, visit):
    user = visit("speakers", key=IDENTIFY_KEY)
    user.sees(".tabs a", "Identify", "Timeline")
    user.type("Claims to be", "june")
    user.drop(clip("it-5"))
    user.sees(VERDICTS, "Not confirmed")
    user.open("Timeline")
    user.drop(talk())
    user.sees(LANES, "june", "unknown-1")
    assert user.page.get_by_role("button", name=re.compile("Name|Keep")).count() == 0
    user.click("Play")
    user.until("player.currentTime > 0")
    user.sees("[role=alert]")


def test_the_keyboard_alone_will_do(gallery, visit):
    user = visit()
    keys = user.page.keyboard

    def tab_to(name):
        for _ in range(40):
            keys.press("Tab")
            if user.page.evaluate("() => (e => e.ariaLabel ?? e.innerText)(document.activeElement)").strip() == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    expect(user.button("June")).to_be_visible()
    tab_to("Timeline")
    keys.press("Enter")
    user.until("document.activeElement.innerText === 'Who spoke when?'")
    keys.press("Tab")
    user.until("document.activeElement.type === 'file'")  # the browser's own chooser opens from here
    user.drop(talk())
    user.sees(LANES, "june", "unknown-1")
    tab_to("Position")
    for key, place in (("ArrowRight", "0:05"), ("+", "0:05"), ("Home", "0:00")):
        keys.press(key)
        expect(user.page.get_by_role("slider")).to_have_attribute("aria-valuetext", place)
    keys.press("ArrowDown")
    keys.press("ArrowDown")
    user.reads("unknown-1", ".transcript [aria-current]")
    keys.press("Space")
    user.until("!player.paused")
    keys.press("Space")
    user.until("player.paused")
    tab_to("Name unknown-1")
    keys.press("Enter")
    keys.press("Escape")
    user.until("document.activeElement.ariaLabel === 'Name unknown-1'")
    keys.press("Enter")
    keys.type("Olga\n")
    user.sees(LANES, "june", "Olga")


def test_a_phone_with_large_text_shows_everything_and_a_narrow_turn_can_be_tapped(gallery, visit):
    user = visit(size=PHONE)
    user.page.evaluate("() => (document.documentElement.style.fontSize = '200%')")
    user.drop(("a_long_name_without_any_space_in_it_at_all.opus", clip("fr-5").read_bytes()))
    expect(user.page.get_by_role("img", name="Spectrogram")).to_be_visible()
    for screen in ("Identify", "Enrol", "Speakers", "Archive", "Timeline"):
        user.open(screen)
        user.sees(".waiting")
        assert user.page.evaluate("() => document.documentElement.scrollWidth") <= PHONE[0], screen
    turns = [{"start": 1, "end": 900, "speaker": "june"}, {"start": 1800, "end": 1801, "speaker": "brief"}]
    voices = [{"speaker": turn["speaker"], "known": False, "talk_seconds": 1} for turn in turns]
    timeline = {"file": "talk.wav", "seconds": 3600, "speakers": voices, "turns": turns, "notices": []}
    with user.failing("/timeline", {"status": 200, "body": json.dumps(timeline)}):
        user.drop(talk())
        user.sees(LANES, "june", "brief")
    assert user.faults() == []
    assert user.page.locator(".transcript li").last.bounding_box()["height"] >= 44
    user.page.evaluate("""() => { window.places = new Set(); new MutationObserver(([{ target }]) => places.add(
        target.ariaValueText)).observe(app, { subtree: true, attributeFilter: ["aria-valuetext"] }); }""")
    lane = user.page.locator(".lane .strip").last
    lane.click(position={"x": lane.bounding_box()["width"] / 2 + 20, "y": 20})
    assert user.page.evaluate("() => places.has('30:00')")


def test_the_archive_is_filled_heard_named_searched_and_corrected(gallery, visit):
    user = visit("timeline")
    user.drop(talk(), SUBTITLES)
    user.page.get_by_text("1 < 2").click()
    user.until("player.currentTime > 6.5")
    user.reads("so on", ".transcript [aria-current]")
    user.click("Keep in the archive")
    user.follow("Open it there")
    user.sees(LANES, "june", "voice-2")
    user.reads("Bonjour", ".transcript")
    user.click("Play")
    user.until("player.currentTime > 0")
    user.click("Pause")
    assert user.faults() == []
    user.drop(("better.srt", SUBTITLES[1].replace(b"so on", b"so forth")))
    user.reads("so forth", ".transcript")

    user.open("Archive")
    second = sphere(heard("ru-1", "ru-2"))
    user.drop(("second.sph", second), ("second.en.srt", SUBTITLES[1]), ("broken.wav", b"not audio"))
    user.reads("3 of 3 uploads finished")
    user.reads("broken.wav is not audio", "[role=alert]")
    user.follow("voice-2")
    user.reads("2 recordings", ".profile")
    user.click("Play a sample of voice-2")
    user.until("player.currentTime > 0")
    user.click("Name")
    user.answer("Olga")
    user.sees(".profile h2", "Olga")
    user.reads("Bonjour à tous", ".turns")
    assert user.faults() == []
    user.type("Search voices", "OL")
    user.sees(".master strong", "Olga")

    user.page.locator(".turns").get_by_role("link", name="second.sph").first.click()
    user.sees(LANES, "Olga")
    user.click("Play")
    user.until("player.currentTime > 0")
    user.click("Pause", "This is not Olga")
    user.answer()
    user.sees(LANES, "voice-3")
    user.click("Find voice-3 in all recordings", "Merge")
    user.answer("Olga")
    user.sees(".profile h2", "Olga")
    user.click("Unmerge voice-3")
    user.answer()
    user.reads("voice-3 is a voice of its own again", ".toast")
    user.page.get_by_label("Find a voice").set_input_files(clip("fr-6"))
    user.reads("june · talk.wav at 0:00", ".turns")

    user.page.get_by_text("Export all").click()
    assert user.download(lambda: user.click("Text"))[1][:2] == b"PK"
    user.follow("Recordings")
    user.page.locator(".long-list").get_by_role("link", name="second.sph").click()
    user.click("Remove")
    user.answer()
    user.sees(".long-list strong", "talk.wav")
    user.follow("Voices")
    user.follow("Olga")
    user.click("Erase")
    user.reads("People who go altogether: Olga.", "dialog")
    user.answer()
    user.reads("No voice has such a name")
    assert list(stored(user)) == ["allison", "carlo", "june"]


def test_only_what_is_in_view_is_drawn_of_10_000_speakers_and_of_an_hour(gallery, visit):
    add_crowd(gallery, 10_000)
    user = visit("speakers")
    user.reads("10,003 speakers")
    user.page.locator(".long-list").evaluate("(list) => (list.scrollTop = list.scrollHeight)")
    user.follow("speaker 9999")
    user.sees(".profile h2", "speaker 9999")
    expect(user.page.locator(".long-list [aria-current]")).to_be_in_viewport()
    assert user.page.locator(".long-list li").count() < 50

    user.open("Timeline")
    with user.failing("/timeline", long_timeline()):
        user.drop(talk())
        user.reads("6 voices · 1:00:00", ".heading")
    user.click(*["Zoom in"] * 6)
    tracks = user.page.locator(".tracks")
    tracks.evaluate("(tracks) => (tracks.scrollLeft = tracks.scrollWidth / 2)")
    expect(user.page.locator(".playhead")).to_have_count(0)
    corner = user.page.get_by_role("slider").bounding_box()
    user.page.mouse.click(corner["x"] + 8, corner["y"] + 40)
    user.reads("30:00 /", ".time")
    expect(user.page.get_by_text("w600x0")).to_be_in_viewport()
    assert tracks.locator("canvas").evaluate_all("(all) => all.every((canvas) => canvas.width < innerWidth)")
