// The visitor's ratings stay in this tab and travel with each request. The service stores none.

import { element, foundRow, nameOf, pickRow, ratedRow, short } from "./parts.js";

const MOST_LISTED = 100;
const byId = (id) => document.getElementById(id);
const keyOf = (row) => String(row.item);
const mine = new Map(JSON.parse(sessionStorage.getItem("ratings") ?? "[]"));
let info;
let found = [];
let reported = 0;

async function ask(path, options = {}) {
  const key = sessionStorage.getItem("key");
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

// Reports a failure, and drops an answer that a later question has overtaken.
function latest(question, show) {
  let asked = 0;
  return async (...given) => {
    const [turn, reportedBefore] = [++asked, reported];
    try {
      const answer = await question(...given);
      if (turn !== asked) return;
      if (reported === reportedBefore) byId("problem").hidden = true; // A newer failure stays up.
      show(answer);
    } catch (error) {
      if (turn === asked) report(error);
    }
  };
}

function report(error) {
  reported++;
  let message = error.message;
  if (error.status === 401) {
    message = sessionStorage.getItem("key") ? "That key was not accepted." : "";
    sessionStorage.removeItem("key");
    [document.querySelector("main").hidden, byId("login").hidden] = [true, false];
    byId("key").select();
  } else if (error.status === 503 && !info) {
    setTimeout(start, 1000);
  }
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
  if (message) byId("problem").scrollIntoView({ block: "nearest" });
}

// Rows are replaced, so the focus moves to the row that takes the place of its own.
function fill(list, rows, fallback) {
  const focused = [...list.children].findIndex((row) => row.contains(document.activeElement));
  list.replaceChildren(...rows);
  if (focused < 0) return;
  const stop = (row) => row.querySelector('[tabindex="0"], .cross');
  const next = [...rows.slice(focused), ...rows.toReversed()].map(stop).find(Boolean);
  (next ?? fallback).focus({ preventScroll: true });
}

function risk() {
  const slider = byId("risk");
  return slider.value === slider.max ? null : slider.value / 100;
}

function showTerms() {
  const [percent, like] = [byId("risk").value, short(info.scale.like)];
  byId("risk-value").value = byId("risk").ariaValueText = risk() ? `${percent}%` : "Any";
  byId("terms").textContent = risk()
    ? `Of the picks that people go on to rate, at most ${percent}% should get less than ${like}.`
    : `Slide left to limit how many picks may get less than ${like} from those who try them.`;
}

const refreshPicks = latest(
  () => {
    const history = [...mine.values()].map(({ item, rating }) => ({ item, rating }));
    const tag = byId("tag").value ? [byId("tag").value] : [];
    const body = JSON.stringify({ history, tag, risk: risk(), fill: true, explain: true });
    return ask("recommendations", { method: "POST", body, headers: { "Content-Type": "application/json" } });
  },
  ({ items, reason }) => {
    const rows = items.map((row) => pickRow(row, info.scale, rate));
    const promised = items.filter((row) => row.promised !== false).length;
    if (promised < items.length) {
      const supported = risk() >= (info.lowest_risk ?? 1);
      const why = supported ? "The rest are not sure enough for this risk, allowing for error." : reason;
      rows.splice(promised, 0, element("li", { className: "cut" }, why));
    }
    fill(byId("picks"), rows, byId("picks-heading"));
    byId("picks-heading").textContent = mine.size ? "Picked for you" : "Good places to start";
    byId("picks-note").textContent = items.length ? "" : "Nothing is left to recommend here.";
    byId("spoken").textContent = promised ? `${promised} picks, led by ${nameOf(items[0])}` : "No picks";
  },
);

const search = latest(
  async () => {
    const text = byId("search").value.trim();
    return text ? ask(`items?${new URLSearchParams({ q: text, n: 6 })}`) : {};
  },
  ({ items }) => {
    found = items ?? [];
    byId("found-note").textContent = items?.length === 0 ? "Nothing matches." : "";
    showFound();
  },
);

const importFile = latest(
  (file) => ask(`histories?${new URLSearchParams({ filename: file.name })}`, { method: "POST", body: file }),
  ({ items, unmatched = [] }) => {
    const oldestFirst = items.toSorted((a, b) => a.timestamp - b.timestamp);
    for (const row of oldestFirst) remember(row, row.rating ?? mine.get(keyOf(row))?.rating ?? null);
    const examples = unmatched.slice(0, 3).join("; ") + (unmatched.length > 3 ? "; …" : ".");
    const missed = unmatched.length ? ` No clear match for ${unmatched.length}: ${examples}` : "";
    byId("import-note").textContent = `Imported ${items.length}.${missed}`;
    showAll();
  },
);

function showFound() {
  const rows = found.map((row) => foundRow(row, info.scale, rate, mine.get(keyOf(row))?.rating));
  fill(byId("found"), rows, byId("search"));
}

function showMine() {
  const newest = [...mine.values()].slice(-MOST_LISTED).reverse();
  fill(byId("mine"), newest.map((row) => ratedRow(row, info.scale, change, remove)), byId("mine-heading"));
  byId("count").textContent = mine.size || "";
  byId("clear").hidden = !mine.size;
  const more = mine.size > MOST_LISTED ? `These are the latest ${MOST_LISTED}. ` : "";
  byId("mine-note").textContent = mine.size
    ? `${more}Kept in this tab only.`
    : "None yet. Rate a few and watch the list change.";
}

function showRest() {
  showFound();
  refreshPicks();
  sessionStorage.setItem("ratings", JSON.stringify([...mine]));
}

function showAll() {
  showMine();
  showRest();
}

function remember({ item, title }, rating) {
  mine.set(String(item), { item, title, rating });
}

function rate(row, rating) {
  remember(row, rating);
  showAll();
}

function change(row, rating) {
  remember(row, rating);
  showRest();
}

function remove(row) {
  mine.delete(keyOf(row));
  showAll();
}

const start = latest(
  () => ask("info"),
  (answer) => {
    info = answer;
    const [ratings, users, items] = [info.ratings, info.users, info.items].map((n) => n.toLocaleString("en"));
    byId("facts").textContent = `${ratings} ratings · ${users} people · ${items} items`;
    byId("tag").length = 1;
    byId("tag").append(...info.common_tags.map((tag) => new Option(tag, tag)));
    byId("tag").hidden = !info.common_tags.length;
    byId("promise").hidden = byId("legend").hidden = info.scale.low === info.scale.high;
    const askedForKey = !byId("login").hidden;
    [document.querySelector("main").hidden, byId("login").hidden] = [false, true];
    if (askedForKey) byId("search").focus();
    showTerms();
    showAll();
  },
);

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value);
  start();
};
byId("search").oninput = search;
byId("tag").onchange = refreshPicks;
byId("risk").oninput = () => {
  showTerms();
  refreshPicks();
};
byId("clear").onclick = () => {
  mine.clear();
  byId("import-note").textContent = "";
  byId("mine-heading").focus();
  showAll();
};
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await importFile(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  byId("drop").classList.remove("over");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  importFile(event.dataTransfer.files[0]);
};
start();
