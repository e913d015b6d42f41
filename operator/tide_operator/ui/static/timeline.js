// Past and coming runs, a row for each Reflex.

import { html, local, reflexLink, runLink, useApi } from "./lib.js";
import { Badge, Choice, Notice, Section, Time, tone } from "./parts.js";

const WINDOWS = [["1", "1 hour"], ["6", "6 hours"], ["24", "1 day"], ["168", "1 week"], ["840", "5 weeks"]];
const STEP_MINUTES = [10, 60, 240, 1440, 10080, 40320];
const KEY = [["good", "succeeded"], ["bad", "failed"], ["busy", "open"], ["quiet", "skipped or cancelled"], ["coming", "coming"]];

// Round local times between two instants.
function ticks(start, end) {
  const step = STEP_MINUTES.find((minutes) => (end - start) / (minutes * 60000) <= 10) ?? 132480;
  const style = step < 1440 ? { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } : { month: "short", day: "numeric" };
  const found = [];
  for (const at = new Date(new Date(start).setHours(0, 0, 0, 0)); at < end; at.setMinutes(at.getMinutes() + step)) {
    if (at > start) found.push({ at: +at, label: at.toLocaleString(undefined, style) });
  }
  return found;
}

function Track({ reflex, row, scale, axis }) {
  const stretch = (from, to) => ({ left: `${scale(from)}%`, width: `${scale(to) - scale(from)}%` });
  const inView = (run) => !run.end || Date.parse(run.end) >= axis.start;
  const coming = row.coming.filter((mark) => Date.parse(mark.at) <= axis.end);
  return html`
    ${row.cutAt && html`<i class="unlisted" style=${stretch(axis.start, row.cutAt)} title="Earlier runs are not all shown" />`}
    ${row.moreComing && html`<i class="unlisted" style=${stretch(coming.at(-1).at, axis.end)} title="More runs follow" />`}
    ${row.runs.filter(inView).map((run) => html`
      <a key=${run.id} class="mark ${tone(run.result)}" href=${runLink(reflex.namespace, run.id)} tabindex="-1"
        style=${stretch(run.at, tone(run.result) === "quiet" ? run.at : run.end ?? axis.now)}
        title=${[`${run.result}, ${local(run.at)}`, run.note].filter(Boolean).join("\n")} />`)}
    ${coming.map((mark) => html`
      <i class="mark ${mark.skipped ? "quiet" : "coming"}" style=${stretch(mark.at, mark.at)}
        title="${mark.skipped ? "To be skipped (a skip date)" : "Coming"}, ${local(mark.at)}" />`)}`;
}

function Row({ reflex, row, everywhere, ...chart }) {
  const last = reflex.lastRun;
  const note = row?.runs[0]?.note;
  return html`<div class="row">
    <div class="who">
      <a href=${reflexLink(reflex.id)} title=${reflex.intent}>${everywhere ? reflex.id : reflex.name}</a>
      ${reflex.suspended && html`<${Badge} word="suspended" />`}
      ${reflex.cycles.length > 0 && html`<span class="badge cycle">cycle</span>`}
      <small title=${reflex.trigger}>${reflex.trigger}</small>
    </div>
    <div class="track">
      ${chart.axis && html`<i class="future" style=${{ left: `${chart.scale(chart.axis.now)}%` }} />`}
      ${row && html`<${Track} reflex=${reflex} row=${row} ...${chart} />`}
    </div>
    <div class="last">
      ${last ? html`<a href=${runLink(reflex.namespace, last.id)}><${Badge} word=${last.result} /></a> <${Time} at=${last.startTime} />`
        : html`<span class="faint">No run yet</span>`}
      <small title=${note}>${note ?? (reflex.nextRunTime && html`next <${Time} at=${reflex.nextRunTime} />`)}</small>
    </div>
  </div>`;
}

export function Timeline({ reflexes, here, everywhere }) {
  const { data, error } = useApi("timeline", { reflex: reflexes.map((each) => each.id), hours: here.params.hours ?? 24 }, 5);
  const axis = data && { start: Date.parse(data.start), now: Date.parse(data.now), end: Date.parse(data.end) };
  const scale = (at) => Math.min(Math.max((new Date(at) - axis.start) / (axis.end - axis.start), 0), 1) * 100;
  const labels = axis && ticks(axis.start, axis.end).filter(({ at }) => Math.abs(scale(at) - scale(axis.now)) > 5);
  return html`<${Section} title="Timeline" tools=${html`
    <p class="key">${KEY.map(([shade, label]) => html`<span><i class="mark ${shade}" />${label}</span>`)}</p>
    <${Choice} name="hours" choices=${WINDOWS} fallback="24" />`}>
    ${error && html`<${Notice}>${error}<//>`}
    <div class="panel timeline">
      <div class="row axis">
        <div>Reflex</div>
        <div class="track">
          ${axis && [...labels, { at: axis.now, label: html`<b>now</b>` }].map(({ at, label }) => html`
            <span style=${{ left: `${scale(at)}%` }}>${label}</span>`)}
        </div>
        <div>Last run</div>
      </div>
      ${reflexes.map((reflex) => html`
        <${Row} key=${reflex.id} reflex=${reflex} row=${data?.rows[reflex.id]} ...${{ axis, scale, everywhere }} />`)}
    </div>
  <//>`;
}
