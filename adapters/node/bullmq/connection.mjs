// Redis connections that can tell when a library has nothing left to do. BullMQ gives no sign of that itself, but
// whatever it does next, short of a timer, it does because Redis answered.

import { Redis } from "ioredis";
import { nextTurn } from "./queuespec-kit.mjs";

const BLOCKING_READS = new Set(["bzpopmin", "brpoplpush", "xread"]);
/** A library that is still backing off after this many retries is stuck, and will do nothing new. */
const MOST_RETRIES = 10;
const url = process.env.QUEUESPEC_REDIS_URL;
if (!url) throw new Error("set QUEUESPEC_REDIS_URL to the Redis server to use");

const unanswered = new Set();
/** Each unanswered blocking read, with the server's ID for the client that sent it. */
const blockingReads = new Map();
/** Rises at each sign of life, which shows whether anything happened while Redis was being asked. */
let activity = 0;

/** A way to end each back-off that is under way. */
const backOffs = new Set();

/** Wait for `timer`, a back-off before a retry, unless `settled` cuts it short. */
export function backOff(timer) {
  return new Promise((resolve) => {
    const end = () => backOffs.delete(end) && resolve();
    backOffs.add(end);
    timer.then(end);
  });
}

/** Count `promise` as work in progress until it ends. */
function busyUntil(promise) {
  unanswered.add(promise);
  whenEnded(promise, () => unanswered.delete(promise));
  return promise;
}

function whenEnded(promise, forget) {
  activity += 1;
  const end = () => {
    activity += 1;
    forget();
  };
  promise.then(end, end);
}

/** An ioredis client, to hand to the library, that reports what it is waiting for. */
export class WatchedRedis extends Redis {
  constructor() {
    super(url, { maxRetriesPerRequest: null, enableReadyCheck: false, disableClientInfo: true });
  }

  duplicate() {
    return new WatchedRedis();
  }

  connect() {
    this.idOnServer = undefined;
    return busyUntil(super.connect());
  }

  disconnect(reconnect) {
    const socket = this.stream;
    if (socket && !socket.closed) busyUntil(new Promise((resolve) => socket.once("close", resolve)));
    super.disconnect(reconnect);
  }

  sendCommand(command, stream) {
    const { name, promise } = command;
    if (BLOCKING_READS.has(name)) {
      this.idOnServer ??= this.client("ID").catch(() => undefined);
      blockingReads.set(promise, this.idOnServer);
      whenEnded(promise, () => blockingReads.delete(promise));
      this.lastRead = promise;
    } else if (blockingReads.has(this.lastRead)) {
      // The server answers in order, so this is as blocked as the read ahead of it.
      whenEnded(this.lastRead, () => busyUntil(promise));
    } else {
      busyUntil(promise);
    }
    return super.sendCommand(command, stream);
  }
}

/** The adapter's own connection, whose commands are no sign of life in the library. */
export const control = new Redis(url);

/** Resolve once the library has nothing left to do unprompted. */
export async function settled() {
  await silent();
  for (let retries = 0; backOffs.size > 0 && retries < MOST_RETRIES; retries++) {
    for (const end of backOffs) end();
    await silent();
  }
}

/** Resolve once every command has been answered, but for reads that the server itself lists as blocked. */
async function silent() {
  for (;;) {
    await nextTurn();
    if (unanswered.size > 0) {
      await Promise.allSettled(unanswered);
      continue;
    }
    const before = activity;
    if ((await allBlocked(await readerIds())) && activity === before) return;
  }
}

/** Make each blocked read time out, as it would have done had the time really passed. */
export async function timeOutBlockedReads() {
  await Promise.all((await readerIds()).map((id) => control.client("UNBLOCK", id, "TIMEOUT")));
}

async function readerIds() {
  const ids = await Promise.all(new Set(blockingReads.values()));
  return ids.filter((id) => id !== undefined);
}

async function allBlocked(ids) {
  if (ids.length === 0) return true;
  const clients = await control.client("LIST", "ID", ...ids);
  return clients.match(/ flags=\w*b/g)?.length === ids.length;
}
