// p-queue, a promise queue in memory. docs/targets/p-queue.md says how the ops map.

import { readFileSync } from "node:fs";
import FakeTimers from "@sinonjs/fake-timers";
import exported from "p-queue";
import { nextTurn, Refused, serve } from "./queuespec-kit.mjs";

const PQueue = exported.default ?? exported;
const { version } = JSON.parse(readFileSync(new URL("node_modules/p-queue/package.json", import.meta.url)));
const since = (release) => version.localeCompare(release, "en", { numeric: true }) >= 0;

// p-queue's only timers are its timeouts, so with these mocked it does nothing later than its pending promises.
const clock = FakeTimers.install({ toFake: ["setTimeout", "clearTimeout"] });

let queue, handle, tasks;

function add({ job, priority, timeout }) {
  const task = { controller: new AbortController(), started: false, ended: false };
  const options = { priority: -(priority ?? 0), timeout: timeout && timeout * 1000, signal: task.controller.signal };
  const run = () => {
    task.started = true;
    return handle(job);
  };
  task.report = queue
    .add(run, options)
    .then(
      (result) => ({ result }),
      (error) => (task.started ? { failure: error.message } : {}),
    )
    .finally(() => (task.ended = true));
  tasks.set(job, task);
}

// An abort would also end a running task, which `cancel` must not do, so only a waiting one is aborted.
async function cancel({ job }) {
  await nextTurn();
  const task = tasks.get(job);
  if (task.ended || task.controller.signal.aborted) throw new Refused("job_closed");
  if (task.started) throw new Refused("job_active");
  task.controller.abort();
}

function observe() {
  const [quiet, busy] = queue.isPaused ? ["paused", "pausing"] : ["idle", "running"];
  return { status: queue.pending > 0 ? busy : quiet, pending: queue.size, processing: queue.pending };
}

serve({
  name: "p-queue",
  parallel: true,
  add_fields: since("8.0.0") ? ["priority", "timeout"] : ["priority"],

  reset({ concurrency }, handler) {
    clock.reset();
    // No job asks for this timeout, so it shows if a job's own is ignored.
    queue = new PQueue({ concurrency, ...(since("8.0.0") && { timeout: 1 }) });
    handle = handler;
    tasks = new Map();
  },
  add,
  observe,
  pause: () => queue.pause(),
  resume: () => queue.start(),
  purge: () => queue.clear(),
  wait_until_idle: () => queue.onIdle(),
  settle: () => nextTurn(),

  // What an older release lacks, or never promised, is left out.
  ...(since("6.1.0") && { tune: ({ concurrency }) => (queue.concurrency = concurrency) }),
  ...(since("8.0.0") && { advance: ({ seconds }) => clock.tick(seconds * 1000) }),
  ...(since("9.1.1") && { cancel }),
  ...(since("10.0.0") && { wait_job: ({ job }) => tasks.get(job).report, results: true }),
});
