"""A real browser on the real service.

``VOXFUSE_TEST_BROWSER=firefox`` runs all the page's tests in Firefox, which plays and records only if the machine has
a sound device. A null sink of PulseAudio will do.
"""

import base64
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Error, expect
from serving import KEY
from support import opened, store_audio

from voxfuse.audio import Audio
from voxfuse.gallery import StoredAudio

expect.set_options(timeout=30_000)

_PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
_FIREFOX_PREFERENCES = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
}
_BEFORE_THE_PAGE = """
    // The page's player is no part of the document, so it is caught as it is made.
    window.Audio = new Proxy(Audio, { construct: (Kind) => (window.player = new Kind()) });

    const makeAddress = URL.createObjectURL, click = HTMLAnchorElement.prototype.click;
    URL.createObjectURL = (blob) => makeAddress((window.lastBlob = blob));
    HTMLAnchorElement.prototype.click = function () { window.saved = [this.download, lastBlob]; click.call(this); };

    // Requests whose address holds `tampered.part` get `tampered.reply`, or wait until `release()`.
    window.tampered = null;
    const realFetch = fetch, held = [];
    window.release = () => { tampered = null; held.splice(0).forEach((resume) => resume()); };
    window.heldCount = () => held.length;
    window.fetch = async (url, { signal, ...options } = {}) => {
      if (!tampered || !String(url).includes(tampered.part)) return realFetch(url, { signal, ...options });
      const { reply, when } = tampered;
      if (reply === "none") throw new TypeError("NetworkError when attempting to fetch resource.");
      if (reply) return new Response(reply.body, reply);
      const pause = () => new Promise((resume) => held.push(resume));
      if (when === "before") return pause().then(() => realFetch(url, { signal, ...options }));
      const response = await realFetch(url, options);  // without the signal: too late to be cancelled
      await pause();
      return response;
    };
"""
_SAVED = """async () => {
    const [name, blob] = saved;
    saved = null;
    return [name, [...new Uint8Array(await blob.arrayBuffer())]];
}"""
_DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of files) {
      dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
    }
    const event = Object.assign(new Event("drop", { bubbles: true, cancelable: true }), { dataTransfer });
    document.querySelector("main").dispatchEvent(event);
}"""


def page_in(playwright, name, microphone):
    """A page in the installed Chromium, with a WAV file as its microphone, or in Firefox, which hears a tone."""
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS[name])), None)):
        pytest.skip(f"there is no {name} on the PATH")
    if name == "firefox":  # this channel drives an ordinary Firefox through WebDriver BiDi
        browser = playwright.firefox.launch(
            channel="moz-firefox", executable_path=program, firefox_user_prefs=_FIREFOX_PREFERENCES
        )
        try:
            return browser.new_page()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"this Playwright needs a newer Firefox: {error.message.splitlines()[0]}")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={microphone}%noloop")
    return playwright.chromium.launch(executable_path=program, args=flags).new_page(reduced_motion="reduce")


class Visitor:
    """Somebody at the page. ``mishaps`` gathers script errors, pop-ups, and requests to anywhere but the service."""

    def __init__(self, page):
        self.page, self.server, self.mishaps = page, None, []
        page.set_default_timeout(30_000)
        page.add_init_script(f"{{{_BEFORE_THE_PAGE}}}")
        page.on("pageerror", lambda error: self.mishaps.append(error))
        page.on("dialog", lambda box: box.accept() if box.type == "beforeunload" else self.mishaps.append(box))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or self.mishaps.append(request.url))

    def arrive(self, server, screen="", key=KEY, size=(1280, 800)):
        self.server = server
        self.page.set_viewport_size({"width": size[0], "height": size[1]})
        self.page.goto(f"{server.url}/?key={key}#{screen}")
        expect(self.page.locator("h1")).to_be_visible()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).click()

    def open(self, screen):
        self.page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen).click()
        expect(self.page).to_have_title(f"{screen} · voxfuse")

    def follow(self, name):
        self.page.locator("main").get_by_role("link", name=name).first.click()

    def type(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def answer(self, text=None, verb=None):
        """Fills in the dialog, and confirms it."""
        dialog = self.page.get_by_role("dialog")
        if text is not None:
            dialog.locator("input").fill(text)
        (dialog.get_by_role("button", name=verb) if verb else dialog.locator(".submit")).click()

    def drop(self, *files):
        """Drops paths, or pairs of a name and bytes, on the page."""
        pairs = [(file.name, file.read_bytes()) if isinstance(file, Path) else file for file in files]
        self.page.evaluate(_DROP, [[name, base64.b64encode(data).decode()] for name, data in pairs])

    def sees(self, selector, *texts):
        expect(self.page.locator(selector)).to_have_text(list(texts))

    def reads(self, text, selector="main"):
        expect(self.page.locator(selector)).to_contain_text(text)

    def until(self, condition):
        self.page.wait_for_function(f"() => {condition}")

    def hold(self, part, when="after"):
        """Delays the requests to an address: ``before`` they are sent, or ``after`` the service has answered."""
        self.page.evaluate("(given) => (tampered = given)", {"part": part, "when": when})

    def held(self, count=1):
        """Waits until so many requests are delayed, and lets later ones pass."""
        self.until(f"heldCount() === {count}")
        self.page.evaluate("() => (tampered = null)")

    def release(self):
        self.page.evaluate("() => { release(); return new Promise((resolve) => setTimeout(resolve, 200)); }")

    @contextmanager
    def failing(self, part, reply="none"):
        """Requests to an address get no reply, or one with this ``status`` and ``body``."""
        self.page.evaluate("(given) => (tampered = given)", {"part": part, "reply": reply})
        yield
        self.page.evaluate("() => release()")

    def download(self, action):
        """The name and the bytes of what an action saves. Firefox reports no download, so there it is the link's."""
        if self.page.context.browser.browser_type.name == "firefox":
            action()
            self.until("window.saved")
            name, data = self.page.evaluate(_SAVED)
            return name, bytes(data)
        with self.page.expect_download() as started:
            action()
        return started.value.suggested_filename, Path(started.value.path()).read_bytes()

    def faults(self):
        """What axe-core finds, and whether the page is wider than the window."""
        found = Axe().run(self.page, options={"resultTypes": ["violations"]}).response["violations"]
        faults = [(fault["id"], fault["nodes"][0]["html"][:120]) for fault in found]
        if self.page.evaluate("() => document.documentElement.scrollWidth > innerWidth"):
            faults.append(("too wide", self.page.url))
        return faults


def add_crowd(path, count):
    """Adds made-up speakers to a gallery, who can be listed but not recognised."""
    sound = StoredAudio.of(Audio(np.zeros(80), 8000))
    with opened(path) as gallery, gallery.changing():
        for number in range(count):
            store_audio(gallery, f"speaker {number}", sound, file="call.wav", speech_seconds=15.0)


def long_timeline():
    """A reply that holds a made-up hour: six voices, 1,200 turns and 12,000 timed words."""
    turns = [{"start": 3 * n, "end": 3 * n + 2.8, "speaker": f"voice {n % 6}", "channel": 1} for n in range(1200)]
    segments = []
    for n, turn in enumerate(turns):
        starts = [turn["start"] + 0.28 * place for place in range(10)]
        words = [{"word": f"w{n}x{place}", "start": start, "end": start + 0.25} for place, start in enumerate(starts)]
        segments.append(turn | {"text": " ".join(word["word"] for word in words), "words": words})
    voices = [{"speaker": f"voice {n}", "known": True, "talk_seconds": 560} for n in range(6)]
    timeline = {"file": "hour.wav", "seconds": 3600, "speakers": voices, "turns": turns, "segments": segments}
    return {"status": 200, "body": json.dumps(timeline | {"notices": []})}
