// The Node kit of queuespec: it speaks the adapter protocol and gates the handlers, so that an adapter only
// translates. It needs Node 26 or later and no package.

import { Console } from "node:console";
import { uptime } from "node:process";
import { createInterface } from "node:readline";

export { setImmediate as nextTurn } from "node:timers/promises";

/** Throw this from an op to answer with one of the protocol's errors, such as "stopped". */
export class Refused extends Error {
  constructor(error = "refused") {
    super(error);
  }
}

/** What a handler throws when its job is to fail. `outcome` is "error", "panic", "skip_retry" or "revoke". */
export class JobFailed extends Error {
  constructor(outcome, value) {
    super(value);
    this.outcome = outcome;
  }
}

const OPS_WITH_RESULTS = /^(observe$|wait_job$|x_)/;
/** Seconds without an answer after which an op has hung. */
const STUCK_AFTER = 2;

/**
 * Serve an adapter on stdin and stdout until stdin closes.
 *
 * Each function of `adapter` is the op of that name, and is given the call's fields. Every other property is a field
 * of `hello`. Two functions are special: `reset(call, handle)` also gets the new instance's handler, and `close()`,
 * if there is one, discards the instance before the next reset and at exit.
 */
export function serve({ close, ...adapter }) {
  // Stdout is the protocol's, whatever the queue logs.
  globalThis.console = new Console(process.stderr);
  let gates;
  let isHalfMade = false;
  /** The calls that have not returned, each with its op and when it was made. */
  const open = new Set();

  async function discard() {
    if (!gates) return;
    gates.releaseAll();
    gates = undefined;
    try {
      await close?.();
    } catch (error) {
      // After a failed reset, `close` may well miss what was never made.
      if (!isHalfMade) throw error;
    }
  }

  const properties = Object.entries(adapter);
  const ops = {
    ...Object.fromEntries(properties.filter(([, value]) => typeof value === "function")),
    async reset(call) {
      await discard();
      gates = new Gates();
      isHalfMade = true;
      await adapter.reset(call, gates.handle);
      isHalfMade = false;
    },
    finish: (call) => gates.open(call),
  };
  const description = Object.fromEntries(properties.filter(([name]) => !(name in ops)));

  async function answer(call) {
    if (call.op === "hello") return send({ id: call.id, ...description, chains: true, ops: Object.keys(ops) });
    const made = { op: call.op, at: uptime() };
    open.add(made);
    try {
      if (!Object.hasOwn(ops, call.op)) throw new Error(`this adapter does not serve ${call.op}`);
      const result = await ops[call.op](call);
      send({ ...(OPS_WITH_RESULTS.test(call.op) && result), id: call.id });
    } catch (error) {
      if (error instanceof Refused) return send({ id: call.id, error: error.message });
      console.error(error);
      send({ id: call.id, error: "adapter", message: String(error) });
    } finally {
      open.delete(made);
    }
  }

  // Calls do not wait for each other, except for a reset: it makes the instance that the later ones are meant for.
  let lastReset = Promise.resolve();
  const gathered = [];
  const lines = createInterface({ input: process.stdin });
  lines.on("line", (line) => {
    if (!line.trim()) return;
    gathered.push(JSON.parse(line));
    const { chained, burst = 1 } = gathered[0];
    if (gathered.length < (chained ? 2 : burst)) return;
    const calls = gathered.splice(0);
    if (chained) return lastReset.then(() => answer(calls[0])).then(() => answer(calls[1]));
    for (const call of calls) {
      const answered = lastReset.then(() => answer(call));
      if (call.op === "reset") lastReset = answered;
    }
  });
  lines.once("close", async () => {
    explainHang(open);
    await lastReset;
    await discard().catch((error) => console.error(`The adapter failed in close: ${error}`));
    process.stdout.write("", () => process.exit());
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => lines.close());
  process.stdout.on("error", () => lines.close());
}

/** A pending promise has no stack, so name what the process is waiting for. */
function explainHang(open) {
  const stuck = [...open].find(({ op, at }) => ["reset", "settle"].includes(op) && uptime() - at > STUCK_AFTER);
  if (!stuck) return;
  const resources = [...new Set(process.getActiveResourcesInfo())].filter((kind) => kind !== "PipeWrap");
  console.error(`The promise of ${stuck.op} is still pending. Node is waiting for: ${resources.join(", ") || "nothing"}`);
}

function send(line) {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

/** The gates of one instance's handlers. */
class Gates {
  #held = [];
  #released = false;

  /**
   * Report that `job` has started, and hold it until `finish` says how it ends. If the `signal` option aborts
   * meanwhile, report that too.
   */
  handle = async (job, options) => {
    if (this.#released) return "";
    send({ event: "started", job });
    const signal = options?.signal;
    const report = () => send({ event: "cancelled", job });
    if (signal?.aborted) report();
    signal?.addEventListener("abort", report);
    const { outcome, value = "" } = await new Promise((open) => this.#held.push({ job, open }));
    signal?.removeEventListener("abort", report);
    if (outcome !== "ok") throw new JobFailed(outcome, value);
    return value;
  };

  open(call) {
    const newest = this.#held.findLastIndex(({ job }) => job === call.job);
    if (newest < 0) throw new Error(`no handler is running ${call.job}`);
    this.#held.splice(newest, 1)[0].open(call);
  }

  /** Let every handler, now and later, succeed in silence, so that a discarded queue can shut down. */
  releaseAll() {
    this.#released = true;
    for (const { open } of this.#held.splice(0)) open({ outcome: "ok" });
  }
}
