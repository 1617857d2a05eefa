import type { Choose } from "./choices";
import { elapsed, number, visible } from "./format";
import type { Condition } from "./notices";
import { Select, width } from "./parts";
import { call } from "./server";
import type { Theme } from "./theme";
import type { Playback, State } from "./view";

export function Header(props: {
  state?: State;
  condition: Condition;
  choose: Choose;
  theme: Theme;
  setTheme: (theme: Theme) => void;
}) {
  const { partitions = [], partition, playback } = props.state ?? {};
  const other = props.theme === "dark" ? "light" : "dark";
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" width={20} height={20} />
        Allot
      </h1>
      {partitions.length > (partition ? 1 : 0) && (
        <Select
          label="Partition"
          value={partition?.name ?? ""}
          options={partitions.map((name) => [name, name])}
          pick={(partition) => props.choose({ partition, queue: "", group: "", job: "", node: "" })}
        />
      )}
      <span class={`condition ${props.condition.tone}`}>{props.condition.label}</span>
      <p class="about">
        {visible(
          playback?.about ?? (partition?.shim ? `Partition ${partition.name}, served by ${partition.shim}` : ""),
        )}
      </p>
      {playback && partition && <Player {...playback} nowMs={partition.nowMs} />}
      <button
        class="icon"
        aria-label={`Use the ${other} theme`}
        title={`Use the ${other} theme`}
        onClick={() => props.setTheme(other)}
      >
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <path fill-rule="evenodd" d="M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1Zm0 1.4v11.2a5.6 5.6 0 0 0 0-11.2Z" />
        </svg>
      </button>
    </header>
  );
}

const fastest = 1e9;
const speeds = [30, 60, 200, 600, 3600, 86400, fastest];

function Player({ speed, paused, ended, originMs, nowMs, jobs, endedJobs }: Playback & { nowMs: number }) {
  // A failure shows at the next poll, as the loss of the server.
  const set = (change: Record<string, string>) => call("POST", "playback", change).catch(() => {});
  return (
    <div class="player" role="group" aria-label="Simulation">
      <div class="clock">
        <span>
          <b role="timer">{elapsed(originMs ? nowMs - originMs : 0)}</b> {number(endedJobs)} of {number(jobs)} jobs done
        </span>
        <span class="meter">
          <i style={width(endedJobs, jobs)} />
        </span>
      </div>
      {!ended && (
        <>
          <button
            class="icon"
            aria-label={paused ? "Play" : "Pause"}
            title={paused ? "Play" : "Pause"}
            onClick={() => set({ paused: String(!paused) })}
          >
            <svg viewBox="0 0 16 16" aria-hidden="true">
              <path d={paused ? "M4 2l10 6-10 6Z" : "M3 2h4v12H3Zm6 0h4v12H9Z"} />
            </svg>
          </button>
          <Select
            label="Speed"
            value={String(speed)}
            options={[...new Set([...speeds, speed])]
              .sort((a, b) => a - b)
              .map((s) => [String(s), s === fastest ? "Fastest" : `${number(s)}×`])}
            pick={(speed) => set({ speed })}
          />
        </>
      )}
    </div>
  );
}
