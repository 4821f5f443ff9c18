// The archive: its voices and its recordings, and the way in for more.
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, counted, day, facts } from "../core/format.js";
import { retry } from "../core/requests.js";
import { go, linkTo } from "../core/router.js";
import { state, typed } from "../core/store.js";
import { downloadMenu, editor, formatMenu, speakersForm, summaryOf } from "../editor/editor.js";
import {
  addFiles, archivedSound, archivedTimeline, archivedWaveform, dismissUpload, exportAll, outcomeOf, revise, revisionOf,
} from "../model/archive.js";
import { tell } from "../model/messages.js";
import { isTranscript } from "../model/timelines.js";
import { button, dropZone, fileButton, iconButton, searchBox, spinner } from "../parts/controls.js";
import { backLink, emptiness, heading, notice, outcome, problem } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { linkRow, longList, twoLines } from "../parts/long-list.js";
import { askToDetach, askToNameArchived, askToRemoveArchived } from "../parts/questions.js";
import { findByVoice, foundTurns, voices } from "./archive-voices.js";

const SECTIONS = { voices: "Voices", recordings: "Recordings" };

export const archiveScreen = { title: "Archive", symbol: "archive", isWide: true, onFiles, draw };

function onFiles(files) {
  const [, section, id] = state.route;
  if (section === "recordings" && id && files.length === 1 && isTranscript(files[0])) {
    return attachTranscript(id, files);
  }
  const names = addFiles(files).map(({ name }) => name).join(", ");
  if (names) tell(`No recording came with ${names}. Add a transcript together with its recording.`, { tone: "notice" });
}

const attachTranscript = (id, [file]) => revise(id, "transcript", { files: { file } });

function draw(section = "voices", chosen = "") {
  if (section === "recordings" && chosen) return [uploads(), recording(chosen)];
  const empty = () => h("div.padded", null, dropZone("Drop recordings, or choose some",
    "Each is listened to once. Transcripts with the same file names are kept with them.", onFiles));
  const content = { recordings: () => recordings(empty), search: foundTurns }[section] ?? (() => voices(chosen, empty));
  return [
    heading("Archive", "The same people across many recordings, named once.",
      fileButton("Find a voice", findByVoice, { symbol: "search" }),
      formatMenu("Export all", ["txt", "srt", "vtt", "json", "rttm"], exportAll),
      fileButton("Add recordings", onFiles, { kind: "primary", multiple: true })),
    uploads(),
    h("nav.segments", { "aria-label": "Archive" }, Object.entries(SECTIONS).map(([name, text]) =>
      h("a", { href: linkTo("archive", name), "aria-current": name === section && "page" }, text))),
    content(),
  ];
}

function uploads() {
  if (!state.uploads.length) return null;
  const finished = state.uploads.filter((upload) => outcomeOf(upload).status !== "busy");
  return h("section.card.stack.tight", { "aria-label": "Uploads" },
    h("div.row", null, h("h2.grow", { "aria-live": "polite" },
      `${finished.length} of ${counted(state.uploads.length, "upload")} finished`),
      finished.length > 0 && button("Clear", () => finished.forEach(dismissUpload), { kind: "quiet" })),
    h("ul.rows.uploads", null, state.uploads.map(uploadRow)));
}

function uploadRow(upload) {
  const { id, file } = upload;
  const entry = outcomeOf(upload);
  const { status, value, error } = entry;
  const isBusy = status === "busy";
  return h("li.stack.tight", { key: id },
    h("div.item", null, isBusy ? spinner() : icon(value ? "check" : "alert"), twoLines(file.name, progressOf(upload, entry)),
      value && h("a", { href: linkTo("archive", "recordings", value.recording), "aria-label": `Open ${file.name}` },
        "Open"),
      iconButton("close", `${isBusy ? "Cancel" : "Dismiss"} ${file.name}`, () => dismissUpload(upload))),
    error && problem(error, button("Try again", () => retry(entry))),
    value?.notices.map((text) => notice(text)));
}

function progressOf({ transcript }, { status, value }) {
  if (status === "busy") return facts("Adding…", transcript && `with ${transcript.name}`);
  if (!value) return "Not added";
  return facts(value.status === "added" ? "Added" : "It was there already", counted(value.speakers.length, "voice"),
    value.new_transcript && `given the transcript ${value.new_transcript}`);
}

function recordingRow({ id, file, seconds, added, speakers, has_transcript: hasWords }) {
  const mark = h("span.avatar", null, icon(hasWords ? "text" : "timeline"));
  const details = facts(clock(seconds), day(added), speakers.join(", "));
  return linkRow(linkTo("archive", "recordings", id), false, mark, file, details);
}

function recordings(empty) {
  const search = typed("recording-search");
  const toolbar = h("div.toolbar", null, searchBox("Search recordings", "recording-search"));
  return h("div.card.flush", null, toolbar, longList({
    name: "recordings",
    label: "Recordings",
    inputs: [search],
    load: (page, signal) => call("GET", "archive/recordings", { query: { ...page, search }, signal }),
    summary: (total) => counted(total, "recording"),
    row: recordingRow,
    empty: () => (search
      ? emptiness("search", "No recording has such a name", "Try a part of the file's name.")
      : empty()),
  }));
}

function recording(id) {
  const entry = archivedTimeline(id);
  const waveform = archivedWaveform(id);
  const isErased = ({ speaker, known }) => !known && speaker.startsWith("unknown-");
  const laneActions = ({ speaker, known }) => !isErased({ speaker, known }) && [
    !known && button("Name", () => askToNameArchived(speaker), { kind: "soft", label: `Name ${speaker}` }),
    iconButton("search", `Find ${speaker} in all recordings`, () => go("archive", "voices", speaker)),
    iconButton("detach", `This is not ${speaker}`, () => askToDetach(id, speaker)),
  ];
  const timeline = entry.value;
  const revision = revisionOf(id);
  const transcriptActions = fileButton(timeline?.segments ? "Replace" : "Add a transcript",
    (files) => attachTranscript(id, files), { symbol: "text" });
  return [
    backLink("All recordings", "archive", "recordings"),
    heading(timeline?.file ?? "Recording", timeline && summaryOf(timeline), timeline && [
      speakersForm(`speakers/${id}`, (speakers) => revise(id, "again", { query: { speakers } })),
      downloadMenu(timeline),
      button("Remove", () => askToRemoveArchived(id, timeline.file), { symbol: "trash", kind: "wary" }),
    ]),
    revision && outcome(revision, ({ notices }) => notices.filter(isNewIn(timeline)).map((text) => notice(text)),
      { busyText: "Going over it…" }),
    outcome(entry, () => editor({ timeline, waveform, sound: archivedSound(id), laneActions, transcriptActions })),
  ];
}

const isNewIn = (timeline) => (text) =>
  !timeline?.notices.some((shown) => (shown.message ?? shown) === (text.message ?? text));
