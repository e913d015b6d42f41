// One run, or one fact: what went wrong, the chain of causes, and the tasks a page at a time.

import { count, factLink, html, local, reflexLink, runLink, useApi } from "./lib.js";
import { Badge, Card, Choice, Cursor, Loaded, Progress, Section, Time } from "./parts.js";
import { Runs, causeOf, took } from "./reflex.js";
import { useState } from "./vendor/preact-hooks.js";

const STATES = ["All", "Failed", "Retrying", "Claimed", "Pending", "Done", "Cancelled"].map((s) => [s.toLowerCase(), s]);

const Value = ({ label, text }) => text && text !== "{}" && html`<div class="value"><small>${label}</small><pre>${text}</pre></div>`;

function Fact({ fact, joined }) {
  const what = {
    manual: `${fact.topic} fired by ${fact.by ?? "hand"}`,
    signal: `Signal ${fact.topic}`,
    write: `${fact.op} on ${fact.topic}`,
    run: `A run of ${fact.topic} ended`,
  }[fact.kind];
  return html`<li class="fact">
    <p>${joined && "Joined by "}<a href=${factLink(fact.namespace, fact.id)}>${what}</a>
      ${fact.state !== "delivered" && html`<${Badge} word=${fact.state} />`}<${Time} at=${fact.at} /></p>
    ${fact.note && html`<p>${fact.note}</p>`}
    <${Value} label="payload" text=${fact.payload} /><${Value} label="row" text=${fact.row} />
  </li>`;
}

const Step = ({ fact, run, task }) => fact ? html`<${Fact} fact=${fact} />` : html`
  ${!run.facts && html`<li class="fact"><p>Occurrence ${causeOf(run)} came due <${Time} at=${run.scheduledAt} /></p></li>`}
  <li><p>
    <a href=${runLink(run.namespace, run.id)}>Run of ${run.reflex}</a><${Badge} word=${run.result} />
    ${task && html`<a href=${runLink(run.namespace, task.id)}>${task.unit ? `unit ${task.unit}` : "its task"}</a>`}
  </p></li>`;

function Task({ task, namespace, open }) {
  const [shown, setShown] = useState(open);
  const gist = task.state === "done" ? task.output : task.error;
  return html`
    <tr>
      <td><button class="toggle" aria-expanded=${shown} onClick=${() => setShown(!shown)}>${task.unit || "(the only one)"}</button></td>
      <td><${Badge} word=${task.state} /></td>
      <td>${task.attempt}</td>
      <td>${task.nextAttemptAt && "again "}<${Time} at=${task.nextAttemptAt ?? task.settledAt ?? task.startedAt} /></td>
      <td class="grow"><samp class="gist">${gist?.slice(0, 400)}</samp></td>
    </tr>
    ${shown && html`<tr class="detail"><td colspan="5">
      <p>Task <a href=${runLink(namespace, task.id)}><code>${task.id}</code></a></p>
      ${["error", "row", "output"].map((key) => html`<${Value} label=${key} text=${task[key]} />`)}
    </td></tr>`}`;
}

function Tasks({ namespace, id, run, here }) {
  const one = id !== run.id;
  const state = here.params.state ?? (run.failed && !one ? "failed" : "all");
  const answer = useApi("tasks", { namespace, id, state: state === "all" ? "" : state, cursor: here.params.cursor });
  const tools = one ? html`<a href=${runLink(namespace, run.id)}>All of the run's tasks</a>`
    : html`<${Choice} name="state" choices=${STATES} fallback=${state} />`;
  return html`<${Section} title=${one ? "Task" : "Tasks"} tools=${tools}>
    <${Loaded} answer=${answer}>${({ items, next }) => html`
      ${items.length ? html`<div class="panel scroll"><table>
        <thead><tr><th>Unit</th><th>State</th><th>Attempt</th><th>When</th><th class="grow">Output or error</th></tr></thead>
        <tbody>${items.map((task) => html`<${Task} key=${task.id} task=${task} namespace=${namespace} open=${one || run.total === 1} />`)}</tbody>
      </table></div>` : html`<p class="empty">No such tasks.</p>`}
      <${Cursor} next=${next} />`}
    <//>
  <//>`;
}

const Title = ({ run }) => html`<header class="title">
  <h1>Run of <a href=${reflexLink(`${run.namespace}/${run.reflex}`)}>${run.reflex}</a> <${Badge} word=${run.result} /></h1>
  <p><code>${run.id}</code> · opened ${local(run.createdAt)}${took(run) && ` · took ${took(run)}`}</p>
  <${Progress} run=${run} />
  ${run.note && html`<p class="note">${run.note}</p>`}
</header>`;

export function RunView({ here }) {
  const [, namespace, id] = here.parts;
  return html`<${Loaded} answer=${useApi("why", { namespace, id })}>${({ chain, complete, joined = [], opened, card }) => {
    const { run } = chain.at(-1);
    const unlisted = run ? run.facts - 1 - joined.length : 0;
    return html`
      ${run ? html`<${Title} run=${run} />` : html`<header class="title"><h1>Fact</h1><p><code>${id}</code></p></header>`}
      ${card && html`<${Card} card=${card} here />`}
      <${Section} title="Causes"><ol class="panel chain">
        ${!complete && html`<li class="fact faint"><p>Earlier causes are swept, or too far back.</p></li>`}
        ${chain.map(Step)}
        ${joined.map((fact) => html`<${Fact} fact=${fact} joined />`)}
        ${unlisted > 0 && html`<li class="fact"><p>Joined by ${count(unlisted, "more fact")}</p></li>`}
      </ol><//>
      ${run?.total > 0 && html`<${Tasks} namespace=${namespace} id=${id} run=${run} here=${here} />`}
      ${opened?.length > 0 && html`<${Section} title="Runs that it opened"><${Runs} runs=${opened} /><//>`}`;
  }}<//>`;
}
