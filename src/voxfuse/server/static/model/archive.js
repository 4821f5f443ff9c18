// The archive: the recordings that are kept, and the voices that recur in them.
import { call, inPath, save, urlOf } from "../core/api.js";
import { stem } from "../core/format.js";
import { entryOf, forget, perform, queue, read, settled } from "../core/requests.js";
import { newId, state, update } from "../core/store.js";
import { galleryChanged, onGalleryChange } from "./gallery.js";
import { isTranscript, withPeaks } from "./timelines.js";

const inTurn = queue(1);

export const voicePath = (voice) => `archive/voices/${inPath(voice)}`;
export const recordingPath = (id) => `archive/recordings/${inPath(id)}`;
const keyOf = (upload) => `upload/${upload.id}`;

export const outcomeOf = (upload) => entryOf(keyOf(upload));

/** Adds each recording with its transcript. Returns the transcripts that are left over. */
export function addFiles(files) {
  const [recordings, transcripts] = [files.filter((file) => !isTranscript(file)), files.filter(isTranscript)];
  const pairs = recordings.map((file) => ({ file, transcript: transcriptOf(file, recordings, transcripts) }));
  pairs.forEach(addRecording);
  return transcripts.filter((transcript) => !pairs.some((pair) => pair.transcript === transcript));
}

/** The one that has the recording's name, such as talk.srt or talk.en.vtt, unless that fits several. */
function transcriptOf(file, recordings, transcripts) {
  if (recordings.length === 1 && transcripts.length === 1) return transcripts[0];
  if (recordings.some((other) => other !== file && other.name === file.name)) return null;
  const fits = (name) => [file.name, stem(file.name)].includes(name);
  const withLanguage = transcripts.filter(({ name }) => fits(stem(name).replace(/\.[a-z]{2,3}(-\w+)?$/i, "")));
  const isOneLanguage = new Set(withLanguage.map(({ name }) => stem(name))).size === 1;
  return transcripts.find(({ name }) => fits(stem(name))) ?? (isOneLanguage ? withLanguage[0] : null);
}

export function addRecording({ file, transcript, speakers }) {
  const upload = { id: newId(), file, transcript };
  update(() => state.uploads.push(upload));
  perform(keyOf(upload), (signal) => inTurn(async () => {
    const added = await call("POST", "archive/recordings",
      { files: { file, transcript }, query: { speakers }, signal });
    galleryChanged();
    return added;
  }));
  return upload;
}

export function dismissUpload(upload) {
  forget(keyOf(upload));
  update(() => (state.uploads = state.uploads.filter((other) => other !== upload)));
}

export function someVoices(search) {
  return read("some-voices", [search], async (signal) => {
    await settled(signal);
    return call("GET", "archive/voices", { query: { search, limit: 12 }, signal });
  });
}

export const voiceOf = (voice) => read("voice", [voice], (signal) => call("GET", voicePath(voice), { signal }));

export function archivedTimeline(id) {
  return read("archived/timeline", [id], (signal) => call("GET", recordingPath(id), { signal }));
}

export function archivedWaveform(id) {
  const load = (signal) => call("GET", `${recordingPath(id)}/waveform`, { signal }).then(withPeaks);
  return read("archived/waveform", [id], load, { keep: true });
}

/** The browser streams the file itself if it can, and otherwise gets it converted. */
export function archivedSound(id) {
  const path = `${recordingPath(id)}/audio`;
  return {
    key: `archived/${id}`,
    stream: urlOf(path).href,
    load: (signal) => call("GET", path, { query: { convert: true }, blob: true, signal }),
  };
}

export function turnSound({ recording, start, end }) {
  const load = (signal) => call("GET", `${recordingPath(recording)}/audio`,
    { query: { start, end }, blob: true, signal });
  return { key: `turn/${recording}/${start}/${end}`, load };
}

export function sampleSound(voice) {
  const load = (signal) => call("GET", `${voicePath(voice)}/sample`, { blob: true, signal });
  return { key: `sample/${voice}`, load };
}

export async function saveSample(voice) {
  save(await sampleSound(voice).load(), `${voice}.wav`);
}

export async function nameVoice(voice, name, force) {
  const { speaker, notices } = await call("PATCH", voicePath(voice), { json: { name, force } });
  galleryChanged({ relabelled: [voice, speaker] });
  return notices;
}

export async function mergeVoices(voice, other) {
  const { speaker, notices } = await call("POST", `${voicePath(voice)}/merge`, { json: { voice: other } });
  galleryChanged({ relabelled: [voice === speaker ? other : voice, speaker] });
  return notices;
}

export async function unmergeVoice(label) {
  const { notices } = await call("POST", `${voicePath(label)}/unmerge`);
  galleryChanged();
  return notices;
}

export async function detachVoice(id, voice) {
  const { notices } = await call("POST", `${recordingPath(id)}/detach`, { json: { voice } });
  galleryChanged();
  return notices;
}

export async function eraseVoice(voice) {
  await call("DELETE", voicePath(voice));
  galleryChanged({ removed: voice });
}

/** A change to a stored recording: `what` is "again" or "transcript". Its outcome is `revisionOf(id)`. */
export function revise(id, what, request) {
  perform(`revision/${id}`, async (signal) => {
    const done = await call("POST", `${recordingPath(id)}/${what}`, { ...request, signal });
    galleryChanged();
    return done;
  });
}

export const revisionOf = (id) => entryOf(`revision/${id}`);

export async function exportAll(format) {
  save(await call("GET", "archive/export", { query: { format }, blob: true }), `archive-${format}.zip`);
}

export async function removeRecording(id) {
  await call("DELETE", recordingPath(id));
  forget("archived");
  forget(`revision/${id}`);
  state.uploads.filter((upload) => String(outcomeOf(upload).value?.recording) === id).forEach(dismissUpload);
  galleryChanged();
}

// The notices of finished uploads may hold the old name.
onGalleryChange(({ renamed, removed }) => {
  if (!renamed && !removed) return;
  state.uploads.filter((upload) => outcomeOf(upload).value?.notices.length).forEach(dismissUpload);
});
