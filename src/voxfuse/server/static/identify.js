// The Identify section: a file, a recording, or live.
import { call, inPageWords } from "./api.js";
import { microphoneButton, stopMicrophone, wavFile } from "./microphone.js";
import { spectrogram } from "./spectrogram.js";
import { $, element, guarded, onFiles, tell } from "./ui.js";

const EXPERTS = { supervector: "Timbre and pitch", neural: "Neural voiceprint", subband: "Pass-phrase bands" };

const identify = guarded(async (file) => {
  $("result").replaceChildren();
  const result = await call("POST", "identify", { file, query: { explain: true, phrase: $("identify-phrase").value.trim() } });
  for (const side of result.channels ?? [result]) {
    const card = answerCard(side.decision, side.speaker, sureness(side));
    if (result.channels) card.prepend(element("div", { className: "quiet" }, `Channel ${side.channel}`));
    card.append(...side.notices.map((text) => element("p", { className: "bad" }, inPageWords(text))));
    $("result").append(card);
    if (side.explanation) card.append(...evidence(side.explanation), (await spectrogram(file, side)) ?? "");
  }
}, "Listening to the recording…");

function answerCard(decision, speaker, detail) {
  const title = speaker ?? { unknown: "Unknown", no_speech: "No speech", waiting: "Listening…" }[decision];
  return element("div", { className: "card" }, element("h2", { className: `answer ${decision}` }, title), element("p", {}, detail));
}

function sureness({ decision, candidates: [best], speech_seconds: seconds }) {
  if (!best) return "Nobody seems to speak in this recording.";
  const heard = `from ${seconds.toFixed(1)} seconds of speech`;
  if (decision === "match") {
    const words = best.probability > 0.99 ? "Almost certain" : best.probability > 0.9 ? "Very likely" : "Likely";
    return `${words} (${best.probability > 0.99 ? "over 99" : Math.round(100 * best.probability)}%), ${heard}.`;
  }
  if (best.probability < 0.2) return `This does not sound like anyone enrolled, ${heard}.`;
  return `It may be ${best.speaker}, but that is not sure enough ${heard}.`;
}

function evidence({ speaker, evidence: items }) {
  const totals = new Map();
  for (const { expert, score, weight } of items) {
    const label = EXPERTS[expert] ?? expert;
    const before = totals.get(label) ?? null;
    totals.set(label, score === null ? before : before + score * weight);
  }
  const largest = Math.max(5, ...[...totals.values()].map(Math.abs));
  const cells = [...totals].flatMap(([label, total]) => {
    const width = 100 * Math.abs(total) / largest;
    const bar = element("span", { className: total < 0 ? "against" : "", style: { width: `${width}%` } });
    const amount = total === null ? "abstains" : `${total < 0 ? "−" : "+"}${Math.abs(total).toFixed(1)}`;
    return [element("span", {}, label), element("div", { className: "track" }, bar), element("span", {}, amount)];
  });
  return [element("h3", {}, `Each expert's evidence for ${speaker}`), element("div", { className: "evidence" }, ...cells)];
}

function listenLive(rate) {
  const show = (...parts) => $("result").replaceChildren(answerCard(...parts));
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1/stream?rate=${rate}`);
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "error") tell(inPageWords(event.message), true);
    if (event.type === "speaker_changed") show("waiting", null, "Somebody else is speaking.");
    if (event.type !== "speaker") return;
    const odds = event.llr > 7 ? "Almost certain" : "Likely";
    if (event.speaker) show("match", event.speaker, `${odds}, from ${event.speech_seconds.toFixed(1)} seconds of speech.`);
    else show("unknown", null, "So far this does not sound like anyone enrolled.");
  };
  socket.onclose = () => {
    stopMicrophone();
    if (!$("message").textContent) tell("The connection to the service was lost.", true);
  };
  show("waiting", null, "Start talking.");
  return {
    hear: (block) => socket.readyState === WebSocket.OPEN && socket.send(block),
    end() {
      socket.onclose = null;
      socket.close();
      if ($("result").querySelector(".waiting")) $("result").replaceChildren();
    },
  };
}

onFiles($("identify-file"), ([file]) => identify(file));
microphoneButton($("listen"), $("identify-level"), listenLive);
microphoneButton($("identify-record"), $("identify-level"), (rate) => {
  const blocks = [];
  return {
    hear: (block) => blocks.push(block) >= 600 && stopMicrophone(),
    end: () => identify(wavFile(blocks, rate)),
  };
});
for (const button of $("samples").querySelectorAll("button")) {
  button.onclick = guarded(async () => {
    const name = `${button.dataset.clip}.opus`;
    await identify(new File([await (await fetch(`${location.origin}/demo/${name}`)).blob()], name));
  });
}
