// Keeps the event stream open while the page is visible, and reconnects with backoff.
import { address } from "../common/api.js";
import { HOUR } from "../common/format.js";

const [FIRST_RETRY, LAST_RETRY] = [1000, 20_000];

export class Feed {
  connected = null; // null while that is not known
  #stream = null;
  #timer = null;
  #retry = FIRST_RETRY;
  #last = null; // the last event's id, and when it came

  constructor(region, { canResume, onTile, onAlert, onConnection }) {
    Object.assign(this, { region, canResume, onTile, onAlert, onConnection });
  }

  start() {
    addEventListener("online", () => this.reopen());
    addEventListener("offline", () => this.lose());
    // A hidden page would spend a phone's data, and one of the browser's six connections.
    document.addEventListener("visibilitychange", () => this.reopen());
    this.reopen();
  }

  reopen() {
    clearTimeout(this.#timer);
    this.#stream?.close();
    if (document.hidden) return;
    // After a long gap, resuming would bring every missed hour, when only the newest is wanted.
    const after = this.canResume && Date.now() - this.#last?.at < HOUR ? this.#last.id : null;
    const stream = (this.#stream = new EventSource(
      address("v1/stream", { region: this.region, after }),
    ));
    const listen = (name, take) =>
      stream.addEventListener(name, ({ data, lastEventId }) => {
        this.#last = { id: lastEventId, at: Date.now() };
        take(JSON.parse(data));
      });
    listen("estimates", this.onTile);
    listen("alert", this.onAlert);
    stream.onopen = () => {
      const wasLost = this.connected === false;
      [this.connected, this.#retry] = [true, FIRST_RETRY];
      this.onConnection(wasLost);
    };
    stream.onerror = () => this.lose();
  }

  // Schedules a reconnection. EventSource's own retry is not used, because it gives up on an error
  // status, and always resumes from the last event.
  lose() {
    clearTimeout(this.#timer);
    this.#stream?.close();
    // The jitter keeps all clients from reconnecting to a restarted server at once.
    this.#timer = setTimeout(() => this.reopen(), this.#retry * (0.5 + Math.random()));
    [this.connected, this.#retry] = [false, Math.min(2 * this.#retry, LAST_RETRY)];
    this.onConnection(false);
  }
}
