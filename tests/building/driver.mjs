// Makes the calls of plan.json on model.wasm, and prints what the C driver does.
import { readFileSync } from "node:fs";

const { exports } = (await WebAssembly.instantiate(readFileSync("model.wasm"), {})).instance;
const { memory } = exports;
const at = (start, count) => Buffer.from(memory.buffer, start, count);
const output = [];
const print = (start, count) => output.push(Buffer.from(at(start, count)));

function allocate(count) {
  const start = memory.grow((count >> 16) + 1) << 16;
  at(start, count).fill(0xff);
  return start;
}

let bytes = exports.model_size();
const stream = allocate(32 << 20);
let moves = 0n;
if (exports.model_init(stream, bytes)) throw new Error("init failed");

for (const call of JSON.parse(readFileSync("plan.json"))) {
  const words = call.arguments.map((argument) => {
    if ("int64" in argument) return BigInt(argument.int64);
    if (!("bytes" in argument)) return Number(argument.float64 ?? argument.bool);
    const content = Buffer.from(argument.bytes, "hex");
    const start = allocate(content.length);
    content.copy(at(start, content.length));
    return start;
  });
  const reports = call.results.map(({ item, shape }) => {
    const fixed = (shape ?? []).reduce((count, size) => count * (size ?? 1), item);
    const start = allocate(fixed + 256);
    const axes = (shape ?? []).filter((size) => size === null).map((_, i) => start + 8 + 8 * i);
    words.push(start, ...axes);
    return () => {
      axes.forEach((axis) => print(axis, 8));
      const count = axes.reduce((count, axis) => count * at(axis, 4).readUInt32LE(), fixed);
      print(axes.length ? at(start, 4).readUInt32LE() : start, count);
    };
  });
  let status;
  while ((status = exports[call.name](stream, ...words)) === 1) {
    if (exports.model_resize(stream, (bytes += ((bytes >> 9) + 1) * 64))) throw new Error("resize");
    moves++;
  }
  if (at(stream + bytes, 4096).some((byte) => byte !== 0xff)) throw new Error("wrote past the end");
  const message = exports.model_error(status);
  print(message, at(message).indexOf(0) + 1);
  if (!status) reports.forEach((report) => report());
}
process.stdout.write(Buffer.concat([...output, Buffer.from(BigInt64Array.of(moves).buffer)]));
