// The browser of examples. Users' text is only ever set as textContent.
"use strict";
const data = JSON.parse(document.getElementById("examples").textContent);
const part = (id) => document.getElementById(id);
let shown = [], chosen = 0, frames = [], at = 0;

function element(tag, text, className) {
  const made = document.createElement(tag);
  if (text !== undefined) made.textContent = text;
  if (className) made.className = className;
  return made;
}

// A frame is one step of one turn. The side with fewer steps waits at its last.
function framesOf(example) {
  if (example.start === null) return example.turns.map((_, turn) => ({ turn, step: 0 }));
  const all = [{ turn: -1, step: 0 }];
  example.turns.forEach((turn, index) => {
    const steps = Math.max(turn.predicted.length, turn.gold.length);
    for (let step = 0; step < steps; step++) all.push({ turn: index, step });
  });
  return all;
}

function sideAt(side, example, frame) {
  const steps = frame.turn < 0 ? [] : example.turns[frame.turn][side];
  const now = steps[Math.min(frame.step, steps.length - 1)];
  return { steps, now, picture: data.pictures[now ? now.picture : example.start] };
}

// The markup is the renderer's own, which has escaped any text in it.
function drawn(picture, other) {
  const at = (place) => data.parts[place];
  const places = picture.places.map(at).map(([x, y, , , markup]) => `<g transform="translate(${x} ${y})">${markup}</g>`);
  const own = new Set(picture.places), others = new Set(other?.places ?? own);
  const differing = [...own, ...others].filter((place) => own.has(place) !== others.has(place));
  const marks = new Set(differing.map(at).map(([x, y, width, height]) =>
    `<rect class="differs" x="${x + 1}" y="${y + 1}" width="${width - 2}" height="${height - 2}" rx="4"/>`));
  const [width, height] = picture.size.map((length, axis) => Math.max(length, other?.size[axis] ?? 0));
  const inner = [...picture.backdrop.map(at), ...places, ...marks].join("");
  return `<svg viewBox="0 0 ${width} ${height}" aria-hidden="true">${inner}</svg>`;
}

function drawSide(side, example, frame) {
  const { steps, now, picture } = sideAt(side, example, frame);
  const other = sideAt(side === "gold" ? "predicted" : "gold", example, frame).picture;
  const absent = side === "gold" ? "Not labelled." : "No valid state.";
  part(side + "-picture").innerHTML = picture ? drawn(picture, other) : "";
  part(side + "-state").textContent = picture ? picture.text : absent;
  const ended = frame.step >= steps.length;
  const count = steps.length > 1 ? ` (${frame.step + 1} of ${steps.length})` : "";
  part(side + "-action").textContent = !now ? "start" : ended ? "(has ended)" : now.action + count;
}

function drawForm(turn, number) {
  const remark = !turn.form.valid ? ": no valid form" : turn.right === null ? ": not labelled" : "";
  const empty = turn.form.rows.length ? "" : ": the form is empty";
  part("form-caption").textContent = `After turn ${number + 1}${remark || empty}`;
  part("form-rows").replaceChildren(...turn.form.rows.map((field) => {
    const row = element("tr", undefined, field.wrong ? "differs" : "");
    const predicted = element("td", field.predicted ?? "–", field.changed ? "changed" : "");
    if (field.confidence !== null) predicted.append(element("small", ` ${field.confidence.toFixed(2)}`));
    row.append(element("td", field.field, "label"), predicted, element("td", field.gold ?? "–"));
    row.onpointerenter = () => point(field.field);
    row.onpointerleave = () => point(null);
    return row;
  }));
}

function point(field) {
  for (const mark of part("said").querySelectorAll("mark")) mark.classList.toggle("pointed", mark.fields.includes(field));
}

// One speaker's words. Each piece comes with the fields whose values were taken from it.
function spoken(speaker, pieces) {
  const whole = element("span", undefined, speaker);
  for (const [text, fields] of pieces) {
    whole.append(fields.length ? Object.assign(element("mark", text), { fields, title: fields.join(", ") }) : text);
  }
  return whole;
}

function go(frame) {
  at = Math.max(0, Math.min(frame, frames.length - 1));
  part("step").value = at;
  part("back").disabled = at === 0;
  part("forward").disabled = at === frames.length - 1;
  [...part("said").children].forEach((item, turn) => item.classList.toggle("now", turn === frames[at].turn));
  const turn = shown[chosen].turns[frames[at].turn], now = part("said").children[frames[at].turn];
  if (now) part("said").scrollTop = now.offsetTop - (part("said").clientHeight - now.offsetHeight) / 2;
  part("raw").hidden = !turn?.written;
  part("written-caption").textContent = turn?.written?.caption ?? "";
  part("written").textContent = turn?.written?.text ?? "";
  if (turn?.form) drawForm(turn, frames[at].turn);
  else for (const side of ["predicted", "gold"]) drawSide(side, shown[chosen], frames[at]);
}

function choose(index) {
  chosen = index;
  const example = shown[index];
  frames = framesOf(example);
  part("example").selectedIndex = index;
  part("viewer").classList.toggle("forms", example.start === null);
  part("form").hidden = example.start !== null;
  part("sides").hidden = example.start === null;
  part("step").max = frames.length - 1;
  part("fault").textContent = example.fault && `Prediction: ${example.fault.replace("_", " ")}.`;
  part("said").replaceChildren(...example.turns.map((turn, number) => {
    const item = element("li", turn.said, turn.right === null ? "" : turn.right ? "right" : "wrong");
    if (turn.form) {
      item.replaceChildren(...["assistant", "user"].filter((who) => turn[who].length).map((who) => spoken(who, turn[who])));
    }
    item.onclick = () => go(frames.findLastIndex((frame) => frame.turn === number));
    return item;
  }));
  go(firstError(example));
}

// The first frame of the first wrong turn in which the two sides part, or else where to begin.
function firstError(example) {
  const turn = example.turns.findIndex((each) => each.right === false);
  if (turn < 0) return example.start === null ? frames.length - 1 : 0;
  const parts = (frame) => {
    const [one, other] = ["predicted", "gold"].map((side) => example.turns[turn][side][frame.step]);
    return one?.picture !== other?.picture || one?.action !== other?.action;
  };
  const inTurn = frames.filter((frame) => frame.turn === turn);
  return frames.indexOf(data.by_actions && inTurn.find(parts) || inTurn.at(-1));
}

function filter() {
  const outcome = part("outcome").value;
  shown = data.examples.filter((example) => example.split === part("split").value
    && (outcome === "all" || example.right === (outcome === "right")));
  part("example").replaceChildren(...shown.map((example) =>
    element("option", `${example.right ? "✓" : "✗"} ${example.id}: ${example.turns[0].said}`)));
  part("viewer").hidden = !shown.length;
  part("nothing").hidden = shown.length > 0;
  if (shown.length) choose(0);
}

// Every system shows the same episodes, so a change of system stays on this episode and turn.
function switchSystem() {
  const before = shown[chosen], frame = frames[at];
  const isSame = (example) => example.split === part("split").value && example.number === before?.number;
  const same = part("split").dataset.group === "System" && data.examples.find(isSame);
  if (same && same.right !== before.right) part("outcome").value = "all";
  filter();
  if (!same) return;
  choose(shown.indexOf(same));
  go(frames.findLastIndex((each) => each.turn === frame.turn && each.step <= frame.step));
}

for (const split of new Set(data.examples.map((example) => example.split))) {
  part("split").append(new Option(split, split));
}
part("split").onchange = switchSystem;
part("outcome").onchange = filter;
part("example").onchange = () => choose(part("example").selectedIndex);
part("step").oninput = () => go(Number(part("step").value));
part("back").onclick = () => go(at - 1);
part("forward").onclick = () => go(at + 1);
filter();
