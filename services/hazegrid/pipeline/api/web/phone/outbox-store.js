// Keeps the outbox in IndexedDB, so that it outlasts the page.

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = resolve;
    request.onerror = request.onabort = reject;
  });

let database = null;

async function open() {
  const opening = indexedDB.open("hazegrid");
  opening.onupgradeneeded = () => opening.result.createObjectStore("outbox", { keyPath: "id" });
  await finished(opening);
  return opening.result;
}

// Gives undefined if storage is refused or full.
async function use(mode, action) {
  try {
    const transaction = (await (database ??= open())).transaction("outbox", mode);
    const request = action(transaction.objectStore("outbox"));
    await finished(transaction);
    return request.result;
  } catch {
    database = null;
    return undefined;
  }
}

export const outboxStore = {
  all: async () => (await use("readonly", (store) => store.getAll())) ?? [],
  put: async (item) => Boolean(await use("readwrite", (store) => store.put(item))),
  remove: (id) => use("readwrite", (store) => store.delete(id)),
};
