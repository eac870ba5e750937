// p-queue, a promise queue in memory. docs/targets/p-queue.md says how the ops map.

import { readFileSync } from "node:fs";
import FakeTimers from "@sinonjs/fake-timers";
import exported from "p-queue";
import { nextTurn, serve } from "./queuespec-kit.mjs";

const PQueue = exported.default ?? exported;
const { version } = JSON.parse(readFileSync(new URL("node_modules/p-queue/package.json", import.meta.url)));
const since = (release) => version.localeCompare(release, "en", { numeric: true }) >= 0;
const CAN_CANCEL = since("9.1.1");

// p-queue's only timers are its timeouts, so with these mocked it does nothing later than its pending promises.
const clock = FakeTimers.install({ toFake: ["setTimeout", "clearTimeout"] });

let queue, handle, tasks;

function add({ job, priority, timeout }) {
  const controller = new AbortController();
  const options = {
    ...(priority && { priority: -priority }),
    ...(timeout && { timeout: timeout * 1000 }),
    ...(CAN_CANCEL && { signal: controller.signal }),
  };
  let started = false;
  const run = (given) => {
    started = true;
    return handle(job, given);
  };
  const report = queue.add(run, options).then(
    (result) => ({ result }),
    (error) => (started ? { failure: error.message } : {}),
  );
  tasks.set(job, { controller, report });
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
    queue = new PQueue({ concurrency });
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
  ...(CAN_CANCEL && { cancel: ({ job }) => tasks.get(job).controller.abort() }),
  ...(since("10.0.0") && { wait_job: ({ job }) => tasks.get(job).report, results: true }),
});
