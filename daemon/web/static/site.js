// The pages work without this. It adds keys, search as one types, and parts that keep fresh.

const REFRESH_MS = 2000;
const PATIENCE_MS = 10000;
const WORD_MS = 1500;
const TYPED = "input:not([type=checkbox], [type=file], [type=hidden])";
const main = document.querySelector("main");
const outage = Object.assign(document.createElement("p"), { id: "outage", role: "alert" });
let freshAt = new Date();

// Gives a page, or null. Why there is none is said at the top, until the server answers again.
async function fetched(url, signal) {
  let cause = "spejl web does not answer. It may have been stopped.";
  try {
    const reply = await fetch(url, { signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (reply.ok) {
      outage.remove();
      freshAt = new Date();
      return page;
    }
    const notice = [...page.querySelectorAll("#notice > *")].map((part) => part.textContent);
    if (reply.status === 403) cause = "spejl web has been restarted. Open its new address.";
    else if (notice.length) cause = notice.join(": ");
  } catch (error) {
    if (error.name === "AbortError") return null;
  }
  const time = freshAt.toLocaleTimeString("en-GB");
  const text = `This page is out of date since ${time}. ${cause}`;
  if (outage.textContent !== text) [outage.textContent, outage.dataset.cause] = [text, cause];
  if (!outage.isConnected) main.before(outage);
  return null;
}

// A key follows, ticks or focuses the element that names it, unless one is typing. A button is
// only focused, and Enter then presses it, so that no letter alone decides anything. A word that
// is typed outside a field does nothing from its first letter that is no key.
let armed = null;
let strayAt = -Infinity;
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches(`${TYPED}, select, textarea`)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "Escape") armed?.blur();
  if (event.key.length > 1) return;
  const element = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (armed || !element || (event.key !== "/" && event.timeStamp - strayAt < WORD_MS)) {
    strayAt = event.timeStamp;
    if (armed) event.preventDefault(); // a space would press it
    armed?.blur();
    return;
  }
  event.preventDefault();
  if (element.matches(TYPED)) {
    element.focus();
    element.select();
  } else if (!element.matches("button")) element.click();
  else if (!element.disabled) {
    (armed = element).focus();
    element.classList.add("armed");
  }
});
document.addEventListener("focusout", () => {
  armed?.classList.remove("armed");
  armed = null;
});

// The form with typed changes that are not saved. After a refusal, `was.NAME` has the stored value.
function unsaved() {
  const isChanged = (field) =>
    field.value !== (field.form.elements[`was.${field.name}`]?.value ?? field.defaultValue);
  return [...document.querySelectorAll(`form[method=post] ${TYPED}`)].find(isChanged)?.form;
}

let isSent = false;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  // A form's first button saves it.
  const isLosing = unsaved() && event.submitter !== unsaved().querySelector("button");
  // A second click would be refused, as a decision about a bill that has changed.
  if (form.ariaBusy || (isLosing && !confirm("What you have typed will not be saved. Go on?"))) {
    event.preventDefault();
  } else [form.ariaBusy, isSent] = ["true", true];
});
window.addEventListener("beforeunload", (event) => {
  if (!isSent && unsaved()) event.preventDefault();
});
window.addEventListener("pageshow", () => {
  isSent = false;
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
  const search = async () => {
    asking?.abort();
    asking = new AbortController();
    const url = `${form.action}?${new URLSearchParams(new FormData(form))}`;
    const { signal } = asking;
    results.ariaBusy = "true";
    const page = await fetched(url, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
    if (signal.aborted) return;
    // The old hits must not stay under the new text.
    const notice = Object.assign(document.createElement("p"), { className: "empty" });
    notice.textContent = `Nothing was searched for. ${page ? "" : outage.dataset.cause}`;
    results.replaceChildren(...(page?.getElementById(results.id)?.childNodes ?? [notice]));
    results.ariaBusy = null;
    load(results, signal);
    if (page) history.replaceState(null, "", url);
  };
  form.addEventListener("input", search);
  document.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [form.querySelector("input"), ...results.querySelectorAll("a")];
    const place = stops.indexOf(event.target);
    if (!step || place < 0) return;
    event.preventDefault();
    stops[place + step]?.focus();
  });
}

// Fills the parts that are slow to make, and so are left out of the page.
function load(within, signal) {
  within.querySelectorAll("[data-load]").forEach(async (part) => {
    const page = await fetched(part.dataset.load, signal);
    part.replaceChildren(...(page?.body.childNodes ?? [outage.dataset.cause ?? ""]));
    part.dispatchEvent(new Event("load"));
  });
}
load(document);

// Makes a node like a fresh one by changing only what differs, so that a selection, the focus and
// what is being typed all stay. A link or a button is never turned into another.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element)) return void (node.data = fresh.data);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "aria-busy"].includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const kind = (each) =>
    [each.nodeName, ...["id", "href", "name"].map((name) => each.getAttribute?.(name))].join();
  const spare = Map.groupBy(node.childNodes, kind);
  const pairs = [...fresh.childNodes].map((wanted) => [spare.get(kind(wanted))?.shift(), wanted]);
  for (const left of [...spare.values()].flat()) left.remove();
  let next = node.firstChild;
  for (const [old, wanted] of pairs) {
    // Only text is moved to make room, since an element that is moved loses the focus.
    while (old instanceof Element && next instanceof Text) next = next.nextSibling;
    if (old) patch(old, wanted);
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? wanted, next);
  }
}

const live = document.querySelector("[data-live]");
while (main.dataset.alive) {
  await new Promise((resolve) => {
    document.onvisibilitychange = resolve;
    setTimeout(resolve, REFRESH_MS);
  });
  if (document.hidden) continue;
  const url = live ? location.href : main.dataset.alive;
  const page = await fetched(url, AbortSignal.timeout(PATIENCE_MS));
  if (!page || !live) continue;
  const fresh = page.getElementById(live.id);
  if (fresh) patch(live, fresh);
  else location.reload(); // it has become another page, as when the database is made
}
