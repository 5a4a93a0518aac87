// The page. Users' text is only ever set as text. The pictures are markup that the server escaped.
import { Conversation, call } from "./conversation.js";

const part = (id) => document.getElementById(id);
const LONGEST_ANIMATION = 3000, FRAME_TIME = 280;  // in milliseconds
let now, frames = [], at = 0, timer, fixing, queue = Promise.resolve();
const earlier = [];

function element(tag, className, text, onclick) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "", onclick });
}

// A disabled button would drop the keyboard's focus.
function enable(id, enabled) {
  part(id).setAttribute("aria-disabled", !enabled);
}

function showError(id, error) {
  part(id).hidden = !error;
  part(id).textContent = error?.message ?? "";
}

function go(frame) {
  clearTimeout(timer);
  at = Math.max(0, Math.min(frame, frames.length - 1));
  const { svg, state, action, turn } = frames[at];
  part("picture").innerHTML = svg;
  part("state").textContent = state;
  part("action").textContent = turn < 0 ? "Start" : action || `Turn ${turn + 1}`;
  part("timeline").value = at;
  part("timeline").setAttribute("aria-valuetext", part("action").textContent);
  enable("back", at > 0);
  enable("forward", at < frames.length - 1);
  [...part("turns").children].forEach((item, index) => item.classList.toggle("now", index === turn));
}

function animate(from) {
  const pause = Math.min(FRAME_TIME, LONGEST_ANIMATION / (frames.length - from));
  const step = (frame) => {
    go(frame);
    if (at < frames.length - 1) timer = setTimeout(step, pause, at + 1);
  };
  step(matchMedia("(prefers-reduced-motion: reduce)").matches ? frames.length : from);
}

function turnItem(turn, index) {
  const item = element("li", turn.refused ? "refused" : ""), row = element("p", "row quiet");
  const end = () => go(frames.findLastIndex((frame) => frame.turn <= index));
  item.append(element("button", "said", turn.asked.said, end));
  if (turn.refused) item.append(element("p", "warning", turn.refused));
  if (turn.actions) {
    const more = turn.actions.length > 12 ? `, and ${turn.actions.length - 12} more` : "";
    item.append(element("p", "quiet", (turn.actions.slice(0, 12).join(", ") || "no action") + more));
  }
  if (turn.unknown_words?.length && !turn.refused) {
    item.append(element("p", "warning", `Unknown words: ${turn.unknown_words.join(", ")}`));
  }
  if (turn.asked.fix) {
    row.append("Corrected by you");
  } else if (!turn.refused) {
    const meter = Object.assign(element("meter", ""), { value: turn.confidence, ariaHidden: true });
    row.append(meter, `confidence ${turn.confidence.toFixed(2)}`);
  } else if (turn.confidence < turn.asked.below) {
    const anyway = () => now.replace(index, { ...turn.asked, below: 0 });
    row.append(element("button", "anyway", "Do it anyway", () => change("Thinking…", anyway)));
  }
  row.append(element("button", "fix", "Fix this turn", () => openFix(index)));
  item.append(row);
  return item;
}

function show(conversation) {
  const grew = conversation.start === now?.start && conversation.turns.length > now.turns.length;
  const known = frames.length;
  if (conversation.model !== now?.model) part("threshold").value = conversation.start.min_confidence;
  now = conversation;
  frames = now.frames;
  part("model").value = now.model;
  part("pasted").value = frames[0].state;
  part("timeline").max = frames.length - 1;
  part("random").hidden = !now.start.has_random;
  part("empty").hidden = now.turns.length > 0;
  const hadFocus = part("turns").contains(document.activeElement);
  part("turns").replaceChildren(...now.turns.map(turnItem));
  if (hadFocus) part("instruction").focus();
  if (!grew) {
    part("examples").replaceChildren(...now.start.examples.map((text) => element("button", "", text, () => say(text))));
  }
  enable("undo", earlier.length > 0 || now.turns.length > 0);
  enable("download", now.turns.some((turn) => !turn.refused));
  history.replaceState(null, "", now.toHash());
  animate(grew ? known : frames.length);
}

// Changes wait their turn, so that an instruction that is typed during a call is not lost.
function change(waiting, make, errorId = "error") {
  queue = queue.then(async () => {
    showError(errorId, null);
    part("status").textContent = waiting;
    document.body.classList.add("busy");
    try {
      const made = await make();
      if (now) earlier.push(now);
      show(made);
      return true;
    } catch (error) {
      showError(errorId, error);
      if (now) part("model").value = now.model;
      return false;
    } finally {
      part("status").textContent = "";
      document.body.classList.remove("busy");
    }
  });
  return queue;
}

async function say(said) {
  const below = Number(part("threshold").value);
  const worked = await change("Thinking…", () => {
    if (!now) throw new Error("No model is loaded.");
    return now.play({ said, below });
  });
  if (!worked) part("instruction").value ||= said;
  const last = worked && now.turns.at(-1);
  if (last) part("status").textContent = last.refused ?? `Done, with confidence ${last.confidence.toFixed(2)}.`;
}

function openFix(index) {
  const turn = now.turns[index], before = now.before(index);
  fixing = { index, state: (turn.frames.at(-1) ?? before.frames.at(-1)).state };
  part("fix-said").textContent = turn.asked.said;
  part("fix-by-actions").hidden = !now.start.has_actions;
  part("fix-by-state").hidden = part("fix-actions").required = now.start.by_actions;
  part("fix-state-label").textContent = now.start.has_actions ? "Or the right state" : "The right state";
  part("legal").replaceChildren(...before.legal.map((action) => new Option(action)));
  part("fix-actions").value = "";
  part("fix-actions").placeholder = before.legal[0] ?? "";
  part("fix-state").value = fixing.state;
  showError("fix-error", null);
  part("fixing").showModal();
}

function onSubmit(id, handle) {
  part(id).onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}

const begin = (model, world) => change(`Loading ${model}…`, () => Conversation.begin(model, world));
const restore = () => change("Playing the link…", () => Conversation.fromHash(location.hash));

onSubmit("say", () => {
  const said = part("instruction").value.trim();
  part("instruction").value = "";
  if (said) say(said);
});
onSubmit("paste", () => begin(part("model").value, { state: part("pasted").value }));
onSubmit("fix", async () => {
  const actions = part("fix-actions").value.trim();
  const fix = actions ? { actions } : { after: part("fix-state").value };
  const corrected = () => now.replace(fixing.index, { ...now.turns[fixing.index].asked, fix });
  if (await change("Correcting…", corrected, "fix-error")) {
    part("fixing").close();
    part("instruction").focus();
  }
});
part("fix-cancel").onclick = () => part("fixing").close();
part("model").onchange = () => begin(part("model").value);
part("random").onclick = () => begin(part("model").value, { random: true });
part("timeline").oninput = () => now && go(Number(part("timeline").value));
part("back").onclick = () => now && go(at - 1);
part("forward").onclick = () => now && go(at + 1);
part("undo").onclick = () => {
  // A restored link has turns, but nothing earlier.
  queue = queue.then(() => now && show(earlier.pop() ?? now.upTo(-1)));
};
part("link").onclick = async () => {
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  part("status").textContent = copied ? "The link is copied." : "The address bar holds the link.";
};
part("download").onclick = () => {
  if (part("download").ariaDisabled === "true") return;
  const episode = now.toEpisode();
  const href = URL.createObjectURL(new Blob([`${JSON.stringify(episode)}\n`], { type: "application/jsonl" }));
  Object.assign(element("a", ""), { href, download: `${episode.id}.jsonl` }).click();
  URL.revokeObjectURL(href);
};
window.onhashchange = restore;

try {
  const names = await call("models");
  part("model").replaceChildren(...names.map((name) => new Option(name, name)));
  if (!location.hash) {
    await begin(names[0]);
  } else if (!await restore()) {
    const cause = new Error(part("error").textContent);
    await begin(names[0]);
    showError("error", cause);
  }
} catch (error) {
  showError("error", error);
}
