// Does Worker.close() return while Redis is down? It hangs in 5.1.0 if the worker started meanwhile, which 5.1.1 fixed.
//
// npm install bullmq@5.1.0 ioredis@5 && node bullmq_hangs_on_close.cjs
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const net = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker } = require("bullmq");

async function main() {
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const connection = { host: "127.0.0.1", port: probe.address().port };
  probe.close();
  const start = () => new Worker("jobs", async () => {}, { connection }).on("error", () => {});

  const redis = spawn("redis-server", ["--bind", connection.host, "--port", connection.port, "--save", ""]);
  const workers = { "started before the outage": start() };
  await workers["started before the outage"].waitUntilReady();
  await sleep(1000);
  redis.kill("SIGKILL");
  await once(redis, "exit");
  workers["started during the outage"] = start();
  await sleep(1000);

  const limit = sleep(30_000, "hangs");
  const closed = await Promise.all(Object.values(workers).map((each) => Promise.race([each.close(), limit])));
  Object.keys(workers).forEach((name, at) => console.log(`${name}: close`, closed[at] ?? "returns"));
  process.exit();
}

main();
