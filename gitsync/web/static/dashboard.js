// Keeps the page current by asking for it again and patching only what differs,
// so that focus, selection, scroll position and typed text stay. Every page also works without it.
"use strict";

const POLL_MS = 1000;
const SLOW_MS = 7000;
const DEADLINE_MS = 20000;
const root = document.documentElement;
let version = null;
let latestRequest = 0;
let lastAnswer = new Date();
let timer;

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  if (node.matches("input[type=search]")) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}

// Children are paired by id, else by their order among those of the same tag.
function patchChildren(parent, wanted) {
  const keyOf = (node) => (node.id ? `#${node.id}` : node.nodeName);
  const spare = new Map();
  for (const child of parent.childNodes) {
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child)).push(child);
  }
  const children = [...wanted.childNodes].map((child) => {
    const existing = spare.get(keyOf(child))?.shift();
    if (existing?.nodeName !== child.nodeName) {
      existing?.remove();
      return child;
    }
    patch(existing, child);
    return existing;
  });
  for (const child of [...spare.values()].flat()) child.remove();

  // Moving a node would take the focus from it, so the others are arranged around that one.
  let cursor = parent.firstChild;
  for (const child of children) {
    if (child === cursor || child.contains(document.activeElement)) cursor = child.nextSibling;
    else parent.insertBefore(child, cursor);
  }
}

function markOffline() {
  root.classList.add("offline");
  document.getElementById("last-answer").textContent = lastAnswer.toLocaleTimeString();
  if (!document.title.startsWith("Stale")) document.title = `Stale · ${document.title}`;
  version = null;
}

async function refresh() {
  clearTimeout(timer);
  // An action's page stays as it was drawn, since that is what its button agrees to.
  if (!document.querySelector("main[data-live]")) return;
  const request = ++latestRequest;
  const slow = setTimeout(() => request === latestRequest && markOffline(), SLOW_MS);
  try {
    const headers = { "X-Refresh": "1", ...(version && { "If-None-Match": version }) };
    const reply = await fetch(location.href, { headers, cache: "no-store", signal: AbortSignal.timeout(DEADLINE_MS) });
    const text = await reply.text();
    if (request !== latestRequest) return;
    if (reply.status !== 304) {
      if (!reply.headers.has("ETag")) throw new Error("not a page of the dashboard");
      const page = new DOMParser().parseFromString(text, "text/html");
      for (const id of ["top", "main"]) patch(document.getElementById(id), page.getElementById(id));
      document.title = page.title;
      version = reply.headers.get("ETag");
    }
    lastAnswer = new Date();
    root.classList.remove("offline");
  } catch {
    if (request !== latestRequest) return;
    markOffline();
  } finally {
    clearTimeout(slow);
  }
  timer = setTimeout(refresh, document.hidden ? 10 * POLL_MS : POLL_MS);
}

// A link that was drawn before the last keys were typed does not have them yet.
function show(address, delay) {
  const url = new URL(address);
  const text = document.getElementById("q").value;
  url.searchParams.delete("page");
  if (text) url.searchParams.set("q", text);
  else url.searchParams.delete("q");
  history.replaceState(null, "", url);
  version = null;
  latestRequest++;
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

// A second click would ask for the action again, and hide the answer to the first.
function submit(event) {
  const form = event.target;
  if (form.id === "search" || form.hasAttribute("aria-busy")) event.preventDefault();
  else form.setAttribute("aria-busy", "true");
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP, except on loopback.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function switchTheme() {
  const current = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = current === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

document.addEventListener("input", ({ target }) => target.id === "q" && show(location.href, 120));
document.addEventListener("submit", submit);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("DOMContentLoaded", () => (timer = setTimeout(refresh, POLL_MS)));

document.addEventListener("click", (event) => {
  const filter = event.target.closest("#filters a");
  if (event.target.matches("button.copy")) copy(event.target);
  else if (event.target.id === "theme") switchTheme();
  else if (filter && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    show(filter.href, 0);
  }
});

document.addEventListener("keydown", (event) => {
  const field = document.getElementById("q");
  if (event.key === "/" && field && event.target !== field) {
    event.preventDefault();
    field.focus();
  }
});

root.classList.add("scripted");
if (localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");
