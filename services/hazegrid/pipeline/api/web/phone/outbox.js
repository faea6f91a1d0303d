// Sends photos and reports when it can, and follows each to its outcome.
//
// An item waits, then has a `receipt` (a photo only), and then an `outcome`. Sending one twice is
// harmless: the server counts it once. One from before an erasure is never sent or stored.
import { now } from "../common/api.js";
import { MINUTE } from "../common/format.js";
import { t } from "../common/i18n.js";
import { asDevice, era } from "./device.js";
import { outboxStore } from "./outbox-store.js";

const MAX_WAITING = 30;
const MAX_SETTLED = 8;
const UPLOAD_TIMEOUT = 5 * MINUTE;
const FORGOTTEN = { code: "pending", isForgotten: true };
const REFUSAL_CODES = { 403: "blocked", 410: "erased", 413: "too-large" }; // by HTTP status

export class Outbox {
  items = []; // oldest first
  #working = null;
  #timer = null;

  constructor({ onChange, onOutcome }) {
    Object.assign(this, { onChange, onOutcome });
  }

  async start() {
    this.items = (await outboxStore.all()).filter(isCurrent);
    this.dropErased();
    addEventListener("online", () => this.#retryNow());
    document.addEventListener("visibilitychange", () => document.hidden || this.#retryNow());
    this.onChange();
    this.#retryNow();
  }

  get #unsettled() {
    return this.items.filter((item) => !item.outcome && isCurrent(item));
  }

  // `contribution.era` is the era in which the user began it.
  async add(contribution) {
    if (this.#unsettled.length >= MAX_WAITING) {
      const failure = new Error(t("Too many are waiting already. Find a connection before you add more."));
      throw Object.assign(failure, { fileName: contribution.fileName, view: contribution.view });
    }
    const id = Math.max(now(), (this.items.at(-1)?.id ?? 0) + 1);
    // A new item waits as long as any of its kind that the server has told to wait.
    const held = this.#unsettled.find(
      (item) => item.kind === contribution.kind && !item.receipt && item.held,
    );
    const item = { ...contribution, id, tries: 0, due: held?.due ?? 0, held: held?.held };
    item.unsaved = !(await save(item));
    if (!isCurrent(item)) return;
    this.items.push(item);
    this.onChange();
    this.#work();
  }

  async dropErased() {
    this.items = this.items.filter(isCurrent);
    this.onChange();
    for (const item of await outboxStore.all()) if (!isCurrent(item)) await outboxStore.remove(item.id);
  }

  // The connection may be back. That does not shorten a wait that the server asked for.
  #retryNow() {
    for (const item of this.#unsettled) if (!item.held) item.due = 0;
    this.#work();
  }

  #work() {
    this.#working ??= this.#sendAllDue().finally(() => {
      this.#working = null;
      clearTimeout(this.#timer);
      const wait = Math.min(...this.#unsettled.map((item) => item.due - Date.now()), MINUTE);
      if (this.#unsettled.length) this.#timer = setTimeout(() => this.#work(), wait);
    });
  }

  async #sendAllDue() {
    for (let item; (item = this.#unsettled.find(({ due }) => due <= Date.now()));) {
      try {
        await this.#advance(item);
      } catch (failure) {
        if (!isCurrent(item)) continue;
        if (failure.isTransient) await this.#postpone(item, failure);
        else this.#settle(item, item.receipt ? FORGOTTEN : refusal(failure));
      }
      await save(item);
      for (const old of this.items.filter((each) => each.outcome).slice(0, -MAX_SETTLED)) {
        this.items.splice(this.items.indexOf(old), 1);
        await outboxStore.remove(old.id);
      }
      this.onChange();
    }
  }

  async #advance(item) {
    if (item.kind === "report") {
      const headers = { "Content-Type": "application/json" };
      this.#settle(
        item,
        await asDevice("v1/reports", {
          method: "POST",
          headers,
          body: JSON.stringify(item.fields),
        }),
      );
    } else if (!item.receipt) {
      const body = new FormData();
      Object.entries(item.fields).forEach((field) => body.append(...field));
      body.append("photo", new Blob([item.bytes]), "photo");
      const { photo } = await asDevice("v1/photos", {
        method: "POST",
        body,
        timeout: UPLOAD_TIMEOUT,
      });
      Object.assign(item, { receipt: photo, bytes: null, tries: 0, held: null, unreached: false });
    } else {
      const outcome = await asDevice(`v1/photos/${item.receipt}`);
      if (outcome.code !== "pending") this.#settle(item, outcome);
      else
        Object.assign(item, {
          due: Date.now() + backoff(item.tries++),
          held: null,
          unreached: false,
        });
    }
  }

  // Postpones all items of the same kind, as they would fail for the same reason.
  async #postpone(item, { wait, detail }) {
    const due = Date.now() + (wait || backoff(2 + item.tries++));
    for (const each of this.#unsettled) {
      if (each.kind !== item.kind || Boolean(each.receipt) !== Boolean(item.receipt)) continue;
      Object.assign(each, { due, held: wait ? detail || "busy" : null, unreached: !wait });
      await save(each);
    }
  }

  #settle(item, outcome) {
    Object.assign(item, { outcome, bytes: null, fields: { type: item.fields.type } });
    if (isCurrent(item)) this.onOutcome(item);
  }
}

async function save(item) {
  const saved = isCurrent(item) && (await outboxStore.put(item));
  if (saved && !isCurrent(item)) await outboxStore.remove(item.id);
  return saved;
}

const isCurrent = (item) => item.era === era();
const backoff = (tries) => Math.min(500 * 2 ** tries, MINUTE);
const refusal = ({ status, detail }) => ({ code: REFUSAL_CODES[status] ?? "refused", reason: detail });
