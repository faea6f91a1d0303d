// One query that is asked again and again. It remembers its last answer, and when that came.
import { now } from "../common/api.js";
import { keep, recall } from "../common/storage.js";

const CURRENT_FOR = 15_000;
const SLOW = 5000;
const ABSENT = [404, 410]; // the server has no such thing now, whatever it had before

export class Poll {
  #last = null;
  #asking = null;

  // `query` returns what to ask about, if anything, and `load` fetches the answer to that. While
  // `mayKeep` returns true, answers are stored under `name`, for a page that opens offline.
  constructor(name, { query, load, mayKeep = () => true }) {
    Object.assign(this, { name, query, load, mayKeep });
    this.#last = { ...recall(name), isKept: true };
  }

  get #key() {
    return JSON.stringify(this.query() ?? null);
  }

  // The `answer` to the present query, when it was `fetched`, and any `failure` since.
  get state() {
    return this.#last.key === this.#key ? this.#last : {};
  }

  get isAbsent() {
    return ABSENT.includes(this.state.failure?.status);
  }

  get isCurrent() {
    const { fetched, failure, isKept } = this.state;
    return !failure && !isKept && now() - fetched <= CURRENT_FOR;
  }

  get isSlow() {
    return Boolean(this.#asking) && performance.now() - this.#asking.since > SLOW;
  }

  // Resolves to true if the outcome differs from the last one.
  async refresh() {
    const [query, key] = [this.query(), this.#key];
    if (!query || this.#asking?.key === key) return false;
    const asking = (this.#asking = { key, since: performance.now() });
    const outcome = await this.load(query).then(
      (answer) => ({ answer, fetched: now() }),
      (failure) => ({ ...(ABSENT.includes(failure.status) ? {} : this.state), failure }),
    );
    if (asking !== this.#asking) return false;
    this.#asking = null;
    if (key !== this.#key) return false;
    const before = this.state;
    this.#last = { ...outcome, key };
    if (this.mayKeep()) keep(this.name, { key, answer: outcome.answer, fetched: outcome.fetched });
    return Boolean(before.key) && summary(before) !== summary(outcome);
  }
}

const summary = ({ answer, failure }) => JSON.stringify([answer, failure?.status]);
