// The pieces of the page. Text only ever enters as text nodes, never as markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const nameOf = (row) => row.title ?? (/^\d+$/.test(row.item) ? `Item ${row.item}` : row.item.toString());
export const short = (number) => String(Number(number.toFixed(2)));
const span = (className, ...children) => element("span", { className }, ...children);

// A year or another name in brackets is set more lightly.
function title(row) {
  const [, name, rest] = nameOf(row).match(/^(.*?)( \(.*\))?$/s);
  return element("bdi", { className: "title" }, name, span("year", rest ?? ""));
}

function evenlySpaced({ low, high }, count) {
  const at = (index) => low + ((high - low) * index) / (count - 1);
  return Array.from({ length: count }, (_, index) => Number(at(index).toFixed(9)));
}

function steps(scale) {
  return evenlySpaced(scale, scale.step ? Math.round((scale.high - scale.low) / scale.step) + 1 : 21);
}

// Few enough to hit with a thumb. Finer steps are offered under "Your ratings".
function quickSteps(scale) {
  if (scale.low === scale.high) return [null];
  const all = steps(scale);
  const whole = all.filter(Number.isInteger);
  if (whole.length >= 4 && whole.length <= 11) return whole;
  return all.length <= 11 ? all : [0, 1, 2, 3, 4].map((at) => all[Math.round((at * (all.length - 1)) / 4)]);
}

// One tab stop. Arrows move and Enter rates, since a rated item leaves the list at once.
function rater(row, scale, rate, current) {
  const values = quickSteps(scale);
  const starred = values.length <= 5 && values.every((value, at) => value === at + 1);
  const buttons = values.map((value, at) =>
    element("button", {
      textContent: starred ? "★" : value === null ? "Seen" : short(value),
      ariaLabel: value === null ? "Seen" : `Rate ${short(value)}`,
      className: value === current || (starred && value <= current) ? "on" : "",
      tabIndex: at === values.length >> 1 ? 0 : -1,
      onclick: () => rate(row, value),
    }),
  );
  const onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const next = buttons[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: buttons.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  const className = `rater ${starred ? "stars" : "numbers"}`;
  return element("div", { className, role: "toolbar", ariaLabel: `Rate ${nameOf(row)}`, onkeydown }, ...buttons);
}

function range(row, scale) {
  const track = span("track", span("band"), span("dot"));
  for (const name of ["low", "high", "predicted"]) {
    track.style.setProperty(`--${name}`, `${(100 * (row[name] - scale.low)) / (scale.high - scale.low)}%`);
  }
  const ends = row.low === row.high ? short(row.low) : `${short(row.low)} to ${short(row.high)}`;
  const expected = element("b", {}, row.predicted.toFixed(scale.high - scale.low > 2 ? 1 : 2));
  return element("div", { className: "range" }, span("unseen", "Expected rating "), expected, span("ends", ` ${ends}`), track);
}

function chance(row) {
  const percent = Math.min(99, Math.max(1, Math.round(100 * row.p_like)));
  const ring = span("ring");
  ring.style.setProperty("--share", `${percent}%`);
  return element("div", { className: "chance" }, ring, element("b", {}, `${percent}%`), span("words", " to like it"));
}

function reason(row, scale) {
  const helping = (row.because ?? []).filter((part) => part.effect > 0);
  const ratings = helping.filter((part) => part.kind === "rating" && part.rating !== null);
  const liked = ratings.find((part) => part.rating >= scale.like);
  const tag = helping.find((part) => part.kind === "tag");
  if (row.predicted === null) return ["From what other people picked"];
  if (row.basis === "new user") return ["From everyone’s ratings"];
  if (row.basis.includes("item")) return ["New: no one has rated it yet"];
  if (liked) return ["Because you liked ", element("bdi", {}, nameOf(liked))];
  if (ratings.length) return [`Because you gave ${short(ratings[0].rating)} to `, element("bdi", {}, nameOf(ratings[0]))];
  return tag ? ["Helped by its tag ", element("bdi", {}, tag.tag)] : ["Mostly from other people’s ratings"];
}

export function pickRow(row, scale, rate) {
  const why = element("p", { className: "why" }, ...reason(row, scale));
  const about = element("div", { className: "about" }, title(row), why);
  const numbers = row.predicted === null ? [] : [range(row, scale), chance(row)];
  const className = row.promised === false ? "pick unpromised" : "pick";
  return element("li", { className }, span("rank", row.rank), about, ...numbers, rater(row, scale, rate));
}

export function foundRow(row, scale, rate, current) {
  const tags = span("hint", row.tags.slice(0, 3).join(" · "));
  return element("li", {}, element("div", {}, title(row), tags), rater(row, scale, rate, current));
}

export function ratedRow(row, scale, rate, remove) {
  const offered = scale.low === scale.high ? [] : steps(scale);
  const values = [...new Set([...offered, row.rating])].filter((value) => value !== null).sort((a, b) => b - a);
  const choice = element(
    "select",
    { ariaLabel: `Your rating of ${nameOf(row)}`, onchange: () => rate(row, JSON.parse(choice.value)) },
    ...[...values, null].map(
      (value) => new Option(value === null ? "Seen" : `${short(value)} ★`, value, false, value === row.rating),
    ),
  );
  const cross = { className: "quiet cross", ariaLabel: `Remove ${nameOf(row)}`, onclick: () => remove(row) };
  return element("li", {}, title(row), choice, element("button", cross, "×"));
}
