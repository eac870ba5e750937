// BullMQ, where `pause` pauses the worker and leaves the queue alone.

import { instance, serveBullMQ } from "./serve.mjs";

const DO_NOT_WAIT = true;

serveBullMQ({
  name: "bullmq-worker",
  pause: () => instance.worker.pause(DO_NOT_WAIT),
  pause_and_wait: () => instance.worker.pause(),
  resume: () => instance.worker.resume(),
  stop_and_wait: () => instance.worker.close(),
});
