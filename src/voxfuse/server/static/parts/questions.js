// What the page asks before it changes a speaker or a voice.
import { call } from "../core/api.js";
import { counted } from "../core/format.js";
import { redirect } from "../core/router.js";
import * as archive from "../model/archive.js";
import { dismissAllOf, enrolGroups, groupsInFolder } from "../model/enrolments.js";
import {
  mergeSpeakers, removeRecording, removeSpeaker, renameSpeaker, someSpeakers, speakerPath,
} from "../model/gallery.js";
import { ask, attempt, tell, tellWithNotices } from "../model/messages.js";
import { stopPlaying } from "../sound/player.js";

export const suggestedNames = (text) => someSpeakers("suggestions", text).value?.speakers.map(({ name }) => name) ?? [];

const suggestedVoices = (text) => archive.someVoices(text).value?.voices.map(({ speaker }) => speaker) ?? [];

const without = (name, suggestions) => (text) => suggestions(text).filter((other) => other !== name);

export function askToEnrolFolder(files) {
  const groups = groupsInFolder(files);
  if (!groups.length) {
    return tell("That folder has no subfolders. Give each speaker one, with their name.", { tone: "notice" });
  }
  const names = [...new Set(groups.map(({ name }) => name))];
  const taken = groups.reduce((sum, group) => sum + group.files.length, 0);
  const leftOut = taken < files.length
    ? ` It leaves out ${counted(files.length - taken, "hidden or loose file")}.` : "";
  ask({
    key: "folder",
    title: `Enrol ${counted(names.length, "speaker")} from ${counted(taken, "file")}?`,
    text: `Each subfolder is a name: ${names.slice(0, 6).join(", ")}${names.length > 6 ? " and more" : ""}.${leftOut}`,
    verb: "Enrol",
    run: () => enrolGroups(groups),
  });
}

export function askToRename(name) {
  ask({
    key: `speaker/${name}`,
    title: `Rename ${name}`,
    field: { label: "New name", value: name },
    verb: "Rename",
    run: (newName) => renameSpeaker(name, newName),
    waysOut: { name_taken: { verb: "Merge them", run: (other) => mergeSpeakers(name, other) } },
  });
}

export function askToMerge(name) {
  ask({
    key: `speaker/${name}`,
    title: `Merge ${name} into another speaker`,
    text: `The recordings move to the other speaker, and the name ${name} goes.`,
    field: { label: "The name that stays", suggestions: without(name, suggestedNames) },
    verb: "Merge",
    run: (other) => mergeSpeakers(name, other),
  });
}

/** Uploads under the name stop first, so that they cannot bring it back. */
async function erase(name, remove) {
  dismissAllOf(name);
  stopPlaying();
  await remove(name);
  tell("Deleted for good.");
}

/** Opens the dialog once the service has said what a DELETE of this path would take with it. */
function askToErase(path, dialog) {
  attempt(`consequences/${dialog.key}`, async (signal) => {
    const { summary } = await call("DELETE", path, { query: { dry_run: true }, signal });
    ask({ ...dialog, details: summary, isDangerous: true });
  });
}

export function askToDelete(name) {
  askToErase(speakerPath(name), {
    key: `speaker/${name}`,
    title: `Delete ${name}?`,
    text: "Their name, recordings and voiceprints are erased for good, in the archive too.",
    verb: "Delete",
    run: () => erase(name, removeSpeaker),
  });
}

export function askToDeleteRecording(name, recording, isLast) {
  askToErase(`${speakerPath(name)}/recordings/${recording.id}`, {
    key: `enrolled/${recording.id}`,
    title: `Delete ${recording.source}?`,
    text: isLast ? `It is the last recording of ${name}, who is no longer enrolled without it.` : "It is erased for good.",
    verb: "Delete",
    run: () => erase(isLast ? name : null, () => removeRecording(name, recording, isLast)),
  });
}

/** `enrol(name, force)` resolves to notices. */
export function askWhoItIs(voice, enrol) {
  const naming = (force) => async (name) => tellWithNotices(`${voice} is now ${name}.`, await enrol(name, force));
  const anyway = { verb: "Name it anyway", run: naming(true) };
  ask({
    key: `voice/${voice}`,
    title: `Who is ${voice}?`,
    text: "The voice is enrolled under this name, and known from now on. Enrol only people who have agreed to it.",
    field: { label: "Name", suggestions: suggestedNames },
    verb: "Save the name",
    run: naming(false),
    waysOut: { other_voice: anyway, several_voices: anyway, erased_voice: anyway },
  });
}

export function askToNameArchived(voice) {
  askWhoItIs(voice, (name, force) => archive.nameVoice(voice, name, force));
}

export function askToMergeVoices(voice, suggested = "") {
  ask({
    key: `voice/${voice}`,
    title: `Merge ${voice} with another voice`,
    text: "They become one person, in every recording.",
    field: { label: "The other voice", value: suggested, suggestions: without(voice, suggestedVoices) },
    verb: "Merge",
    run: async (other) => tellWithNotices("They are one voice now.", await archive.mergeVoices(voice, other)),
  });
}

export function askToUnmerge(label, speaker) {
  ask({
    key: `voice/${label}`,
    title: `${label} is not ${speaker}?`,
    text: "It becomes a voice of its own again, with the turns that it brought.",
    verb: "Unmerge",
    run: async () => tellWithNotices(`${label} is a voice of its own again.`, await archive.unmergeVoice(label)),
  });
}

export function askToDetach(id, voice) {
  ask({
    key: `voice/${voice}`,
    title: `This is not ${voice}?`,
    text: "In this recording the voice gets a new label of its own. Other recordings stay as they are.",
    verb: "Detach",
    run: async () => tellWithNotices("It is someone else now.", await archive.detachVoice(id, voice)),
  });
}

export function askToEraseVoice(voice) {
  askToErase(archive.voicePath(voice), {
    key: `voice/${voice}`,
    title: `Erase ${voice}?`,
    text: "Their label, name, voiceprints and enrolled recordings are erased for good. Archived recordings stay.",
    verb: "Erase",
    run: () => erase(voice, archive.eraseVoice),
  });
}

export function askToRemoveArchived(id, file) {
  askToErase(archive.recordingPath(id), {
    key: `removal/${id}`,
    title: `Remove ${file} from the archive?`,
    text: "Its turns, transcript, voiceprints and uploaded audio are erased, with all that was enrolled from it.",
    verb: "Remove",
    async run() {
      stopPlaying();
      await archive.removeRecording(id);
      redirect(["archive", "recordings", id], ["archive", "recordings"]);
    },
  });
}
