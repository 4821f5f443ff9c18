// The Speakers section, and the offer that an empty gallery makes.
import { call, speakerPath } from "./api.js";
import { $, ask, element, guarded, smallButton, tell } from "./ui.js";

const PAGE = 25;
const player = new Audio();
let offset = 0;

export async function showSpeakers() {
  let page;
  try {
    page = await call("GET", "speakers", { query: { offset, limit: PAGE } });
  } catch (error) {
    if (error.status === 403) $("page-text").textContent = error.message;
    else tell(error.message, true);
    return;
  }
  const { speakers, total } = page;
  if (offset && !speakers.length) return turnPage(-1);
  $("empty").hidden = total > 0;
  $("samples").hidden = !["allison", "june"].every((name) => speakers.some((speaker) => speaker.name === name));
  $("speaker-list").replaceChildren(...speakers.map(row));
  $("page-text").textContent = total > PAGE ? `${offset + 1} to ${offset + speakers.length} of ${total}` : `${total} enrolled`;
  $("previous").hidden = !offset;
  $("next").hidden = offset + PAGE >= total;
}

function turnPage(step) {
  offset += step * PAGE;
  return showSpeakers();
}

function row({ name, recordings, speech_seconds: seconds, phrases }) {
  const facts = [`${recordings} recording${recordings === 1 ? "" : "s"}`, `${Math.round(seconds)} s of speech`];
  if (phrases.length) facts.push(`pass-phrase: ${phrases.join(", ")}`);
  return element("li", {}, element("div", { className: "row" },
    element("div", { className: "grow" }, element("strong", {}, name), element("div", { className: "quiet" }, facts.join(" · "))),
    smallButton("Play", `Play ${name}`, () => play(name)),
    smallButton("Rename", `Rename ${name}`, () => rename(name)),
    smallButton("Delete", `Delete ${name}`, () => remove(name))));
}

/** Plays the speaker's latest recording, or stops it. */
async function play(name) {
  if (!player.paused && player.title === name) return player.pause();
  const recordings = await call("GET", `${speakerPath(name)}/recordings`);
  const sound = await call("GET", `${speakerPath(name)}/recordings/${recordings.at(-1).id}`);
  URL.revokeObjectURL(player.src);
  await Object.assign(player, { title: name, src: URL.createObjectURL(sound) }).play();
}

async function rename(name) {
  const chosen = await ask(`A new name for ${name}`, "Rename", name);
  if (chosen) await call("PATCH", speakerPath(name), { json: { name: chosen } });
}

async function remove(name) {
  if (!(await ask(`Delete ${name} and all their recordings for good?`, "Delete"))) return;
  player.pause();
  await call("DELETE", speakerPath(name));
}

$("previous").onclick = () => turnPage(-1);
$("next").onclick = () => turnPage(1);
$("add-demo").onclick = guarded(() => call("POST", "demo"), "Enrolling the demo voices…");
addEventListener("gallery", showSpeakers);
