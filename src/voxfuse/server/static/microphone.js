// The microphone, unprocessed: noise suppression and gain control would change the voice.
import { guarded } from "./ui.js";

const RAW = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };
let stopCurrent = null;
let turn = 0; // rises at each stop, so that a start that is still waiting for the browser gives up

export function stopMicrophone() {
  turn += 1;
  stopCurrent?.();
}

/**
 * Makes a button start and stop the microphone. `begin(rate)` returns `{ hear(block, decibels), end() }`.
 */
export function microphoneButton(button, meter, begin) {
  const label = button.textContent;
  button.onclick = guarded(async () => {
    const wasOn = button.textContent !== label;
    stopMicrophone();
    if (wasOn) return;
    const mine = turn;
    const stream = await open();
    const context = new AudioContext();
    const release = () => {
      stream.getTracks().forEach((track) => track.stop());
      context.close();
    };
    try {
      await context.audioWorklet.addModule("/static/capture.js");
      if (mine !== turn) return release();
      const session = begin(context.sampleRate);
      const node = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
      node.port.onmessage = ({ data }) => {
        const decibels = 10 * Math.log10(data.reduce((sum, x) => sum + x * x, 1) / data.length / 32768 ** 2);
        meter.value = 1 + decibels / 60;
        session.hear(data, decibels);
      };
      context.createMediaStreamSource(stream).connect(node);
      button.textContent = "Stop";
      stopCurrent = () => {
        stopCurrent = node.port.onmessage = null;
        release();
        [button.textContent, meter.value] = [label, 0];
        session.end();
      };
    } catch (error) {
      release();
      throw error;
    }
  });
}

async function open() {
  if (!navigator.mediaDevices) throw new Error("The microphone needs HTTPS or localhost. You can still use files.");
  return navigator.mediaDevices.getUserMedia(RAW).catch((error) => {
    throw new Error(error.name === "NotFoundError"
      ? "No microphone was found. Connect one, or use files."
      : "The microphone was refused. Allow it in the address bar, or use files.");
  });
}

export function wavFile(blocks, rate) {
  const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const words = (...values) => Uint32Array.from(values);
  const header = ["RIFF", words(36 + size), "WAVEfmt ", words(16, 0x10001, rate, 2 * rate, 0x100002), "data", words(size)];
  return new File([...header, ...blocks], "microphone.wav", { type: "audio/wav" });
}
