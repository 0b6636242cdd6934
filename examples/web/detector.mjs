// Silero VAD from vad.wasm, for browsers and Node.

export const RATE = 16000;
export const FRAME = 512;
const PAGE = 65536;

export async function loadDetector(wasm) {
  const { exports: vad } = (await WebAssembly.instantiate(wasm)).instance;
  // The module never allocates, so pages that are added to its memory are ours.
  const size = vad.vad_size();
  const stream = vad.memory.grow(Math.ceil((size + 4 * (FRAME + 1)) / PAGE)) * PAGE;
  const frame = new Float32Array(vad.memory.buffer, stream + size, FRAME);
  const result = new Float32Array(vad.memory.buffer, frame.byteOffset + frame.byteLength, 1);

  function check(status) {
    if (!status) return;
    const text = new Uint8Array(vad.memory.buffer, vad.vad_error(status));
    throw new Error(new TextDecoder().decode(text.subarray(0, text.indexOf(0))));
  }

  check(vad.vad_init(stream, size));
  return {
    /** The probability of speech in each frame of a recording at 16 kHz. */
    probabilities(samples) {
      check(vad.vad_reset_states(stream));
      return Float32Array.from({ length: Math.ceil(samples.length / FRAME) }, (_, i) => {
        frame.fill(0).set(samples.subarray(i * FRAME, (i + 1) * FRAME));
        check(vad.vad_forward(stream, frame.byteOffset, result.byteOffset));
        return result[0];
      });
    },
  };
}
