// Whether what the page shows can be trusted, and if not, what to do about it.
import { visible } from "./format";
import type { Polled } from "./server";
import type { State } from "./view";

export interface Condition {
  label: string;
  tone: "good" | "quiet" | "warn" | "bad";
  title?: string;
  advice?: string;
  /** The numbers on the page are not those of now. */
  stale?: boolean;
}

export function condition({ value: state, failure }: Polled<State>, asked: string): Condition {
  const lost = { label: "Disconnected", tone: "bad", stale: true } as const;
  const old = state?.partition ? " This is the last state that it sent." : "";
  if (failure?.status === 401) {
    return {
      ...lost,
      title: "This page needs its key.",
      advice: "Open the whole link that “allot dashboard” printed.",
    };
  }
  if (failure) {
    const advice = "Start it again. The page keeps trying.";
    return { ...lost, title: `The command that serves this page does not answer.${old}`, advice };
  }
  if (state?.unreachable) return { ...lost, title: `The core does not answer.${old}`, advice: state.unreachable };
  if (!state?.partition) {
    if (asked && state?.partitions.length && !state.partitions.includes(asked)) {
      return {
        label: "No partition",
        tone: "warn",
        title: `There is no partition “${asked}”.`,
        advice: "Pick one above.",
      };
    }
    return { label: "Connecting", tone: "quiet", title: "Reading the core’s state…" };
  }
  if (state.playback?.ended) return { label: "Ended", tone: "quiet" };
  if (state.playback)
    return state.playback.paused ? { label: "Paused", tone: "quiet" } : { label: "Simulating", tone: "good" };
  switch (state.partition.session) {
    case "live":
      return { label: "Live", tone: "good" };
    case "syncing":
      return {
        label: "Syncing",
        tone: "warn",
        title: "The shim is still sending its snapshot.",
        advice: "This is only a part of it, and nothing is scheduled until it is whole.",
      };
    default:
      return {
        label: "No shim",
        tone: "warn",
        stale: !!state.partition.shim,
        title: "No shim is connected, so nothing is scheduled.",
        advice: state.partition.shim
          ? `This is what the last one, “${state.partition.shim}”, left.`
          : "Start one with “allot kube”, or see Allot at work with no cluster: “allot sim --dashboard”.",
      };
  }
}

export function Notices({ state, condition }: { state?: State; condition: Condition }) {
  const { configError, warnings = [] } = state?.partition ?? {};
  return (
    <div class="notices" role="status">
      {condition.title && <Notice tone={condition.tone} title={condition.title} text={condition.advice} />}
      {configError && (
        <Notice
          tone="bad"
          title="The core refused its configuration file, and keeps the last good one."
          text={configError}
        />
      )}
      {warnings.length > 0 && <Notice tone="warn" title="The core warns:" text={warnings.join("\n")} />}
    </div>
  );
}

function Notice({ tone, title, text = "" }: { tone: string; title: string; text?: string }) {
  return (
    <p class={`notice ${tone}`}>
      <strong>{visible(title)}</strong> {visible(text)}
    </p>
  );
}
