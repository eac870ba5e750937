// Faults of BullMQ 3.13.0, 5.39.0 and 5.73.4, with default options.  Usage: node THIS_FILE SPARE_REDIS_URL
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

async function retryWithPriority() {
  const connection = new Redis(process.argv[2], { maxRetriesPerRequest: null });
  const queue = new Queue(randomUUID(), { connection });
  const started = [];
  const worker = new Worker(queue.name, async (job) => started.push(job.name), { connection });
  const low = await queue.add("low", null, { priority: 9 });
  while (!(await low.isCompleted())) await sleep(10);
  await worker.close();
  await queue.add("high", null, { priority: 1 });
  await low.retry("completed");
  new Worker(queue.name, async (job) => started.push(job.name), { connection });
  while (started.length < 3) await sleep(10);
  if (started[1] === "low") console.error("BUG: a retried job went ahead of one with a higher priority");
  process.exitCode = Number(started[1] === "low");
}

retryWithPriority().then(main).then(() => process.exit());
