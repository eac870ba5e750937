// Faults of BullMQ 3.13.0 and 5.73.4, with default options.  Usage: node THIS_FILE SPARE_REDIS_URL
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");
const Redis = require("ioredis");

async function main() {
  const connection = new Redis(process.argv[2], { maxRetriesPerRequest: null });
  const queue = new Queue(randomUUID(), { connection });
  let starts = 0;
  const fail = async () => {
    starts += 1;
    await sleep(1000);
    throw new Error("failed");
  };
  const worker = new Worker(queue.name, fail, { connection });
  const job = await queue.add("a", null);
  while (starts === 0) await sleep(10);
  await worker.pause(true);
  await worker.resume();
  if (worker.isPaused()) throw new Error("BUG: the worker is still paused after resume()");
  while (!(await job.isFailed())) await sleep(10);
  await queue.pause();
  await job.retry();
  await sleep(500);
  if (starts > 1) throw new Error("BUG: a retried job started while the queue was paused");
}
main().then(() => process.exit());
