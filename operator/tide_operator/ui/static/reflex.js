// One Reflex: its trouble, its place in the graph, its runs and its definition.

import { Neighbourhood } from "./graph.js";
import { html, local, runLink, span, useApi } from "./lib.js";
import { Badge, Card, Choice, Cursor, Loaded, Notice, Progress, Section, Time } from "./parts.js";
import { Timeline } from "./timeline.js";

const STATES = [["", "All"], ["failed", "Failed"], ["skipped", "Skipped"], ["fanned", "Running"], ["pending", "Pending"]];

export const causeOf = (run) => (run.facts > 1 ? `${run.facts} facts` : run.facts ? "a fact" : run.cause.replace("occurrence:", ""));
export function took({ createdAt, settledAt, state }) {
  const ms = Date.parse(settledAt) - Date.parse(createdAt);
  return state === "settled" && (ms < 1000 ? `${ms}ms` : span(ms));
}

export const Runs = ({ runs }) => html`<div class="panel scroll"><table>
  <thead><tr><th>Run</th><th>Result</th><th>Cause</th><th>Opened</th><th>Took</th><th>Tasks</th><th class="grow">Note</th></tr></thead>
  <tbody>${runs.map((run) => html`<tr key=${run.id}>
    <td><a href=${runLink(run.namespace, run.id)}>${run.reflex} <code>…${run.id.slice(-6)}</code></a></td>
    <td><${Badge} word=${run.result} /></td>
    <td>${causeOf(run)}</td>
    <td><${Time} at=${run.createdAt} /></td>
    <td>${took(run)}</td>
    <td><${Progress} run=${run} /></td>
    <td class="grow">${run.note}</td>
  </tr>`)}</tbody>
</table></div>`;

export function ReflexView({ all, here }) {
  const [, namespace, name] = here.parts;
  const reflex = all.reflexes.find((each) => each.id === `${namespace}/${name}`);
  const runs = useApi("runs", { namespace, name, state: here.params.state, cursor: here.params.cursor });
  const { data: details } = useApi("reflex", { namespace, name }, 10);
  return html`
    <header class="title">
      <h1>${name} ${reflex?.suspended && html`<${Badge} word="suspended" />`}</h1>
      <p>${reflex?.intent ?? `There is no such Reflex in ${namespace} now.`}</p>
    </header>
    ${reflex?.warnings.map((text) => html`<${Notice}>${text}<//>`)}
    ${all.trouble.filter((card) => card.namespace === namespace && card.reflex === name).map((card) => html`<${Card} card=${card} />`)}
    ${reflex && html`<${Timeline} reflexes=${[reflex]} here=${here} />`}
    ${details?.coming.length > 0 && html`<p class="chips next">Coming:
      ${details.coming.map((mark) => html`<span>${local(mark.at)}${mark.skipped && " (to be skipped)"}</span>`)}</p>`}
    <${Neighbourhood} id="${namespace}/${name}" all=${all} />
    <${Section} title="Runs" tools=${html`<${Choice} name="state" choices=${STATES} />`}>
      <${Loaded} answer=${runs}>${({ items, next }) => html`
        ${items.length ? html`<${Runs} runs=${items} />` : html`<p class="empty">No runs.</p>`}
        <${Cursor} next=${next} />`}
      <//>
    <//>
    ${details?.spec && html`<${Section} title="Spec"><pre class="panel">${details.spec}</pre><//>`}`;
}
