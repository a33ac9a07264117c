// The server renders every page. This keeps one up to date, and tells the server the time zone.
"use strict";

const root = document.documentElement;
const filters = document.getElementById("filters");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
/** This has each live part as the server last sent it, which the user's clicks do not alter. */
const shown = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));
let timer, request;

function liveParts(page) {
  return [...page.querySelectorAll("[data-live]")];
}

function schedule(seconds = Number(document.body.dataset.refresh)) {
  clearTimeout(timer);
  if (seconds && !document.hidden) timer = setTimeout(refresh, 1000 * seconds);
}

async function refresh() {
  request?.abort();
  const own = (request = new AbortController());
  let isCurrent = false;
  try {
    // A redirect leads to the sign-in, which only the whole window can follow.
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(30_000)]);
    const reply = await fetch(location.href, { redirect: "error", signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const isProblem = Boolean(document.getElementById("problem"));
    if (reply.ok && isProblem) return location.reload();
    isCurrent = reply.ok || isProblem;
    if (isCurrent && page.body.dataset.refresh) update(page);
  } catch {
    if (own.signal.aborted) return;
  }
  document.getElementById("offline").hidden = isCurrent;
  schedule();
}

function update(page) {
  const focused = document.activeElement?.id;
  for (const part of liveParts(page)) {
    const old = document.getElementById(part.id);
    if (!old || shown.get(part.id) === part.outerHTML) continue;
    shown.set(part.id, part.outerHTML);
    for (const each of old.querySelectorAll("details[open]")) {
      page.getElementById(each.id)?.setAttribute("open", "");
    }
    if (part.dataset.announce !== old.dataset.announce) {
      document.getElementById("announcer").textContent = part.dataset.announce;
    }
    old.replaceWith(part);
  }
  if (focused && document.activeElement?.id !== focused) {
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
  document.title = page.title;
  document.body.dataset.refresh = page.body.dataset.refresh;
}

root.classList.add("with-script");
// Otherwise a reload would repeat the notice about a form, or send the form again.
if (document.body.dataset.path) history.replaceState(null, "", document.body.dataset.path);

if (filters) {
  const search = (event) => {
    event.preventDefault();
    const given = [...new FormData(filters)].filter(([, value]) => value);
    history.replaceState(null, "", given.length ? `/?${new URLSearchParams(given)}` : "/");
    schedule(0.15);
  };
  filters.addEventListener("input", search);
  filters.addEventListener("submit", search);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      filters.elements.search.focus();
    }
  });
}

document.addEventListener("visibilitychange", () => {
  if (Number(document.body.dataset.refresh)) schedule(0.01);
});

if (zone && zone !== root.dataset.zone) {
  document.cookie = `ebbtide-zone=${zone}; Path=/; Max-Age=31536000; SameSite=Lax`;
  refresh();
} else {
  schedule();
}
