// Which Reflex can wake which. Each connected group is drawn by itself, and a large one only in part.

import { count, html, nameOf, number, reflexLink, useApi } from "./lib.js";
import { matcher } from "./overview.js";
import { Loaded, Section, paged, tone } from "./parts.js";
import { Graph, layout } from "./vendor/dagre.esm.js";
import { useMemo } from "./vendor/preact-hooks.js";

// The layout's time grows much faster than the drawing, and nobody can read more than this.
const MOST_NODES = 60;
const MOST_EDGES = 120;
const BOX = { width: 216, height: 50 };

function neighboursOf(nodes) {
  const neighbours = new Map();
  const join = (a, b) => (neighbours.get(a) ?? neighbours.set(a, new Set()).get(a)).add(b);
  for (const [source, { wakes }] of Object.entries(nodes)) {
    for (const target of wakes) join(source, target), join(target, source);
  }
  return neighbours;
}

// All that is joined to `start`, nearest first. A Set's iterator also visits what is added on the way.
function groupOf(start, neighbours) {
  const group = new Set([start]);
  for (const id of group) for (const other of neighbours.get(id) ?? []) group.add(other);
  return [...group];
}

function partOf(group, nodes) {
  const ids = new Set();
  const edges = [];
  const wakes = (source, target) => nodes[source]?.wakes.includes(target);
  for (const id of group.slice(0, MOST_NODES)) {
    if (edges.length > MOST_EDGES) break;
    ids.add(id);
    for (const other of ids) {
      if (wakes(other, id)) edges.push([other, id]);
      if (other !== id && wakes(id, other)) edges.push([id, other]);
    }
  }
  return { ids: [...ids], edges };
}

function laidOut({ ids, edges }) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 18, ranksep: 56, marginx: 20, marginy: 20 });
  for (const id of [...ids].sort()) graph.setNode(id, { ...BOX });
  for (const [source, target] of edges) if (source !== target) graph.setEdge(source, target, {});
  layout(graph);
  return graph;
}

function curve(graph, source, target) {
  if (source === target) {
    const { x, y } = graph.node(source);
    return `M${x + BOX.width / 2},${y - 10} c22,-12 22,32 0,20`;
  }
  const points = graph.edge(source, target).points;
  const bends = points.slice(1, -1).map((point, i) => {
    const next = points[i + 2];
    const end = i + 3 === points.length ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });
  return `M${points[0].x},${points[0].y} ${bends.join(" ")}`;
}

function Drawing({ group, nodes, all, focus }) {
  const part = partOf(group, nodes);
  const graph = useMemo(() => laidOut(part), [JSON.stringify(part)]);
  const { width, height } = graph.graph();
  const reflexes = new Map(all.reflexes.map((reflex) => [reflex.id, reflex]));
  const level = (id) => all.trouble.find((card) => `${card.namespace}/${card.reflex}` === id)?.level;
  const cyclic = (source, target) => nodes[source].tangle && nodes[source].tangle === nodes[target]?.tangle;
  const cycles = new Set(part.ids.flatMap((id) => reflexes.get(id)?.cycles ?? []).map(spell));
  return html`<figure class="panel graph">
    <div class="scroll"><div class="canvas" style=${{ width: `${width}px`, height: `${height}px` }}>
      <svg width=${width} height=${height} aria-hidden="true">
        ${["edge", "cycle"].map((kind) => html`
          <marker id="arrow-${kind}" class=${kind} viewBox="0 0 8 8" refX="7.5" refY="4" markerWidth="9" markerHeight="9"
            markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0.5 8,4 0,7.5z" /></marker>`)}
        ${part.edges.map(([source, target]) => [curve(graph, source, target), cyclic(source, target) ? "cycle" : "edge"])
          .map(([path, kind]) => html`<path class=${kind} d=${path} marker-end="url(#arrow-${kind})" />`)}
      </svg>
      ${part.ids.map((id) => {
        const { x, y } = graph.node(id);
        const reflex = reflexes.get(id);
        const place = { left: x - BOX.width / 2, top: y - BOX.height / 2, ...BOX };
        return html`<a class="node ${tone(level(id) ?? reflex?.lastRun?.result)}" href=${reflexLink(id)} aria-current=${id === focus}
          style=${Object.fromEntries(Object.entries(place).map(([key, value]) => [key, `${value}px`]))}
          title=${[id, reflex?.intent, reflex?.trigger].join("\n")}>
          <b>${nameOf(id)}</b><small>${reflex?.suspended && "suspended · "}${reflex?.trigger}</small>
        </a>`;
      })}
    </div></div>
    <figcaption>
      ${!all.namespace && html`<p>Namespace ${group[0].split("/")[0]}</p>`}
      ${[...cycles].slice(0, 10).map((text) => html`<p><span class="badge cycle">cycle</span> ${text}</p>`)}
      ${part.ids.length < group.length && html`<p>The ${part.ids.length} nearest to ${nameOf(group[0])}, of
        ${" "}${number(group.length)} that are joined. Find or open a Reflex to see those around it.</p>`}
    </figcaption>
  </figure>`;
}

// A loop from its least name, so that each member's copy of it reads the same.
function spell(path) {
  const names = path.length > 1 && path[0] === path.at(-1) ? path.slice(0, -1) : path;
  const least = names.indexOf([...names].sort()[0]);
  return [...names.slice(least), ...names.slice(0, least + 1)].join(" → ");
}

export function Neighbourhood({ id, all }) {
  const { data } = useApi("graph", {}, 10);
  const neighbours = useMemo(() => neighboursOf(data?.nodes ?? {}), [data]);
  return neighbours.has(id) && html`<${Section} title="Graph">
    <${Drawing} group=${groupOf(id, neighbours)} nodes=${data.nodes} all=${all} focus=${id} />
  <//>`;
}

export function GraphView({ all, here }) {
  const answer = useApi("graph", {}, 5);
  const neighbours = useMemo(() => neighboursOf(answer.data?.nodes ?? {}), [answer.data]);
  const matches = matcher(here.params.q);
  const troubled = new Set(all.trouble.map((card) => `${card.namespace}/${card.reflex}`));
  const urgency = (reflex) => 2 * troubled.has(reflex.id) + (reflex.cycles.length > 0);
  const found = all.reflexes.filter((reflex) => matches(reflex.id, reflex.intent)).sort((a, b) => urgency(b) - urgency(a));
  const drawn = new Set();
  const groups = [];
  for (const { id } of found) {
    if (!neighbours.has(id) || drawn.has(id)) continue;
    groups.push(groupOf(id, neighbours));
    for (const member of groups.at(-1)) drawn.add(member);
  }
  const alone = found.filter((reflex) => !neighbours.has(reflex.id));
  const [shown, pager] = paged(groups, 8);
  return html`
    <header class="title"><h1>Graph</h1><p>An arrow leads from a Reflex to one that it can wake.</p></header>
    <${Loaded} answer=${answer}>${({ nodes, notices }) => html`
      ${shown.map((group) => html`<${Drawing} key=${group[0]} group=${group} nodes=${nodes} all=${all} />`)}
      ${pager}
      ${!found.length && html`<p class="empty">No Reflex matches.</p>`}
      ${alone.length > 0 && !notices.length && html`<${Section} title="${count(alone.length, "Reflex stands", "Reflexes stand")} alone">
        <p class="chips">
          ${alone.slice(0, 100).map((reflex) => html`<a href=${reflexLink(reflex.id)}>${all.namespace ? reflex.name : reflex.id}</a>`)}
          ${alone.length > 100 && `and ${number(alone.length - 100)} more`}
        </p>
      <//>`}`}
    <//>`;
}
