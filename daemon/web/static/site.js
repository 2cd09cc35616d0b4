// The pages work without this. It adds keys, search as one types, and parts that keep fresh.

const REFRESH_MS = 2000;
const TYPED = "input:not([type=checkbox])";

async function fetched(url, signal) {
  const reply = await fetch(url, { signal });
  if (!reply.ok) throw new Error(reply.statusText);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

// A key presses, follows or focuses the element that names it, unless one is typing.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches(`${TYPED}, select`)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const element = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!element) return;
  event.preventDefault();
  if (element.matches(TYPED)) {
    element.focus();
    element.select();
  } else element.click();
});

// A second click would be refused, as a decision about a bill that has changed.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
window.addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

document.querySelector("#decision")?.addEventListener("input", (event) => {
  const approve = event.currentTarget.querySelector("[value=approve]");
  if (!approve) return;
  approve.firstElementChild.textContent = "Save and approve";
  approve.classList.add("primary");
});

const approval = document.querySelector("#approval");
if (approval) {
  const all = approval.querySelector("label input");
  const boxes = [...document.querySelectorAll("[form=approval]")];
  const count = (event) => {
    if (event.target === all) for (const box of boxes) box.checked = all.checked;
    const chosen = boxes.filter((box) => box.checked).length;
    all.checked = chosen === boxes.length;
    approval.querySelector("button").disabled = !chosen;
    approval.querySelector("button span").textContent = `Approve ${chosen || "the"} chosen`;
  };
  all.parentElement.hidden = false;
  document.addEventListener("change", count);
  window.addEventListener("pageshow", count);
}

const chooser = document.querySelector(".upload [type=file]");
if (chooser) {
  chooser.addEventListener("change", () => chooser.form.requestSubmit());
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    chooser.files = event.dataTransfer.files;
    chooser.form.requestSubmit();
  });
}

for (const form of document.querySelectorAll("[data-updates]")) {
  const results = document.getElementById(form.dataset.updates);
  let asking;
  form.addEventListener("input", async () => {
    asking?.abort();
    asking = new AbortController();
    const url = `${form.action}?${new URLSearchParams(new FormData(form))}`;
    const page = await fetched(url, asking.signal).catch(() => null);
    if (!page) return;
    results.replaceChildren(...page.getElementById(results.id).childNodes);
    history.replaceState(null, "", url);
  });
  document.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [form.querySelector("input"), ...results.querySelectorAll("a")];
    const place = stops.indexOf(event.target);
    if (!step || place < 0) return;
    event.preventDefault();
    stops[place + step]?.focus();
  });
}

for (const part of document.querySelectorAll("[data-load]")) {
  fetched(part.dataset.load).then((page) => {
    part.replaceChildren(...page.body.childNodes);
    part.dispatchEvent(new Event("load"));
  });
}

const live = document.querySelector("[data-live]");
while (live) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (document.hidden) continue;
  const fresh = (await fetched(location.href).catch(() => null))?.getElementById(live.id);
  live.classList.toggle("out-of-date", !fresh);
  const isInUse = live.querySelector(":focus, :active, svg:hover") || !getSelection().isCollapsed;
  if (fresh && !isInUse && fresh.innerHTML !== live.innerHTML) {
    live.replaceChildren(...fresh.childNodes);
  }
}
