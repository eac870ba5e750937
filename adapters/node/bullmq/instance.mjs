// One BullMQ queue with its worker, on keys of its own. docs/targets/bullmq.md says how the ops map.

import { randomUUID } from "node:crypto";
import bullmq from "bullmq";
import { backOff, control, settled, WatchedRedis } from "./connection.mjs";
import { Refused } from "./queuespec-kit.mjs";

const DAY_MS = 86_400_000;
const STATES = { delayed: "scheduled", waiting: "pending", prioritized: "pending", failed: "archived", unknown: "deleted" };

// Shared by every instance, because connecting and loading BullMQ's scripts would be most of a reset.
const producer = new WatchedRedis();
const consumer = new WatchedRedis();

class Worker extends bullmq.Worker {
  /** The retry after a connection error is work still to come, which `settle` must know of. */
  delay(...options) {
    return backOff(super.delay(...options));
  }
}

export class Instance {
  /** BullMQ's ID for each job. */
  #ids = new Map();
  #events;

  constructor(concurrency, handle) {
    this.concurrency = concurrency;
    this.handle = handle;
    this.queue = new bullmq.Queue(randomUUID(), { prefix: "queuespec", connection: producer });
    this.#startWorker();
  }

  #startWorker() {
    const process = (job) =>
      this.handle(job.name).catch((error) => {
        throw error.outcome === "skip_retry" ? new bullmq.UnrecoverableError(error.message) : error;
      });
    this.worker = new Worker(this.queue.name, process, {
      prefix: this.queue.opts.prefix,
      connection: consumer,
      concurrency: this.concurrency,
      // Locks lapse on Redis's clock, but are renewed by ours. Only `crash` may end one.
      lockDuration: DAY_MS,
      stalledInterval: DAY_MS,
    });
    this.worker.on("error", (error) => console.error(error));
  }

  async add({ job, key, priority, delay, max_retry }) {
    const { id } = await this.queue.add(job, null, {
      ...(key && { jobId: `key-${key}` }),
      ...(priority && { priority }),
      ...(delay && { delay: Math.round(delay * 1000) }),
      ...(max_retry && { attempts: max_retry + 1 }),
    });
    if (key && !(await this.#wasAdded(job))) throw new Refused();
    this.#ids.set(job, id);
  }

  /** BullMQ drops a duplicate in silence. Only its event stream tells. */
  async #wasAdded(job) {
    const events = await control.xrange(this.queue.keys.events, "-", "+");
    return events.some(([, [, event, , , , name]]) => event === "added" && name === job);
  }

  /** The stored job, unless it is gone, in which case a later job may have its ID. */
  async #find(job) {
    const stored = await this.queue.getJob(this.#ids.get(job));
    return stored?.name === job ? stored : undefined;
  }

  async runNow({ job }) {
    const stored = await this.#find(job);
    if (!stored) throw new Refused("not_found");
    const state = await stored.getState();
    await (["failed", "completed"].includes(state) ? stored.retry(state) : stored.promote()).catch((error) => {
      throw /not in (the|a) delayed state/.test(error.message) ? new Refused("wrong_state") : error;
    });
  }

  async delete({ job }) {
    const stored = await this.#find(job);
    if (!stored) throw new Refused("not_found");
    if (!(await this.queue.remove(stored.id))) throw new Refused("wrong_state");
  }

  /** Not an op to take in turn with the others, since it blocks. */
  async waitJob({ job }) {
    const events = await (this.#events ??= this.#listen());
    const stored = await this.#find(job);
    return stored?.waitUntilFinished(events).then(
      (result) => ({ result }),
      (error) => ({ failure: error.message }),
    );
  }

  /** From the newest event on, so that none is missed while it connects. */
  async #listen() {
    const [[lastEventId]] = await producer.xrevrange(this.queue.keys.events, "+", "-", "COUNT", 1);
    return new bullmq.QueueEvents(this.queue.name, { prefix: this.queue.opts.prefix, connection: consumer, lastEventId });
  }

  async observe() {
    const [pending, processing, ...jobs] = await Promise.all([
      this.queue.getJobCountByTypes("waiting", "prioritized"),
      this.queue.getActiveCount(),
      ...[...this.#ids.keys()].map(async (job) => [job, await this.#stateOf(job)]),
    ]);
    return { pending, processing, jobs: Object.fromEntries(jobs) };
  }

  async #stateOf(job) {
    const state = await this.queue.getJobState(this.#ids.get(job));
    const stored = await this.#find(job);
    if (!stored) return "deleted";
    return STATES[state] ?? state;
  }

  /** Abandon the worker, let its locks lapse, and have the next one make the two passes that find a stalled job. */
  async crash() {
    await this.#abandonWorker();
    const stalledCheck = this.queue.keys["stalled-check"];
    await control.del(stalledCheck, ...this.#lockKeys());
    this.#startWorker();
    await settled();
    await control.del(stalledCheck);
    await this.worker.moveStalledJobsToWait();
  }

  async close() {
    await this.#abandonWorker();
    await (await this.#events)?.close();
    await this.queue.close();
    const jobKeys = [...this.#ids.values()].map((id) => this.queue.toKey(id));
    await control.del(...Object.values(this.queue.keys), ...jobKeys, ...this.#lockKeys());
  }

  async #abandonWorker() {
    await settled();
    this.worker.close(true);
    await settled();
  }

  #lockKeys() {
    return [...this.#ids.values()].map((id) => this.queue.toKey(`${id}:lock`));
  }
}
