// BullMQ, where `pause` pauses the worker and leaves the queue alone.

import { Refused } from "./queuespec-kit.mjs";
import { instance, serveBullMQ } from "./serve.mjs";

const DO_NOT_WAIT = true;
const NEVER = new Promise(() => {});

// The op returns when the worker is paused, which one that is closing never will be. BullMQ does not say what its own
// call does then: it may return, or fail on the closed connection.
async function pauseAndWait() {
  const { worker } = instance;
  const failure = await worker.pause().catch((error) => error);
  if (worker.closing) return NEVER;
  if (failure) {
    console.error(failure);
    throw new Refused("wrong_state");
  }
}

serveBullMQ({
  name: "bullmq-worker",
  pause: () => instance.worker.pause(DO_NOT_WAIT),
  pause_and_wait: pauseAndWait,
  resume: () => instance.worker.resume(),
  stop_and_wait: () => instance.worker.close(),
});
