// Stands in for a browser's PushManager, so that no test reaches a real push service.
//
// This file is one function expression. Call it in the page, in any browser, with a list of what
// `PushSubscription.toJSON()` gives. Each new subscription takes the next one. The state is in
// localStorage, under `stub.push`, so it lasts through a reload, as a real subscription does.
(offers) => {
  if (!window.PushManager) return;
  const read = () => JSON.parse(localStorage["stub.push"] ?? '{"made": 0, "current": null}');
  const write = (changes) => (localStorage["stub.push"] = JSON.stringify({ ...read(), ...changes }));
  const subscription = ({ json, key }) => ({
    endpoint: json.endpoint,
    options: { userVisibleOnly: true, applicationServerKey: Uint8Array.from(key).buffer },
    toJSON: () => json,
    unsubscribe: async () => Boolean(write({ current: null })),
  });

  PushManager.prototype.getSubscription = async () => read().current && subscription(read().current);
  PushManager.prototype.subscribe = async ({ userVisibleOnly, applicationServerKey }) => {
    const [{ made, current }, key] = [read(), [...new Uint8Array(applicationServerKey)]];
    if (!userVisibleOnly) throw new DOMException("a push must be shown", "NotAllowedError");
    if (key.length !== 65) throw new DOMException("that is no P-256 key", "InvalidAccessError");
    if (current && `${current.key}` !== `${key}`)
      throw new DOMException("there is a subscription for another key", "InvalidStateError");
    if (!current && !offers[made]) throw new DOMException("no push service", "AbortError");
    if (!current) write({ made: made + 1, current: { json: offers[made], key } });
    return subscription(read().current);
  };
}
