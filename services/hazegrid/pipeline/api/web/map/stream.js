// Keeps the event stream open while the page is visible, and reconnects with backoff.
import { address } from "../common/api.js";

const [FIRST_RETRY, LAST_RETRY] = [1000, 20_000];
const MAX_SILENCE = 12_000; // the server sends a heartbeat every five seconds

export class Stream {
  isUp = null; // null while that is not known
  #source = null;
  #timer = null; // for the next attempt or, while one is under way, for giving it up
  #retry = FIRST_RETRY;

  constructor(region, { onOpen, onLoss, onTile, onAlert }) {
    Object.assign(this, { region, onOpen, onLoss, onTile, onAlert });
  }

  start() {
    addEventListener("online", () => this.reopen());
    addEventListener("offline", () => this.#lose());
    // A hidden page would spend a phone's data, and one of the browser's six connections.
    document.addEventListener("visibilitychange", () => this.reopen());
    this.reopen();
  }

  // It never resumes from the last event, as the server may since have restarted on other data.
  reopen() {
    this.#close();
    if (document.hidden) return;
    this.#source = new EventSource(address("v1/stream", { region: this.region, heartbeat: true }));
    const listen = (name, take) =>
      this.#source.addEventListener(name, ({ data }) => {
        this.#expectEvent();
        take(data && JSON.parse(data));
      });
    listen("open", () => {
      [this.isUp, this.#retry] = [true, FIRST_RETRY];
      this.onOpen();
    });
    listen("estimates", this.onTile);
    listen("alert", this.onAlert);
    listen("heartbeat", () => {});
    this.#source.onerror = () => this.#lose();
    this.#expectEvent();
  }

  #close() {
    clearTimeout(this.#timer);
    this.#source?.close();
  }

  #expectEvent() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose(), MAX_SILENCE);
  }

  // EventSource's own retry is not used, because it gives up on an error status.
  #lose() {
    this.#close();
    // The jitter keeps all clients from reconnecting to a restarted server at once.
    this.#timer = setTimeout(() => this.reopen(), this.#retry * (0.5 + Math.random()));
    [this.isUp, this.#retry] = [false, Math.min(2 * this.#retry, LAST_RETRY)];
    this.onLoss();
  }
}
