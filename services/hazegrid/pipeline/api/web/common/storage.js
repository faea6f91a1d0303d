// Stores small values in localStorage. If storage is refused, they last until the page closes.

const fallback = new Map();

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`hazegrid.${name}`)) ?? fallback.get(name);
  } catch {
    return fallback.get(name);
  }
}

// A value of null deletes the entry.
export function keep(name, value) {
  try {
    localStorage.removeItem(`hazegrid.${name}`);
    fallback.delete(name);
    if (value !== null) localStorage.setItem(`hazegrid.${name}`, JSON.stringify(value));
  } catch {
    fallback.set(name, value);
  }
}
