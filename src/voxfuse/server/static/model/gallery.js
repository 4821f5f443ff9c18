// The enrolled speakers, and the one place that tells the rest of the page when they change.
import { call, inPath, save } from "../core/api.js";
import { stem } from "../core/format.js";
import { forgetPassing, read, settled } from "../core/requests.js";
import { update } from "../core/store.js";

const listeners = [];

export const speakerPath = (name) => `speakers/${inPath(name)}`;

/**
 * `listener` gets { renamed: [old, new] } or { removed: name } about a speaker, { relabelled: [old, new] } about a
 * voice of the archive, and {} for any other change.
 */
export const onGalleryChange = (listener) => listeners.push(listener);

export function galleryChanged(change = {}) {
  forgetPassing();
  update(() => listeners.forEach((listener) => listener(change)));
}

/** The first few speakers whose names hold `search`, and how many there are. */
export function someSpeakers(key, search = "") {
  return read(key, [search], async (signal) => {
    await settled(signal);
    return call("GET", "speakers", { query: { search, limit: 12 }, signal });
  });
}

/** A speaker's recordings. Somebody who is not enrolled has none. */
export function recordingsOf(name) {
  return read("recordings", [name], async (signal) => {
    await settled(signal);
    return call("GET", `${speakerPath(name)}/recordings`, { signal }).catch((error) => {
      if (["no_such_speaker", "empty_gallery"].includes(error.code)) return [];
      throw error;
    });
  });
}

export function enrolledSound(name, { id }) {
  const load = (signal) => call("GET", `${speakerPath(name)}/recordings/${id}`, { blob: true, signal });
  return { key: `enrolled/${id}`, load };
}

export async function exportRecording(name, recording) {
  save(await enrolledSound(name, recording).load(), `${name} - ${stem(recording.source)}.wav`);
}

export async function renameSpeaker(name, newName) {
  await call("PATCH", speakerPath(name), { json: { name: newName } });
  galleryChanged({ renamed: [name, newName] });
}

export async function mergeSpeakers(name, into) {
  await call("POST", `${speakerPath(name)}/merge`, { json: { into } });
  galleryChanged({ renamed: [name, into] });
}

export async function removeSpeaker(name) {
  await call("DELETE", speakerPath(name));
  galleryChanged({ removed: name });
}

export async function removeRecording(name, { id }, isLast) {
  await call("DELETE", `${speakerPath(name)}/recordings/${id}`);
  galleryChanged(isLast ? { removed: name } : {});
}

export async function addDemoVoices(signal) {
  await call("POST", "demo", { signal });
  galleryChanged();
}
