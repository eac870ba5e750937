// BullMQ, where `pause` pauses the worker and leaves the queue alone.

import { instance, serveBullMQ } from "./serve.mjs";

const DO_NOT_WAIT = true;
const CLOSED = ["stopping", "stopped"];

serveBullMQ({
  name: "bullmq-worker",
  // BullMQ does not say what these do once `close()` has been called.
  undefined: { pause: CLOSED, pause_and_wait: CLOSED, resume: CLOSED },
  pause: () => instance.worker.pause(DO_NOT_WAIT),
  pause_and_wait: () => instance.worker.pause(),
  resume: () => instance.worker.resume(),
  stop_and_wait: () => instance.worker.close(),
});
