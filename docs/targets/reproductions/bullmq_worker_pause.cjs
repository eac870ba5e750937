// Faults of BullMQ's `worker.pause`, with default options.  Usage: node THIS_FILE SPARE_REDIS_URL
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");
const Redis = require("ioredis");

const connection = new Redis(process.argv[2], { maxRetriesPerRequest: null });

/** Each gets an idle worker, whose jobs run for `data` milliseconds, and says whether the fault showed. */
const faults = {
  async "a paused worker starts a new job"(queue, worker, started) {
    await worker.pause(true);
    await sleep(200);
    await queue.add("a", 0);
    await sleep(500);
    return started.length > 0;
  },
  async "a second pause() returns while a job runs"(queue, worker, started) {
    await queue.add("a", 3000);
    await sleep(500);
    worker.pause();
    await worker.pause();
    return started.length > 0 && (await queue.getActiveCount()) > 0;
  },
};

const tried = Object.entries(faults).map(async ([fault, shows]) => {
  const queue = new Queue(randomUUID(), { connection });
  const started = [];
  const worker = new Worker(queue.name, (job) => started.push(job.name) && sleep(job.data), { connection });
  await worker.waitUntilReady();
  await sleep(500);
  if (await shows(queue, worker, started)) {
    console.error(`BUG: ${fault}`);
    process.exitCode = 1;
  }
});
Promise.all(tried).then(() => process.exit());
