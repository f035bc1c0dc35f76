"use strict";
// Users' text enters the page only through textContent and properties, never as markup.
const picks = JSON.parse(document.getElementById("picks").textContent);
const storageKey = "imk " + picks.identity;
const byId = (id) => document.getElementById(id);
const folded = (name) => name.toUpperCase().toLowerCase();
const namesIn = (label) => (picks.severalLabels ? label.split("|") : [label]).filter(Boolean);

// The answer for each image is null, { label }, or { unsure: true }.
let answers = picks.images.map(() => null);
const earlierAnswers = [];
const cards = []; // { image, element }, in the order of the page; `image` is a position in picks.images
let selected = new Set([0]); // positions in `cards`
let cursor = 0;
let anchor = 0; // where a selection with Shift starts
let unsaved = false;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function loadAnswers() {
  try {
    answers = JSON.parse(localStorage.getItem(storageKey)) ?? answers;
  } catch {
    // storeAnswers reports that the browser keeps nothing.
  }
}

function storeAnswers() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(answers));
  } catch {
    unsaved = true;
    byId("warning").textContent = "This browser does not keep your work. Save the sheet before you leave.";
  }
}

function allClasses() {
  return [...new Set([...picks.classes, ...answers.flatMap((answer) => namesIn(answer?.label ?? ""))])];
}

// The classes that contain what has been typed, those that start with it first.
function offeredClasses() {
  const typed = folded(byId("name").value.trim());
  const matching = allClasses().filter((name) => folded(name).includes(typed));
  return matching.sort((a, b) => folded(b).startsWith(typed) - folded(a).startsWith(typed));
}

// The class that Enter gives: the one that was typed in any capitals, or the first that starts so, or a new one.
function typedClass() {
  const typed = byId("name").value.replace(/\s+/g, " ").trim().normalize();
  const offered = offeredClasses();
  const same = offered.find((name) => name === typed) ?? offered.find((name) => folded(name) === folded(typed));
  return { typed, same, best: same ?? offered.find((name) => folded(name).startsWith(folded(typed))) ?? typed };
}

function showClasses() {
  const list = byId("classes");
  const { typed, same, best } = typedClass();
  const offer = (name, text, key) => {
    const button = add(list, "button", { textContent: text + " ", onclick: () => giveClass(name) });
    add(button, "kbd", { textContent: key });
  };
  list.replaceChildren();
  offeredClasses().forEach((name, place) => {
    const digit = place < 9 ? place + 1 : "";
    offer(name, name, typed ? (name === best ? "Enter" : "") : digit);
  });
  if (typed && !same) offer(typed, "New class: " + typed, best === typed ? "Enter" : "Shift+Enter");
}

function show() {
  cards.forEach(({ image, element }, place) => {
    const { proposed, probability } = picks.images[image];
    const { label, unsure } = answers[image] ?? {};
    element.classList.toggle("selected", selected.has(place));
    element.classList.toggle("labelled", Boolean(label));
    element.classList.toggle("corrected", Boolean(label && proposed) && label !== proposed);
    element.classList.toggle("unsure", Boolean(unsure));
    const open = proposed ? `${Math.round(100 * probability)}% ${proposed}?` : "no label";
    element.lastChild.textContent = label ? "\u2713 " + label : unsure ? "don't know" : open;
  });
  const labelled = answers.filter((answer) => answer?.label).length;
  const unsure = answers.filter((answer) => answer?.unsure).length;
  byId("progress").textContent = `${labelled} labelled, ${unsure} not known, ${answers.length - labelled - unsure} open`;
  showClasses();
}

function select(place, { shiftKey, ctrlKey, metaKey } = {}) {
  cursor = Math.max(0, Math.min(cards.length - 1, place));
  if (!shiftKey) anchor = cursor;
  if (!ctrlKey && !metaKey) selected = new Set();
  if (shiftKey || !selected.delete(cursor)) {
    for (let at = Math.min(anchor, cursor); at <= Math.max(anchor, cursor); ++at) selected.add(at);
  }
  cards[cursor].element.scrollIntoView({ block: "nearest" });
  show();
}

// Gives the images at `places` the answer `answerFor(image)`, and selects the next image if `advances`.
function answer(places, answerFor, advances = true) {
  if (places.length === 0) return;
  earlierAnswers.push([...answers]);
  for (const place of places) answers[cards[place].image] = answerFor(cards[place].image);
  storeAnswers();
  if (advances) select(Math.max(...places) + 1);
  else show();
}

function confirm(places) {
  answer(places, (image) => {
    const { proposed } = picks.images[image];
    return answers[image]?.label || !proposed ? answers[image] : { label: proposed };
  });
}

// With several labels, a class is added to the image's labels, or taken from them.
function giveClass(name) {
  byId("name").value = "";
  byId("name").blur();
  const toggled = (image) => {
    const names = new Set(namesIn(answers[image]?.label ?? ""));
    for (const part of namesIn(name)) names.delete(part) || names.add(part);
    return names.size > 0 ? { label: [...names].sort().join("|") } : null;
  };
  answer([...selected], picks.severalLabels ? toggled : () => ({ label: name }), !picks.severalLabels);
}

const markUnsure = () => answer([...selected], () => ({ unsure: true }));
const clear = () => answer([...selected], () => null, false);

function undo() {
  answers = earlierAnswers.pop() ?? answers;
  storeAnswers();
  show();
}

// The card in the next row upward (-1) or downward (1) that is nearest to the cursor's column.
function placeInNextRow(step) {
  const [left, top] = [(place) => cards[place].element.offsetLeft, (place) => cards[place].element.offsetTop];
  let place = cursor;
  while (cards[place + step] && top(place) === top(cursor)) place += step;
  while (cards[place + step] && top(place + step) === top(place) && step * (left(cursor) - left(place)) > 0) place += step;
  return place;
}

function onKey(event) {
  if (event.target === byId("name")) {
    const { typed, same, best } = typedClass();
    if (event.key === "Enter" && typed && !event.isComposing) giveClass(event.shiftKey ? same ?? typed : best);
    if (event.key === "Escape") byId("name").value = "";
    if (event.key === "Escape") byId("name").blur();
    return showClasses();
  }
  const hasControl = event.ctrlKey || event.metaKey;
  const actions = hasControl ? { z: undo, s: save } : {
    ArrowLeft: () => select(cursor - 1, event),
    ArrowRight: () => select(cursor + 1, event),
    ArrowUp: () => select(placeInNextRow(-1), event),
    ArrowDown: () => select(placeInNextRow(1), event),
    Enter: event.target.matches("button") ? undefined : () => confirm([...selected]),
    Delete: clear,
    Backspace: clear,
    "?": markUnsure,
  };
  const numbered = !hasControl && /^[1-9]$/.test(event.key) && offeredClasses()[event.key - 1];
  const action = numbered ? () => giveClass(numbered) : actions[event.key];
  if (action) {
    event.preventDefault();
    action();
  } else if (!hasControl && /^\S$/u.test(event.key)) {
    byId("name").focus();
  }
}

// Every text is quoted, and follows an apostrophe if a spreadsheet would run it as a formula.
function cell(text) {
  return text ? `"${(/^'*[=+\-@\t\r]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"` : "";
}

function save() {
  const rows = picks.images.map(({ path, proposed, probability, hash }, image) => {
    const { label, unsure } = answers[image] ?? {};
    return [cell(path), cell(label), cell(proposed), probability, unsure ? 1 : "", hash].join(",") + "\n";
  });
  const sheet = new Blob(["\ufeffpath,label,proposed,probability,unsure,hash\n", ...rows], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(sheet), download: picks.sheet }).click();
  unsaved = false;
}

function addGroup(proposed, images) {
  const section = add(byId("groups"), "section");
  const heading = add(section, "h2", { textContent: `${proposed || "No proposal"} (${images.length})` });
  const places = images.map((_, k) => cards.length + k);
  const confirmOpen = () => confirm(places.filter((place) => !answers[cards[place].image]));
  if (proposed) add(heading, "button", { textContent: "Confirm the open ones", onclick: confirmOpen });
  const row = add(section, "div", { className: "cards" });
  images.forEach((image, k) => {
    const { path, jpeg } = picks.images[image];
    const element = add(row, "div", { className: "card", title: path });
    element.onclick = (event) => select(places[k], event);
    element.ondblclick = () => confirm([places[k]]);
    if (jpeg) add(element, "img", { src: "data:image/jpeg;base64," + jpeg, alt: path, draggable: false });
    else add(element, "div", { className: "missing", textContent: path });
    add(element, "span");
    cards.push({ image, element });
  });
}

function start() {
  document.title = byId("title").textContent = picks.sheet;
  if (picks.isAudit) byId("warning").textContent = "This is an audit: label every image, and doubt every proposal.";
  const groups = new Map();
  picks.images.forEach(({ proposed }, image) => groups.set(proposed, [...(groups.get(proposed) ?? []), image]));
  const surestFirst = (a, b) => picks.images[b].probability - picks.images[a].probability;
  for (const proposed of [...groups.keys()].sort()) addGroup(proposed, groups.get(proposed).sort(surestFirst));

  const buttons = { save, confirm: () => confirm([...selected]), unsure: markUnsure, clear, undo };
  for (const [id, action] of Object.entries(buttons)) byId(id).onclick = action;
  byId("name").oninput = showClasses;
  byId("side").oninput = (event) => document.body.style.setProperty("--side", event.target.value + "px");
  addEventListener("keydown", onKey);
  // After a click, Enter is to confirm an image, and not to press the same button again.
  addEventListener("click", (event) => event.detail > 0 && event.target.closest("button")?.blur());
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("storage", () => {
    loadAnswers(); // which the same page has changed in another tab
    show();
  });
  loadAnswers();
  show();
}

start();
