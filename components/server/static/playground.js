// The page around a conversation: its model, its address, undo, and the queue of changes.
import { element, enable, onSubmit, part, showError, tell } from "./elements.js";
import { FormConversation } from "./form-conversation.js";
import { FormView } from "./form-view.js";
import { call, cancel, cancelling } from "./server.js";
import { WorldConversation } from "./world-conversation.js";
import { WorldView } from "./world-view.js";

const views = { world: new WorldView(change), form: new FormView(change) };
const kindOf = (conversation) => conversation instanceof FormConversation ? "form" : "world";
const speakers = part("say").elements.speaker;
let now, earlier = [], written, queue = Promise.resolve();

async function conversationWith(model, world = {}) {
  const start = await call(`playground/${encodeURIComponent(model)}/start`, world);
  return new (start.fields ? FormConversation : WorldConversation)(model, start);
}

// Is null for the model's own default.
function threshold() {
  const typed = part("threshold").value.trim(), value = Number(typed.replace(",", "."));
  if (!typed) return null;
  if (value >= 0 && value <= 1) return value;
  part("options").open = true;
  throw new Error(`The confidence must be from 0 to 1, such as 0.5 for 50%, not ${typed}. Leave it empty for the model's own rule.`);
}

// The address may be the only copy of a session, so another session goes after it in the history.
function writeAddress(isNewSession) {
  const keeps = location.hash && (isNewSession || location.hash !== written);
  const hash = `#${encodeURIComponent(JSON.stringify({ ...now.saved, below: part("threshold").value }))}`;
  history[keeps ? "pushState" : "replaceState"](null, "", hash);
  written = location.hash;
}

function show(conversation, isLink = false) {
  const continues = conversation.start === now?.start, { start } = conversation;
  const grew = continues && conversation.turns.length > now.turns.length;
  if (isLink || conversation.model !== now?.model) earlier = [];
  if (!isLink && conversation.model !== now?.model) part("threshold").value = "";
  now = conversation;
  document.body.dataset.kind = kindOf(now);
  part("model").value = now.model;
  part("random").hidden = !start.has_random;
  part("empty").hidden = now.turns.length > 0;
  part("unopened").hidden = true;
  if (!continues) {
    part("hint").textContent = start.hint;
    part("pasted").value = start.fields ? JSON.stringify(start.state) : start.state;
    part("threshold").placeholder = start.min_confidence || "default";
    part("examples").replaceChildren(...start.examples.map(exampleButton));
    nameSpeaker("user");
  }
  views[kindOf(now)].show(now, grew);
  enable("undo", earlier.length > 0 || now.turns.length > 0);
  enable("download", now.followed.length > 0);
  writeAddress(!continues && !isLink);
}

// Changes wait their turn, so that what is typed during a call is not lost. Returns whether it worked.
function queued(waiting, work, errorId = "error") {
  const signal = cancelling();
  queue = queue.then(async () => {
    for (const id of ["error", "field-error", errorId]) showError(id, null);
    tell(waiting);
    document.body.classList.add("busy");
    try {
      signal.throwIfAborted();
      tell(await work() ?? "");
      return true;
    } catch (error) {
      tell(signal.aborted ? "Cancelled." : "");
      if (!signal.aborted) showError(errorId, error);
      if (now) part("model").value = now.model;
      return false;
    } finally {
      document.body.classList.remove("busy");
    }
  });
  return queue;
}

function change(waiting, make, { done, errorId } = {}) {
  return queued(waiting, async () => {
    const made = await make(now);
    if (made !== now) {
      earlier.push(now);
      show(made);
    }
    return done?.(made);
  }, errorId);
}

const begin = (model, world) => change(model === now?.model ? "Loading…" : `Loading ${model}. Its first use can take a while…`, () => conversationWith(model, world));

// `prompt` is what the assistant says first, unless it has already spoken.
async function say(said, speaker, prompt) {
  const make = () => {
    if (kindOf(now) === "world") return now.play({ said, below: threshold() });
    const prompts = prompt && now.last.asked?.speaker !== "assistant";
    return now.play(...prompts ? [{ speaker: "assistant", said: prompt }] : [], { speaker, said });
  };
  const done = (made) => views[kindOf(made)].constructor.summary(made.turns.at(-1));
  nameSpeaker("user");
  if (!await change("Thinking…", make, { done }) && !part("instruction").value) {
    part("instruction").value = said;
    nameSpeaker(speaker);
  }
}

function nameSpeaker(speaker) {
  speakers.value = speaker;
  const name = kindOf(now) === "form" ? `What the ${speaker} says` : "Type an instruction";
  part("instruction").placeholder = part("instruction").ariaLabel = name;
}

const exampleButton = ({ said, assistant }) => element("button", "", said, () => say(said, "user", assistant));

function readAddress() {
  try {
    const saved = JSON.parse(decodeURIComponent(location.hash.slice(1)));
    return { ...saved, turns: saved.turns.map(({ speaker, said, below, fix }) => ({ speaker, said, below, fix })) };
  } catch {
    throw new Error("This link is damaged, or was cut short.");
  }
}

// Plays the address, or starts the first model. If that fails, the address stays as it is.
async function open() {
  const worked = await queued(location.hash ? "Playing the link…" : "Loading…", async () => {
    if (!part("model").length) part("model").append(...(await call("playground/models")).map((name) => new Option(name, name)));
    const saved = location.hash ? readAddress() : { model: part("model").value, turns: [] };
    const played = await (await conversationWith(saved.model, { state: saved.state })).play(...saved.turns);
    part("threshold").value = saved.below ?? saved.turns.at(-1)?.below ?? "";
    written = location.hash;
    show(played, true);
  });
  part("unopened").hidden = worked;
}

onSubmit("say", () => {
  const said = part("instruction").value.trim();
  part("instruction").value = "";
  if (said) say(said, speakers.value);
  else queued("", () => "Type something first, or pick an example.");
});
onSubmit("paste", () => begin(now.model, { state: part("pasted").value }));
part("model").onchange = () => {
  const model = part("model").value;
  if (!now?.turns.length || confirm(`Leave this conversation, and start one with ${model}?`)) begin(model);
  else part("model").value = now.model;
};
part("threshold").onchange = () => queued("", () => {
  threshold();
  writeAddress(false);
});
part("speakers").onchange = () => nameSpeaker(speakers.value);
part("random").onclick = () => begin(now.model, { random: true });
part("retry").onclick = window.onhashchange = open;
part("afresh").onclick = () => begin(part("model").value);
part("cancel").onclick = () => {
  cancel();
  part("instruction").focus();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") cancel();
};
part("undo").onclick = () => queued("", () => {
  if (!earlier.length && !now.turns.length) return "There is nothing to undo.";
  show(earlier.pop() ?? now.upTo(-1));  // A link has turns, but nothing earlier.
  return "Undone.";
});
part("link").onclick = () => queued("", async () => {
  writeAddress(false);
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  return copied ? "The link is copied." : "The address bar holds the link.";
});
part("download").onclick = () => queued("", () => {
  if (!now.followed.length) return "There is no turn to download yet.";
  const episode = now.toEpisode(), download = `${episode.id}.jsonl`;
  const href = URL.createObjectURL(new Blob([`${JSON.stringify(episode)}\n`], { type: "application/jsonl" }));
  Object.assign(element("a", ""), { href, download }).click();
  URL.revokeObjectURL(href);
  return `Saved as ${download}.`;
});

await open();
part("instruction").focus();
