// The frame of the page, and which view the address asks for.

import { GraphView } from "./graph.js";
import { html, link, route, span, useApi } from "./lib.js";
import { Overview } from "./overview.js";
import { Loaded, Notice } from "./parts.js";
import { ReflexView } from "./reflex.js";
import { RunView } from "./run.js";
import { render } from "./vendor/preact.js";
import { useEffect, useState } from "./vendor/preact-hooks.js";

const VIEWS = new Map([["graph", GraphView], ["reflex", ReflexView], ["run", RunView], ["fact", RunView]]);

function Search({ here }) {
  function search({ target }) {
    const listing = here.path === "" || here.path === "graph";
    if (listing) location.replace(here.with({ q: target.value, page: "" }));
    else location.assign(link("", { q: target.value }));
    dispatchEvent(new Event("hashchange")); // at once, so that no keystroke is overwritten
  }
  return html`<input type="search" placeholder="Find a Reflex" aria-label="Find a Reflex"
    value=${here.params.q ?? ""} onInput=${search} />`;
}

function App() {
  const [here, setHere] = useState(route);
  const overview = useApi("overview");
  const { data, error, at } = overview;
  useEffect(() => {
    const moved = () => setHere(route());
    addEventListener("hashchange", moved);
    return () => removeEventListener("hashchange", moved);
  }, []);
  useEffect(() => void scrollTo(0, 0), [here.path]);
  document.title = `${data?.trouble.length ? `(${data.trouble.length}) ` : ""}Tide${data?.namespace ? ` · ${data.namespace}` : ""}`;

  const View = VIEWS.get(here.parts[0]) ?? Overview;
  const tab = (path, label) => html`<a href=${link(path)} aria-current=${here.path === path}>${label}</a>`;
  return html`
    <header class="top">
      <a class="brand" href=${link("")}><img src="/static/icon.svg" alt="" />Tide</a>
      ${data && html`<span class="scope">${data.context && `${data.context} / `}${data.namespace ?? "all namespaces"}</span>`}
      <nav>${tab("", "Overview")}${tab("graph", "Graph")}</nav>
      <${Search} here=${here} />
      ${at && html`<span class="live ${error ? "bad" : "good"}">${error ? `${span(Date.now() - at)} old` : "Live"}</span>`}
    </header>
    <main>
      <${Loaded} answer=${overview}>${(all) => html`
        ${all.notices.map((text) => html`<${Notice}>${text}<//>`)}
        <${View} key=${here.path} all=${all} here=${here} />`}
      <//>
    </main>`;
}

render(html`<${App} />`, document.body.appendChild(document.createElement("div")));
