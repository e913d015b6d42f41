// What every view uses: templates, the address, polling, and words for times.
// Text from the cluster only ever goes into a template as a value, which makes it a text node.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";
import { useEffect, useState } from "./vendor/preact-hooks.js";

export const html = htm.bind(h);

const query = (params) =>
  new URLSearchParams(Object.entries(params).flatMap(([key, value]) => [value].flat().filter(Boolean).map((v) => [key, v])));

// All that a view shows is named in the address, so that any view can be linked to.
export function link(path, params = {}) {
  const search = String(query(params));
  return `#/${path}${search && `?${search}`}`;
}

export function route() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const params = Object.fromEntries(new URLSearchParams(search));
  return { path, parts: path.split("/"), params, with: (changes) => link(path, { ...params, ...changes }) };
}

export const reflexLink = (id) => link(`reflex/${id}`);
export const runLink = (namespace, id) => link(`run/${namespace}/${id}`);
export const factLink = (namespace, id) => link(`fact/${namespace}/${id}`);
export const nameOf = (id) => id.slice(id.indexOf("/") + 1);

// Asks again a while after each answer, but not while the tab is hidden. A failure keeps the last data.
export function useApi(call, params = {}, seconds = 3) {
  const url = `/api/${call}?${query(params)}`;
  const [state, setState] = useState({});
  useEffect(() => {
    let timer, busy, over;
    async function ask() {
      if (busy) return;
      clearTimeout(timer);
      busy = true;
      let result;
      try {
        const reply = await fetch(url);
        const body = await reply.json();
        result = reply.ok ? { data: body, at: Date.now(), error: null } : { error: body.error };
      } catch {
        result = { error: "No answer from tide ui. Is it still running?" };
      }
      busy = false;
      if (over) return;
      setState((old) => ({ ...(old.url === url && old), ...result, url }));
      timer = setTimeout(whenVisible, seconds * 1000);
    }
    const whenVisible = () => document.hidden || ask();
    document.addEventListener("visibilitychange", whenVisible);
    ask();
    return () => {
      over = true;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", whenVisible);
    };
  }, [url]);
  return state.url === url ? state : {};
}

export const number = (n) => n.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function span(ms) {
  const seconds = Math.abs(ms) / 1000;
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
  return `${Math.floor(seconds / 86400)}d ${Math.floor((seconds % 86400) / 3600)}h`;
}

export function relative(instant) {
  const ms = Date.parse(instant) - Date.now();
  return ms > 0 ? `in ${span(ms)}` : `${span(ms)} ago`;
}

const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
export const local = (instant) => LOCAL.format(new Date(instant));
