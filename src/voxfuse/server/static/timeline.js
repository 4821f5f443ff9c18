// The Timeline section.
import { call, speakerPath } from "./api.js";
import { $, ask, element, guarded, onFiles, smallButton, tell } from "./ui.js";

const player = element("audio", { controls: true });
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

const show = guarded(async (file) => {
  const timeline = await call("POST", "timeline", { file });
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(file);
  const count = timeline.speakers.length;
  const title = `${count || "No"} ${count === 1 ? "voice" : "voices"} in ${clock(timeline.seconds)}`;
  $("turns").replaceChildren(element("div", { className: "card" },
    element("h2", {}, title),
    count > 0 && element("p", { className: "quiet" }, "Click a turn to hear it."),
    element("ul", { className: "list" }, ...timeline.speakers.map((voice) => lane(file, timeline, voice))),
    player));
}, "Finding the speakers. A long recording takes a minute or two…");

function lane(file, timeline, voice) {
  const share = (seconds) => `${100 * seconds / timeline.seconds}%`;
  const own = timeline.turns.filter((turn) => turn.speaker === voice.speaker);
  const turns = own.map((turn) => {
    const label = `Play ${voice.speaker}, ${clock(turn.start)} to ${clock(turn.end)}`;
    const style = { left: share(turn.start), width: share(turn.end - turn.start) };
    return element("button", { title: label, ariaLabel: label, style, onclick: guarded(() => play(turn)) });
  });
  return element("li", {},
    element("div", { className: "row" },
      element("strong", { className: "grow" }, voice.speaker),
      element("span", { className: "quiet" }, `talks for ${clock(voice.talk_seconds)}`),
      !voice.known && smallButton("Name this voice", `Name ${voice.speaker}`, () => name(file, own))),
    element("div", { className: `track turns ${voice.known ? "" : "stranger"}` }, ...turns));
}

async function play(turn) {
  player.currentTime = turn.start;
  player.ontimeupdate = () => {
    if (player.currentTime < turn.end) return;
    player.ontimeupdate = null;
    player.pause();
  };
  await player.play().catch(() => tell("This browser cannot play that kind of file.", true));
}

async function name(file, turns) {
  const { speaker, start, end, channel } = turns.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
  const chosen = await ask(`Who is ${speaker}?`, "Enrol", "");
  if (!chosen) return;
  tell("Enrolling…");
  await call("POST", `${speakerPath(chosen)}/recordings`, { file, query: { voice_at: (start + end) / 2, channel } });
  await show(file);
}

onFiles($("timeline-file"), ([file]) => show(file));
