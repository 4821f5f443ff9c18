// A picture of a recording's first seconds, with the bands that were not trusted greyed out.
import { element } from "./ui.js";

const [RATE, FRAME, WIDTH, HEIGHT, SECONDS] = [16000, 256, 600, 128, 10];

/** Resolves to null where the browser cannot decode the file. */
export async function spectrogram(file, result) {
  if (file.size > 30e6) return null;
  const audio = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer()).catch(() => null);
  if (!audio) return null;
  const { bands = [] } = result.explanation;
  const topHz = bands.length || result.quality.bandwidth_hz < 5500 ? 4000 : 8000;
  const samples = audio.getChannelData(Math.min(result.channel, audio.numberOfChannels) - 1).subarray(0, SECONDS * RATE);
  const levels = levelsOf(samples, topHz);
  const peak = levels.reduce((a, b) => Math.max(a, b));
  const image = new ImageData(WIDTH, HEIGHT);
  levels.forEach((level, n) => {
    const hz = (1 - Math.floor(n / WIDTH) / HEIGHT) * topHz;
    const trust = bands.length ? bands.find((band) => hz >= band.low_hz && hz < band.high_hz)?.reliability ?? 0 : 1;
    const x = Math.max(0, 1 + (level - peak) / 65);
    const colour = [12 + 243 * x ** 3, 24 + 225 * x ** 1.3, 40 + 230 * x - 110 * x ** 3];
    image.data.set([...colour.map((part) => trust * part + (1 - trust) * (70 + 70 * x)), 255], 4 * n);
  });
  const caption = bands.length
    ? `0 to ${topHz / 1000} kHz. Bands in colour were trusted; grey ones were drowned by noise or lie out of range.`
    : `0 to ${topHz / 1000} kHz: the band that the experts trusted.`;
  const canvas = element("canvas", { width: WIDTH, height: HEIGHT, role: "img", ariaLabel: "Spectrogram" });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return element("div", {}, element("h3", {}, "What was heard"), canvas, element("div", { className: "quiet" }, caption));
}

/** Decibels, row by row from the top, by Goertzel's recursion on Hann-windowed frames. */
function levelsOf(samples, topHz) {
  const levels = new Float32Array(WIDTH * HEIGHT);
  for (let column = 0; column < WIDTH; column++) {
    const start = Math.floor(column / WIDTH * Math.max(0, samples.length - FRAME));
    const frame = samples.slice(start, start + FRAME).map((x, n) => x * Math.sin(Math.PI * n / FRAME) ** 2);
    for (let row = 0; row < HEIGHT; row++) {
      const k = 2 * Math.cos(2 * Math.PI * (1 - (row + 0.5) / HEIGHT) * topHz / RATE);
      let a = 0, b = 0;
      for (let n = 0; n < frame.length; n++) {
        const next = frame[n] + k * a - b;
        b = a;
        a = next;
      }
      levels[row * WIDTH + column] = 10 * Math.log10(Math.abs(a * a + b * b - k * a * b) + 1e-12);
    }
  }
  return levels;
}
