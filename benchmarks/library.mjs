// Times vad.wasm beside onnxruntime-web, each on one thread. library.py runs it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { FRAME, RATE, loadDetector } from "../examples/web/detector.mjs";

const [wasm, onnx, packages] = process.argv.slice(2);
const ort = createRequire(`${packages}/`)("onnxruntime-web");
ort.env.wasm.numThreads = 1;
const FRAMES = 500, CONTEXT = 64;
const padded = Float32Array.from({ length: CONTEXT + FRAMES * FRAME }, (_, i) =>
  i < CONTEXT ? 0 : 0.3 * Math.sin(i / 2000) * Math.sin(i / 9 + 40 * Math.sin(i / 700)));

const detector = await loadDetector(readFileSync(wasm));
const session = await ort.InferenceSession.create(readFileSync(onnx));
const sr = new ort.Tensor("int64", [BigInt(RATE)], []);
const engines = {
  verglas: () => detector.probabilities(padded.subarray(CONTEXT)),
  async "onnxruntime-web"() {
    const probabilities = [];
    let state = new ort.Tensor(new Float32Array(256), [2, 1, 128]);
    for (let start = 0; start < FRAMES * FRAME; start += FRAME) {
      const frame = padded.subarray(start, start + CONTEXT + FRAME);
      const results = await session.run({ input: new ort.Tensor(frame, [1, frame.length]), state, sr });
      state = results.stateN;
      probabilities.push(results.output.data[0]);
    }
    return probabilities;
  },
};

const best = {}, answers = [];
for (let round = 0; round < 20; round++) {
  for (const [name, run] of Object.entries(engines)) {
    const start = performance.now();
    answers.push(await run());
    best[name] = Math.min(best[name] ?? Infinity, performance.now() - start);
  }
}
if (!answers[0].every((p, i) => Math.abs(p - answers[1][i]) < 1e-3)) throw new Error("they disagree");
for (const [name, time] of Object.entries(best)) {
  console.log(`WebAssembly, ${name}: ${((time / FRAMES) * 1000).toFixed(0)} us a frame`);
}
