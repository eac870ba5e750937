// Faults of `onIdle` in earlier releases of p-queue.  Usage: node THIS_FILE
const { setTimeout: sleep } = require("node:timers/promises");
const { pathToFileURL } = require("node:url");

const resolves = (promise) => Promise.race([promise.then(() => true), sleep(200, false)]);

import(pathToFileURL(require.resolve("p-queue"))).then(async ({ default: exported }) => {
  const PQueue = exported.default ?? exported;
  const queue = new PQueue({ concurrency: 1 });
  queue.add(() => sleep(50));
  queue.add(() => sleep(50));
  queue.pause();
  const idle = queue.onIdle();
  if (await resolves(idle)) throw new Error("BUG: onIdle() resolved while a task was waiting");
  queue.clear();
  if (!(await resolves(idle))) throw new Error("BUG: onIdle() is still blocked on an empty queue");
});
