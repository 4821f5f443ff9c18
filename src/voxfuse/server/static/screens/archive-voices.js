// The voices of the archive: hear one, name it, merge it, and find all its turns.
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, counted, duration, facts } from "../core/format.js";
import { go, linkTo, redirect } from "../core/router.js";
import { newId, state, typed, update } from "../core/store.js";
import { archivedSound, sampleSound, saveSample, turnSound, voiceOf, voicePath } from "../model/archive.js";
import { onGalleryChange } from "../model/gallery.js";
import { attempt } from "../model/messages.js";
import { avatar, button, playButton, searchBox } from "../parts/controls.js";
import { backLink, emptiness, outcome } from "../parts/feedback.js";
import { linkRow, longList, twoLines } from "../parts/long-list.js";
import {
  askToEraseVoice, askToMergeVoices, askToNameArchived, askToRename, askToUnmerge,
} from "../parts/questions.js";
import { fileSound, seek } from "../sound/player.js";

const VOICES = ["archive", "voices"];

onGalleryChange(({ renamed, relabelled = renamed, removed }) => {
  if (relabelled) redirect([...VOICES, relabelled[0]], [...VOICES, relabelled[1]]);
  if (removed) redirect([...VOICES, removed], VOICES);
});

const factsOf = (voice) => facts(counted(voice.recordings, "recording"), duration(voice.talk_seconds));

export function voices(chosen, empty) {
  const search = typed("voice-search");
  const list = longList({
    name: "voices",
    label: "Voices",
    inputs: [search],
    load: (page, signal) => call("GET", "archive/voices", { query: { ...page, search }, signal }),
    summary: (total) => `${counted(total, "voice")}, most talk first`,
    row: (voice) => linkRow(linkTo(...VOICES, voice.speaker), voice.speaker === chosen,
      avatar(voice.speaker, { isNamed: Boolean(voice.name) }), voice.speaker,
      facts(factsOf(voice), voice.maybe.length > 0 && `may be ${voice.maybe[0].speaker}`)),
    empty: () => (search
      ? emptiness("search", "No voice has such a name", "Try a part of a name or a label.")
      : empty()),
  });
  return h("div.split", { "data-chosen": Boolean(chosen) },
    h("div.card.flush.master", null, h("div.toolbar", null, searchBox("Search voices", "voice-search")), list),
    chosen
      ? h("div.card.stack.detail", { key: chosen, tabindex: -1 }, backLink("All voices", ...VOICES),
        outcome(voiceOf(chosen), details))
      : h("div.placeholder.detail", null,
        emptiness("voice", "Choose a voice", "Hear who it is, and name them in every recording at once.")));
}

function details(voice) {
  const { speaker, name, label, labels, confirmed, maybe } = voice;
  return [
    h("div.profile", null, avatar(speaker, { isNamed: Boolean(name) }),
      h("div.grow", null, h("h2", { dir: "auto" }, speaker), h("p.quiet", null, facts(name && label, factsOf(voice)))),
      playButton(sampleSound(speaker), `a sample of ${speaker}`)),
    h("div.row", null,
      name && button("Rename", () => askToRename(name), { symbol: "edit" }),
      !confirmed && button(name ? "Confirm or correct" : "Name", () => askToNameArchived(speaker),
        { symbol: name ? "check" : "edit", kind: !name && "primary" }),
      button("Merge", () => askToMergeVoices(speaker), { symbol: "merge" }),
      button("Sample", () => attempt("sample", () => saveSample(speaker)),
        { symbol: "download", label: "Download a sample" }),
      button("Erase", () => askToEraseVoice(speaker), { symbol: "trash", kind: "wary" })),
    labels.length > 1 && [
      h("h3", null, "Also heard as"),
      h("ul.rows", null, labels.slice(1).map((other) => h("li.item", { key: other }, twoLines(other),
        button("Unmerge", () => askToUnmerge(other, speaker), { kind: "soft", label: `Unmerge ${other}` })))),
    ],
    maybe.length > 0 && [
      h("h3", null, "May be the same person"),
      h("ul.rows", null, maybe.map(({ speaker: other }) => h("li.item", { key: other },
        playButton(sampleSound(other), `a sample of ${other}`), twoLines(other),
        button("Merge", () => askToMergeVoices(speaker, other), { kind: "soft", label: `Merge with ${other}` })))),
    ],
    turns([speaker], (query, signal) => call("GET", `${voicePath(speaker)}/turns`, { query, signal })),
  ];
}

export function findByVoice([file]) {
  update(() => (state.wanted = { id: newId(), file }));
  go("archive", "search");
}

export function foundTurns() {
  if (!state.wanted) {
    return h("div.card", null,
      emptiness("search", "Find a voice", "Choose a recording of one person, to see where else they speak."));
  }
  const { id, file } = state.wanted;
  return h("div.card.stack", null,
    h("div.item", null, playButton(fileSound(id, file), file.name),
      twoLines(file.name, "Where this voice speaks in the archive")),
    turns([file], (query, signal) => call("POST", "archive/search", { files: { file }, query, signal }),
      { withNames: true }));
}

function turns(inputs, load, { withNames = false } = {}) {
  const row = (turn) => {
    const { recording, file, start, end, speaker, text } = turn;
    const place = `${file} at ${clock(start)}`;
    const onclick = () => seek(archivedSound(String(recording)), start);
    return h("div.item", null, playButton(turnSound(turn), place),
      h("a.grow.plain", { href: linkTo("archive", "recordings", recording), onclick },
        twoLines(text || place, facts(withNames && speaker, text && place, duration(end - start)))));
  };
  const empty = () => emptiness("search", "No turns", "This voice is not in the archive.");
  const summary = (total) => counted(total, "turn");
  return h("div.turns", null, longList({ name: "turns", label: "Turns", inputs, load, row, empty, summary }));
}
