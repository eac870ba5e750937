// A queuespec adapter. Run it with:  queuespec check -- node adapter.mjs
//
// It passes as it stands. To put your own queue under test, change the lines marked REPLACE.
// Only translate: never work round the queue, and delete any op that it lacks.

import { nextTurn, serve } from "./queuespec-kit.mjs";
import { SampleQueue } from "./sample-queue.mjs"; // REPLACE: import your queue

let queue;

serve({
  name: "my-queue", // REPLACE
  parallel: true, // Delete this if two copies of the adapter would share a store

  // Make an empty queue that runs each job with `handle(job)`, which resolves or rejects when the checker says so.
  reset({ concurrency }, handle) {
    queue = new SampleQueue(handle, concurrency); // REPLACE
  },
  // `job` is a name. Return once the job is enqueued, not once it has run.
  add({ job }) {
    queue.push(job); // REPLACE
  },

  // The rest is optional. Each further op of the protocol is one more function, named as the op.
  pause: () => queue.pause(), // REPLACE
  resume: () => queue.resume(), // REPLACE
  wait_until_idle: () => queue.drained(), // REPLACE
  observe: () => ({ pending: queue.waiting.length, processing: queue.running }), // REPLACE

  // Right for a queue that runs on promises alone. Delete it if yours uses timers, sockets or threads.
  settle: () => nextTurn(),
});
