// Ties a bill's fields to its original: a field marks its value there, and a click there fills it.

const SVG = "http://www.w3.org/2000/svg";
const form = document.querySelector("#decision");
const original = document.querySelector("#original");
const sheets = original?.querySelector(".sheets");
const bar = original?.querySelector(".picking");
let spots = [];
let chosen = null; // the field that was last focused
let picked = null; // the spot that last filled it

const bare = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const size = (text) => Math.abs(parseFloat(text.replace(",", ".")));
const fitting = (field) => spots.filter((spot) => spot.kind === field?.dataset.kind);

function holds(spot, value) {
  if (spot.kind === "amount" || spot.kind === "figure") return size(spot.value) === size(value);
  const [printed, typed] = [bare(spot.value), bare(value)];
  if (spot.kind !== "text" || Math.min(printed.length, typed.length) < 5) return printed === typed;
  return printed.includes(typed) || typed.includes(printed); // an address has several lines
}

// Marks where a field's value stands, and brings one such place into view.
function mark(field) {
  const marked = fitting(field).filter((spot) => field.value && holds(spot, field.value));
  const pickable = new Set(chosen?.readOnly ? [] : fitting(chosen));
  for (const spot of spots) {
    spot.shape.classList.toggle("marked", marked.includes(spot));
    spot.shape.classList.toggle("pickable", pickable.has(spot));
  }
  const view = sheets.getBoundingClientRect();
  const places = (marked.includes(picked) ? [picked] : marked).map((spot) => spot.shape);
  const isSeen = (shape) => {
    const { top, bottom, left, right } = shape.getBoundingClientRect();
    const isLevel = top >= view.top && bottom <= Math.min(view.bottom, innerHeight);
    return isLevel && left >= view.left && right <= view.right;
  };
  if (places.length && !places.some(isSeen)) {
    const { x, y, width } = places[0].getBoundingClientRect();
    sheets.scrollBy(x + width / 2 - view.x - view.width / 2, y - view.y - view.height / 3);
  }
  return marked;
}

function choose(field) {
  chosen = field;
  bar.hidden = !field || !spots.length;
  const isMarked = mark(field).length > 0;
  if (!field) return;
  const found = isMarked ? `${field.value} is marked.` : field.value && "It is not printed as such.";
  const advice = field.readOnly ? "" : "Click a value to use it.";
  bar.firstChild.textContent = `${field.labels[0].firstChild.data.trim()}: ${found} ${advice}`;
}

function fill(spot, isAdded) {
  const { sign } = chosen.dataset;
  const value = sign === undefined ? spot.value : sign + spot.value.replace("-", "");
  const before = isAdded && spot.kind === "text" && chosen.value ? `${chosen.value}, ` : "";
  [chosen.value, picked] = [before + value, spot];
  chosen.dispatchEvent(new Event("input", { bubbles: true }));
}

function draw(found) {
  const layers = [...sheets.querySelectorAll(".page")].map((page) => {
    const layer = page.appendChild(document.createElementNS(SVG, "svg"));
    layer.setAttribute("viewBox", "0 0 10000 10000");
    layer.setAttribute("preserveAspectRatio", "none");
    layer.ariaHidden = "true";
    return layer;
  });
  spots = found.filter((spot) => layers[spot.sheet]);
  for (const spot of spots) {
    spot.shape = layers[spot.sheet].appendChild(document.createElementNS(SVG, "polygon"));
    spot.shape.setAttribute("points", spot.box.join(" "));
    spot.shape.appendChild(document.createElementNS(SVG, "title")).textContent = spot.value;
    spot.shape.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
    spot.shape.addEventListener("click", (event) => {
      fill(spot, event.shiftKey);
      if (event.pointerType !== "touch") chosen.focus(); // which would bring up a phone's keyboard
    });
  }
  choose(document.activeElement.matches("[data-kind]") ? document.activeElement : chosen);
}

if (form && original) {
  for (const field of form.querySelectorAll("[data-kind]")) {
    field.addEventListener("focus", () => {
      choose(field);
      field.scrollIntoView({ block: "nearest" }); // on a phone, from under the original
    });
    field.addEventListener("input", () => choose(field));
    field.parentElement.addEventListener("mouseenter", () => mark(field));
    field.parentElement.addEventListener("mouseleave", () => mark(chosen));
    field.addEventListener("keydown", (event) => {
      if (event.key === "Escape") choose(null);
      const step = event.altKey && !field.readOnly && { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const own = fitting(field);
      if (!step || !own.length) return;
      event.preventDefault();
      const now = own.indexOf(own.includes(picked) ? picked : mark(field)[0]);
      fill(own.at(now < 0 ? Math.min(step, 0) : (now + step) % own.length));
    });
  }
  bar.querySelector("button").addEventListener("click", () => choose(null));
  // A click that just misses a value must not leave the page, to enlarge its picture.
  sheets.addEventListener("click", (event) => bar.hidden || event.preventDefault());
  const isShown = new Promise((resolve) => {
    if (sheets.querySelector(".page")) resolve();
    else sheets.addEventListener("load", resolve);
  });
  Promise.all([fetch(original.dataset.spots).then((reply) => reply.json()), isShown]).then(
    ([found]) => draw(found),
    () => {}, // the fields can still be typed
  );
}
