// The theme follows the system until the operator picks the other one. Its colours are in theme.css.
import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const system = (): Theme => (darkSystem.matches ? "dark" : "light");

function apply(): Theme {
  const picked = localStorage.getItem("theme");
  return (document.documentElement.dataset.theme = picked === "light" || picked === "dark" ? picked : system());
}

export function useTheme(): [Theme, (theme: Theme) => void] {
  const [theme, setTheme] = useState(apply);
  useEffect(() => {
    darkSystem.onchange = () => setTheme(apply());
  }, []);
  return [
    theme,
    (picked) => {
      if (picked === system()) localStorage.removeItem("theme");
      else localStorage.setItem("theme", picked);
      setTheme(apply());
    },
  ];
}

/** The variable that holds a queue's colour. */
export const hue = (color: number) => (color < 0 ? "--other" : `--queue-${color}`);

/** A style that gives an element a queue's colour. */
export const tinted = (color: number) => ({ "--tint": `var(${hue(color)})` });

/** A variable's value, for a canvas. */
export const resolve = (variable: string) => getComputedStyle(document.documentElement).getPropertyValue(variable);
