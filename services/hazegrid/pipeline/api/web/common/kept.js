// Small things kept in this browser. Where storage is refused, they last as long as the page.

const meanwhile = new Map();

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`hazegrid.${name}`)) ?? meanwhile.get(name);
  } catch {
    return meanwhile.get(name);
  }
}

// Null forgets it.
export function keep(name, value) {
  try {
    localStorage.removeItem(`hazegrid.${name}`);
    meanwhile.delete(name);
    if (value !== null) localStorage.setItem(`hazegrid.${name}`, JSON.stringify(value));
  } catch {
    meanwhile.set(name, value);
  }
}
