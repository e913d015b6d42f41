// Small pieces that several views share.

import { count, factLink, html, local, nameOf, number, reflexLink, relative, route, runLink } from "./lib.js";
import { useState } from "./vendor/preact-hooks.js";

const TONES = {
  good: ["Succeeded", "done", "delivered"],
  bad: ["Failed", "failed", "parked"],
  warn: ["retrying", "warning"],
  busy: ["Running", "Pending", "claimed", "pending"],
};
export const tone = (word) => Object.keys(TONES).find((key) => TONES[key].includes(word)) ?? "quiet";

export const Badge = ({ word, level }) => html`<span class="badge ${tone(level ?? word)}">${word}</span>`;

export const Time = ({ at }) => at && html`<time datetime=${at} title="${local(at)}${"\n"}${at}">${relative(at)}</time>`;

export const Notice = ({ children }) => html`<p class="notice" role="alert">${children}</p>`;

// The children, once there is data; an error goes above the data that is left from before.
export const Loaded = ({ answer, children }) => html`
  ${answer.error && html`<${Notice}>${answer.error}<//>`}
  ${answer.data ? children(answer.data) : !answer.error && html`<p class="empty">Loading…</p>`}`;

export const Section = ({ title, tools, children }) => html`
  <section>
    <header class="bar"><h2>${title}</h2>${tools}</header>
    ${children}
  </section>`;

// Links that set one parameter of the address. `choices` maps a value to its label.
export function Choice({ name, choices, fallback = "" }) {
  const here = route();
  const chosen = here.params[name] ?? fallback;
  return html`<nav class="choice">
    ${choices.map(([value, label]) => html`
      <a href=${here.with({ [name]: value, cursor: "" })} aria-current=${value === chosen}>${label}</a>`)}
  </nav>`;
}

export function paged(items, size) {
  const here = route();
  const last = Math.max(Math.ceil(items.length / size), 1);
  const page = Math.min(Math.max(parseInt(here.params.page) || 1, 1), last);
  const shown = items.slice((page - 1) * size, page * size);
  const pager = last > 1 && html`<nav class="pager">
    <span>${number((page - 1) * size + 1)}–${number((page - 1) * size + shown.length)} of ${number(items.length)}</span>
    ${page > 1 && html`<a href=${here.with({ page: page - 1 })}>Previous</a>`}
    ${page < last && html`<a href=${here.with({ page: page + 1 })}>Next</a>`}
  </nav>`;
  return [shown, pager];
}

export function Cursor({ next }) {
  const here = route();
  return (next || here.params.cursor) && html`<nav class="pager">
    ${here.params.cursor && html`<a href=${here.with({ cursor: "" })}>First</a>`}
    ${next && html`<a href=${here.with({ cursor: next })}>Next</a>`}
  </nav>`;
}

export function Progress({ run }) {
  const part = (key, shade) => run[key] > 0 && html`<i class=${shade} style=${{ flexGrow: run[key] }} />`;
  const open = run.total - run.done - run.failed - run.cancelled;
  const others = ["failed", "cancelled"].filter((key) => run[key]).map((key) => `, ${number(run[key])} ${key}`);
  return run.total > 0 && html`<span class="progress">
    <span>${part("done", "good")}${part("failed", "bad")}${part("cancelled", "quiet")}<i style=${{ flexGrow: open }} /></span>
    ${number(run.done)} of ${number(run.total)} done${others}
  </span>`;
}

function Command({ text, command }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(command);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return html`<div class="command">
    <span>${text}</span>
    <div><code>${command}</code><button onClick=${copy}>${copied ? "Copied" : "Copy"}</button></div>
  </div>`;
}

function Reason({ text, unit, seen, attempt, nextAttemptAt }) {
  const units = unit && `unit ${unit}${seen > 1 ? ` and at least ${count(seen - 1, "other")}` : ""}`;
  const about = [units, attempt && `attempt ${attempt}`, nextAttemptAt && `the next ${relative(nextAttemptAt)}`].filter(Boolean).join(" · ");
  return html`<div class="reason"><samp>${text}</samp>${about && html`<small>${about}</small>`}</div>`;
}

export function Card({ card, everywhere, here }) {
  const id = `${card.namespace}/${card.reflex}`;
  const open = card.row && !here && (card.reflex ? runLink : factLink)(card.namespace, card.row);
  return html`<article class="card ${tone(card.level)}">
    <header>
      <${Badge} word=${card.label} level=${card.level} />
      ${card.reflex && html`<h3><a href=${reflexLink(id)}>${everywhere ? id : card.reflex}</a></h3>`}
      <span>${card.what}</span>
      <${Time} at=${card.at} />
      ${open && html`<a href=${open}>Open the ${card.reflex ? "run" : "fact"} →</a>`}
    </header>
    <dl>
      <div class="why"><dt>Why</dt><dd>
        ${card.why.length ? card.why.map(Reason) : html`<p class="faint">${open ? "Open the run to see." : "Not recorded."}</p>`}
      </dd></div>
      <div class="holds"><dt>Holds up</dt><dd>
        <p class="chips">${card.downstream.map((each) => html`<a href=${reflexLink(each)}>${nameOf(each)}</a>`)}</p>
        ${card.holds.map((text) => html`<p>${text}</p>`)}
        ${card.downstream.length + card.holds.length === 0 && html`<p class="faint">No other Reflex is known to wait for it.</p>`}
      </dd></div>
      <div class="mend"><dt>Mend</dt><dd>${card.mend.map((each) => html`<${Command} ...${each} />`)}</dd></div>
    </dl>
  </article>`;
}
