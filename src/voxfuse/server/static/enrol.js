// The Enrol section.
import { call, speakerPath } from "./api.js";
import { microphoneButton, stopMicrophone, wavFile } from "./microphone.js";
import { $, element, guarded, onFiles } from "./ui.js";

const [ENOUGH_SECONDS, ENOUGH_TAKES, LONGEST_BLOCKS] = [15, 3, 1200];
let stored = 0; // seconds of speech, or takes of the pass-phrase

const phrase = () => $("enrol-phrase").value.trim();

function chosenName() {
  const name = $("enrol-name").value.trim();
  if (name) return name;
  $("enrol-name").focus();
  throw new Error("Type the speaker's name first.");
}

function showProgress(amount = stored) {
  const goal = phrase() ? ENOUGH_TAKES : ENOUGH_SECONDS;
  const count = phrase()
    ? `${amount} of ${goal} takes. Record the pass-phrase once in each.`
    : `${Math.floor(amount)} of ${goal} seconds of speech.`;
  $("enough").value = amount / goal;
  $("enough-text").textContent = amount >= goal ? "Enough speech. More, from another day, helps further." : count;
}

const enrol = guarded(async (files) => {
  const name = chosenName();
  const log = (text, className = "") => $("enrol-log").prepend(element("li", { className }, text));
  for (const file of files) {
    try {
      const done = await call("POST", `${speakerPath(name)}/recordings`, { file, query: { phrase: phrase() } });
      const added = done.status === "added";
      log(added ? `Added ${done.speech_seconds.toFixed(1)} seconds of ${name} from ${file.name}.` : `${file.name} was enrolled already.`);
      stored = phrase() ? stored + added : done.total_speech_seconds;
    } catch (error) {
      log(error.message, "bad");
    }
    showProgress();
  }
}, "Enrolling…");

/** Stops by itself after one take of a phrase, or at enough speech. Loudness stands in for speech meanwhile. */
function record(rate) {
  chosenName();
  const blocks = [];
  let [floor, spoken, quiet] = [0, 0, 0];
  return {
    hear(block, decibels) {
      blocks.push(block);
      floor = Math.min(decibels, floor + 0.1);
      const loud = decibels > Math.max(floor + 10, -55);
      spoken += loud * block.length / rate;
      quiet = loud ? 0 : quiet + block.length / rate;
      if (!phrase()) showProgress(stored + spoken);
      const done = phrase() ? spoken > 0.2 && quiet > 1 : spoken > 3 && stored + spoken > ENOUGH_SECONDS && quiet > 0.2;
      if (done || blocks.length >= LONGEST_BLOCKS) stopMicrophone();
    },
    end: () => enrol([wavFile(blocks, rate)]),
  };
}

onFiles($("enrol-files"), enrol);
microphoneButton($("enrol-record"), $("enrol-level"), record);
$("enrol-name").oninput = $("enrol-phrase").oninput = () => showProgress(stored = 0);
showProgress();
