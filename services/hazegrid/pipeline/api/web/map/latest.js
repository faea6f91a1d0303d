// Runs a task for the newest request only, one at a time, and no more often than `gap` allows.
import { pause } from "../common/api.js";

export function latestOnly(task, gap = 0) {
  let [running, isWanted] = [null, false];
  async function run() {
    try {
      while (isWanted) {
        isWanted = false;
        await task();
        await pause(gap);
      }
    } finally {
      running = null;
    }
  }
  return () => {
    isWanted = true;
    return (running ??= run());
  };
}
