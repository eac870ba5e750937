// BullMQ, where `pause` pauses the queue: no worker anywhere may take from it.

import { instance, serveBullMQ } from "./serve.mjs";

serveBullMQ({
  name: "bullmq",
  pause: () => instance.queue.pause(),
  resume: () => instance.queue.resume(),
});
