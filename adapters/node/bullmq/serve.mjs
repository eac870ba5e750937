// What the two BullMQ targets share: every op but those that pause.

import { settled, timeOutBlockedReads } from "./connection.mjs";
import { Instance } from "./instance.mjs";
import { serve } from "./queuespec-kit.mjs";

// BullMQ reads the time here and passes it to its scripts, so this is the queue's clock.
let now = Date.now();
Date.now = () => now;

/** The instance that the last `reset` made. */
export let instance;

// Some ops are a read and then a write, which another op must not come between. The worker still races with them.
let lastOp = Promise.resolve();
const inTurn = (op) => (call) => {
  const result = lastOp.then(() => op(call));
  lastOp = result.catch(() => {});
  return result;
};

async function advance({ seconds }) {
  await settled();
  now += Math.round(seconds * 1000);
  await timeOutBlockedReads();
}

/** Unless it is paused, an idle worker looks again when its blocking read times out, so that poll is work still to come. */
async function settle() {
  await settled();
  if (instance.worker.isPaused()) return;
  await timeOutBlockedReads();
  await settled();
}

export function serveBullMQ(particulars) {
  serve({
    parallel: true,
    add_fields: ["delay", "max_retry", "priority", "key"],
    skip_retry: true,
    results: true,
    backoffs: Array(5).fill([0, 0]),
    max_recoveries: 1,
    lease: 0,
    choices: { new_limit: "at_next_fetch", recovered_order: "anywhere", succeeded: "kept", success_spends_retry: "yes" },

    async reset({ concurrency }, handle) {
      instance = new Instance(concurrency, handle);
      await settled();
    },
    close: inTurn(() => instance.close()),
    add: inTurn((call) => instance.add(call)),
    run_now: inTurn((call) => instance.runNow(call)),
    delete: inTurn((call) => instance.delete(call)),
    wait_job: (call) => instance.waitJob(call),
    purge: inTurn(() => instance.queue.drain(true)),
    observe: inTurn(() => instance.observe()),
    crash: inTurn(() => instance.crash()),
    advance: inTurn(advance),
    settle: inTurn(settle),
    tune: ({ concurrency }) => (instance.worker.concurrency = concurrency),
    ...particulars,
    undefined: { wait_job: ["deleted", "run_now"], ...particulars.undefined },
  });
}
