// What the operator has chosen to look at. It lives in the address, so that a view survives a reload and can be shared.
import { useEffect, useState } from "preact/hooks";
import { takeKey } from "./server";

const names = [
  "partition",
  "queue",
  "resource",
  "chart",
  "range",
  "group",
  "search",
  "blocker",
  "job",
  "node",
] as const;

export type Choices = Record<(typeof names)[number], string>;
export type Choose = (change: Partial<Choices>) => void;

function read(): Choices {
  takeKey();
  const stated = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(names.map((name) => [name, stated.get(name) ?? ""])) as Choices;
}

export function useChoices(): [Choices, Choose] {
  const [choices, setChoices] = useState(read);
  useEffect(() => {
    onhashchange = () => setChoices(read());
  }, []);
  return [
    choices,
    (change) => {
      const stated = new URLSearchParams(Object.entries({ ...read(), ...change }).filter(([, value]) => value));
      history.replaceState(null, "", stated.size ? `#${stated}` : location.pathname);
      setChoices(read());
    },
  ];
}
