// Calls to the dashboard's own server.
import { useEffect, useRef, useState } from "preact/hooks";

type Query = Record<string, string>;

/** Moves the key out of the link that brought it, so that the address is safe to pass on. */
export function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    sessionStorage.setItem("key", key);
    history.replaceState(null, "", location.pathname);
  }
}

/** An answer other than success. Its status is 0 if there was none. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export async function call(method: "GET" | "POST", path: string, query: Query): Promise<Response> {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem("key") ?? ""}` },
    signal: AbortSignal.timeout(15_000),
  });
  if (!response.ok) throw new Failure(await response.text(), response.status);
  return response;
}

export interface Polled<T> {
  /** The last good reply, which stays through a failure and while another query loads. */
  value?: T;
  failure?: Failure;
}

/**
 * Asks again and again, one request at a time, and not while the tab is hidden. With a version it asks only when that
 * has changed, or the last request failed.
 */
export function usePoll<T>(
  path: string,
  query: Query,
  interval: (last: T | undefined, tookMs: number) => number,
  version?: string,
): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  const latest = useRef({ interval, version });
  latest.current = { interval, version };
  useEffect(() => {
    let [stopped, timer] = [false, 0];
    let value: T | undefined;
    let have: string | undefined;
    let shown: string | undefined;
    async function poll() {
      const start = performance.now();
      const wanted = latest.current.version;
      if (!document.hidden && (wanted === undefined || wanted !== have)) {
        try {
          const text = await (await call("GET", path, query)).text();
          if (!stopped && text !== shown) setPolled({ value: (value = JSON.parse(text) as T) });
          [have, shown] = [wanted, text];
        } catch (error) {
          shown = undefined;
          const failure = error instanceof Failure ? error : new Failure(String(error), 0);
          if (!stopped) setPolled((old) => ({ value: old.value, failure }));
        }
      }
      if (!stopped) timer = window.setTimeout(poll, latest.current.interval(value, performance.now() - start));
    }
    void poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [path, JSON.stringify(query)]);
  return polled;
}
