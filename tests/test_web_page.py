"""The page in real Chromium, with a WAV file as the microphone."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import clip, heard, wav

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "<img src=x onerror=alert(1)>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
expect.set_options(timeout=60_000)


@pytest.fixture
def visit(serve, tmp_path):
    (microphone := tmp_path / "microphone.wav").write_bytes(wav(heard(*(f"it-{n}" for n in range(1, 7))).samples))
    mishaps = []

    def open_page(*, permission="--use-fake-ui-for-media-stream", width=900):
        flags = [permission, "--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone}"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, url = browser.new_page(viewport={"width": width, "height": 800}), serve().url
        page.on("dialog", mishaps.append)
        page.on("pageerror", mishaps.append)
        page.on("request", lambda request: url in request.url or mishaps.append(request.url))
        page.goto(url)
        return page

    with sync_playwright() as playwright:
        yield open_page
    assert mishaps == []


def test_enrol_by_microphone_identify_listen_and_delete(visit):
    page = visit()
    page.get_by_role("link", name="Enrol", exact=True).click()
    page.get_by_label("Name", exact=True).fill(HOSTILE)
    page.locator("#enrol-record").press("Enter")
    page.wait_for_function("() => document.getElementById('enough').value > 0.25")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#enrol-log")).to_contain_text(f"seconds of {HOSTILE}")

    page.get_by_role("link", name="Identify").click()
    page.locator("#identify-file").set_input_files(clip("it-6"))
    expect(page.locator(".answer")).to_have_text(HOSTILE)
    expect(page.get_by_role("img", name="Spectrogram")).to_be_visible()
    page.get_by_role("button", name="Listen live").click()
    expect(page.locator("#result canvas")).to_have_count(0)
    expect(page.locator(".answer")).to_have_text(HOSTILE)

    page.get_by_role("link", name="Speakers").click()
    page.get_by_role("button", name=f"Delete {HOSTILE}").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    assert page.locator("main img").count() == 0


def test_demo_voices_timeline_and_renaming_on_a_phone_that_refuses_the_microphone(visit, tmp_path):
    page = visit(permission="--deny-permission-prompts", width=360)
    page.get_by_role("button", name="Listen live").click()
    expect(page.get_by_role("status")).to_contain_text("microphone was refused")
    page.get_by_role("button", name="Add the demo voices").click()
    page.get_by_role("button", name="June", exact=True).click()
    expect(page.locator(".answer")).to_have_text("june")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360

    page.get_by_role("link", name="Speakers").click()
    page.get_by_role("button", name="Rename june").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("..\n")
    page.get_by_role("button", name="Delete carlo").click()
    page.keyboard.press("Enter")
    expect(page.locator("#speaker-list strong")).to_have_text(["..", "allison"])

    page.get_by_role("link", name="Timeline").click()
    (tmp_path / "talk.wav").write_bytes(wav(np.r_[heard("fr-5", "it-5", "fr-6", "it-6").samples]))
    page.locator("#timeline-file").set_input_files(tmp_path / "talk.wav")
    page.get_by_role("button", name="Play unknown-1").first.click()
    assert page.evaluate("() => document.querySelector('audio').currentTime") > 3
    page.get_by_role("button", name="Name unknown-1").click()
    page.keyboard.type("Carlo\n")
    expect(page.locator("#turns strong")).to_have_text(["..", "Carlo"])
