// In BullMQ 5.1.0, close() never returns on a worker that started while Redis was down. 5.1.1 fixed it.
//
// npm install bullmq@5.1.0 && node bullmq_hangs_on_close.cjs
const net = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker } = require("bullmq");

const probe = net.createServer().listen(0, "127.0.0.1", async () => {
  const { port } = probe.address();
  probe.close(); // Now nothing listens there.
  const worker = new Worker("jobs", async () => {}, { connection: { host: "127.0.0.1", port } });
  worker.on("error", () => {});
  await sleep(500);
  console.log("close returns", await Promise.race([worker.close().then(() => true), sleep(10_000, false)]));
  process.exit();
});
