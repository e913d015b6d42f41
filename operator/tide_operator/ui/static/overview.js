// The first view: what needs a person, and then every Reflex on a timeline.

import { count, html, number } from "./lib.js";
import { Card, paged } from "./parts.js";
import { Timeline } from "./timeline.js";

const CARDS = 5;

export function matcher(text = "") {
  const words = text.toLowerCase().split(/\s+/);
  return (...texts) => words.every((word) => texts.some((each) => each.toLowerCase().includes(word)));
}

function headline({ trouble, reflexes, notices, recentHours }) {
  if (trouble.length) return `${count(trouble.length, "thing needs", "things need")} attention`;
  if (!reflexes.length) return "There is no Reflex here yet";
  return notices.length ? "No status tells of a failure" : `No failure is left from the last ${recentHours} hours`;
}

export function Overview({ all, here }) {
  const matches = matcher(here.params.q);
  const found = all.reflexes.filter((reflex) => matches(reflex.id, reflex.intent));
  const ids = new Set(found.map((reflex) => reflex.id));
  const cards = all.trouble.filter((card) => (card.reflex ? ids.has(`${card.namespace}/${card.reflex}`) : matches(card.what)));
  const troubled = new Set(cards.map((card) => `${card.namespace}/${card.reflex}`));
  const [shown, pager] = paged(found.sort((a, b) => troubled.has(b.id) - troubled.has(a.id)), 25);
  const most = parseInt(here.params.cards) || CARDS;
  const tally = [
    [all.reflexes.filter((reflex) => reflex.running).length, "running"],
    [all.reflexes.filter((reflex) => reflex.suspended).length, "suspended"],
    [all.reflexes.filter((reflex) => reflex.cycles.length).length, "on a cycle"],
  ].filter(([n]) => n);

  return html`
    <header class="title">
      <h1>${headline(all)}</h1>
      <p>${count(all.reflexes.length, "Reflex", "Reflexes")}${tally.map(([n, word]) => ` · ${number(n)} ${word}`)}</p>
    </header>
    ${cards.slice(0, most).map((card) => html`
      <${Card} key="${card.namespace}/${card.reflex}/${card.label}" card=${card} everywhere=${!all.namespace} />`)}
    ${cards.length > most && html`<nav class="pager">
      <span>${number(cards.length - most)} more</span><a href=${here.with({ cards: most + 25 })}>Show more</a>
    </nav>`}
    ${shown.length > 0 && html`<${Timeline} reflexes=${shown} here=${here} everywhere=${!all.namespace} />`}
    ${here.params.q && !shown.length && html`<p class="empty">No Reflex matches.</p>`}
    ${pager}`;
}
