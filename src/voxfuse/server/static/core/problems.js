// Errors and notices have a code and a cause. The page words the next step for itself.

export class Problem extends Error {
  constructor(code, cause, message = cause) {
    super(message);
    Object.assign(this, { code, cause });
  }
}

const NEXT_STEPS = {
  audio_gone: "Its timeline is still here, but it cannot be heard.",
  empty_gallery: "Enrol someone first.",
  key_needed: "Check it, and sign in again.",
  key_too_weak: "Sign in with the full key.",
  name_taken: "Choose another name, or merge the two.",
  no_such_recording: "It may just have been deleted.",
  no_such_speaker: "They may have been renamed or deleted.",
  no_such_voice: "It may have been merged or erased.",
  not_archived: "It may have been removed.",
  not_audio: "Choose a sound or video file.",
  other_voice: "Listen to it before you enrol it anyway.",
  phrase_not_enrolled: "Enrol three takes of it, or leave the pass-phrase empty.",
  same_person: "If they are one person, merge them under Speakers.",
  several_voices: "Open it as a timeline, and name one voice there.",
  too_large: "Compress or split it, or send fewer files at once.",
  two_sides: "Choose the side that you mean.",
  unreachable: "Check that it is still running, and try again.",
  unreadable_file: "Choose the file again.",
};

/** An error or a notice, in the page's words. What the browser itself throws is never shown. */
export function worded(problem) {
  if (typeof problem === "string") return problem;
  if (problem instanceof Error && !(problem instanceof Problem)) return "Something went wrong on this page. Try again.";
  return problem.code in NEXT_STEPS ? `${problem.cause} ${NEXT_STEPS[problem.code]}` : problem.message;
}
