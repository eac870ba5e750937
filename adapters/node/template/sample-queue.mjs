// A stand-in for your queue. Delete this file once the adapter imports yours.

export class SampleQueue {
  waiting = [];
  running = 0;
  #paused = false;
  #waiters = [];
  #handler;
  #concurrency;

  constructor(handler, concurrency) {
    this.#handler = handler;
    this.#concurrency = concurrency;
  }

  push(payload) {
    this.waiting.push(payload);
    this.#step();
  }

  pause() {
    this.#paused = true;
  }

  resume() {
    this.#paused = false;
    this.#step();
  }

  /** Resolve once nothing is waiting or running. */
  drained() {
    return new Promise((resolve) => {
      this.#waiters.push(resolve);
      this.#step();
    });
  }

  #step() {
    while (!this.#paused && this.running < this.#concurrency && this.waiting.length > 0) {
      this.#run(this.waiting.shift());
    }
    if (this.running === 0 && this.waiting.length === 0) {
      for (const resolve of this.#waiters.splice(0)) resolve();
    }
  }

  async #run(payload) {
    this.running += 1;
    await this.#handler(payload).catch(() => {});
    this.running -= 1;
    this.#step();
  }
}
