// BullMQ, where `pause` pauses the worker and leaves the queue alone.

import { Refused } from "./queuespec-kit.mjs";
import { instance, serveBullMQ } from "./serve.mjs";

const DO_NOT_WAIT = true;
const NEVER = new Promise(() => {});

// BullMQ does not say what `pause()` does once `close()` has been called: it may return, or fail on the closed
// connection. Neither is a fault, so there the op is ignored if it comes after the stop, and left open if before.
async function pauseAndWait() {
  const { worker } = instance;
  if (worker.closing) return;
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
