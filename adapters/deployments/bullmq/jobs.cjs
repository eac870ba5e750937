const { Queue, Worker } = require("bullmq");

const STATES = { delayed: "scheduled", waiting: "pending", failed: "archived", unknown: "deleted" };

const store = new URL(process.env.QUEUESPEC_STORE_URL);
const connection = { host: store.hostname, port: store.port, password: store.password, db: store.pathname.slice(1) };
const [command, job, seconds = 0] = process.argv.slice(2);

async function handle({ id }) {
  const reply = await fetch(`${process.env.QUEUESPEC_GATE_URL}/${id}`, { method: "POST" });
  if ((await reply.text()) !== "ok") throw new Error(`${id} failed`);
}

async function main() {
  if (command === "work") {
    const worker = new Worker("jobs", handle, { connection, lockDuration: 2000, stalledInterval: 500 });
    worker.on("error", (error) => console.error(error.message));
    await new Promise((resolve) => process.on("SIGTERM", resolve));
    return worker.close();
  }
  const queue = new Queue("jobs", { connection });
  if (command === "add") {
    await queue.add("work", {}, { jobId: job, attempts: 3, ...(seconds > 0 && { delay: seconds * 1000 }) });
  } else if (command === "state") {
    const state = await queue.getJobState(job);
    console.log(STATES[state] ?? state);
  } else if (command === "cancel" && !(await queue.remove(job))) {
    throw new Error(`${job} is running`);
  }
}

main().then(() => process.exit());
