// Erases this phone's data at once, in every tab, and asks the server until it confirms.
import { request } from "../common/api.js";
import { keep, recall } from "../common/storage.js";
import { MINUTE } from "../common/format.js";
import {
  abortRequests,
  bearer,
  era,
  forgetToken,
  formerTokens,
  recoverTokens,
  retireToken,
  saveTokens,
} from "./device.js";

const FIRST_WAIT = 2000;
const PERSONAL = ["view", "score", "place", "air", "forecast", "subscription"]; // as they are stored

// One erasure may stay unfinished for days, and must not keep the others from the server.
async function eraseEach(tokens) {
  const failures = [];
  for (const token of tokens) {
    await request("v1/devices/me", { method: "DELETE", headers: bearer(token) }).then(
      () => forgetToken(token),
      (failure) => failures.push(failure),
    );
  }
  if (failures.length) throw failures[0];
}

export class Erasure {
  #era = era();
  #asking = false;
  #failures = 0;
  #timer = null;
  #heldUntil = 0;
  #watching = false; // whether this tab is waiting for the server to confirm an erasure
  #hadToken = false;

  // `onErased` clears what this tab holds. `onProgress` is called as the server's erasure proceeds.
  constructor({ onErased, onProgress }) {
    Object.assign(this, { onErased, onProgress });
  }

  start() {
    addEventListener("storage", () => this.#follow());
    addEventListener("online", () => this.#resume());
    // A page that was frozen, or in the back-forward cache, gets no storage events.
    document.addEventListener("visibilitychange", () => document.hidden || this.#resume());
    this.#resume();
  }

  begin() {
    for (const name of PERSONAL) keep(name, null);
    keep("era", `${Date.now()}/${Math.random()}`);
    retireToken();
    if (!recall("erasing")) keep("erasing", true); // so that it goes on if the page is closed
    this.#heldUntil = 0;
    this.#resume();
  }

  // Catches up with what any tab has done.
  #follow() {
    if (this.#era !== era()) {
      this.#era = era();
      abortRequests();
      this.onErased();
    }
    if (recall("erasing") && formerTokens().length) this.#hadToken = true;
    if (recall("erasing") && !this.#watching) {
      this.#watching = true;
      this.onProgress({});
      this.#timer = setTimeout(() => this.#resume(), MINUTE); // in case that tab is closed
    } else if (!recall("erasing") && this.#watching) {
      this.onProgress({ done: true, hadToken: this.#hadToken });
      this.#watching = this.#hadToken = false;
    }
  }

  async #resume() {
    this.#follow();
    if (this.#asking || !recall("erasing")) return;
    clearTimeout(this.#timer);
    let wait = this.#heldUntil - Date.now();
    if (wait <= 0) {
      this.#asking = true;
      wait = await this.#ask();
      this.#asking = false;
      this.#follow();
    }
    if (recall("erasing")) this.#timer = setTimeout(() => this.#resume(), wait);
  }

  // Gives the time to wait before asking again.
  async #ask() {
    const began = era();
    try {
      await recoverTokens();
      this.#follow();
      await eraseEach(formerTokens());
      await saveTokens();
      if (began === era() && !formerTokens().length) keep("erasing", null);
      this.#failures = 0;
      return 0;
    } catch (failure) {
      this.onProgress({ failure });
      this.#heldUntil = Date.now() + (failure.wait ?? 0);
      return failure.wait || Math.min(FIRST_WAIT * 2 ** this.#failures++, MINUTE);
    }
  }
}
