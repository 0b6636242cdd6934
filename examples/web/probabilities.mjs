// Prints the probability of speech in each frame of raw audio: mono float32 at 16 kHz.
//
//   sox FILE.wav -t f32 -r 16000 -c 1 - | node probabilities.mjs vad.wasm
import { readFile } from "node:fs/promises";
import { arrayBuffer } from "node:stream/consumers";
import { loadDetector } from "./detector.mjs";

const detector = await loadDetector(await readFile(process.argv[2] ?? "vad.wasm"));
const samples = new Float32Array(await arrayBuffer(process.stdin));
console.log(detector.probabilities(samples).join("\n"));
