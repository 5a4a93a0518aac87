// A world's picture, its timeline and its turns. The pictures are markup that the server escaped.
import { element, enable, onSubmit, part, showError } from "./elements.js";
import { cancel } from "./server.js";

const LONGEST_ANIMATION = 3000, FRAME_TIME = 280;  // in milliseconds
const ACTIONS_LISTED = 12;

export class WorldView {
  #change; #shown; #frames = []; #at = 0; #timer; #fixing;

  // `change(waiting, make, options)` has the page show the conversation that `make` returns.
  constructor(change) {
    this.#change = change;
    part("timeline").oninput = () => this.#go(Number(part("timeline").value));
    part("back").onclick = () => this.#go(this.#at - 1);
    part("forward").onclick = () => this.#go(this.#at + 1);
    part("fix-cancel").onclick = () => part("fixing").close();
    part("fixing").onclose = () => part("fixing").returnValue || cancel();
    onSubmit("fix", () => this.#fix());
  }

  show(conversation, grew) {
    const known = this.#frames.length, hadFocus = part("turns").contains(document.activeElement);
    this.#shown = conversation;
    this.#frames = conversation.frames;
    part("timeline").max = this.#frames.length - 1;
    part("turns").replaceChildren(...conversation.turns.map((turn, index) => this.#item(turn, index)));
    if (hadFocus) part("instruction").focus();
    this.#animate(grew ? known : this.#frames.length);
  }

  static summary(turn) {
    return turn.refused ?? `Done, with confidence ${turn.confidence.toFixed(2)}.`;
  }

  #go(frame) {
    clearTimeout(this.#timer);
    const at = this.#at = Math.max(0, Math.min(frame, this.#frames.length - 1));
    const { svg, state, action, turn } = this.#frames[at];
    part("picture").innerHTML = svg;
    part("state").textContent = state;
    part("action").textContent = turn < 0 ? "Start" : action || `Turn ${turn + 1}`;
    part("timeline").value = at;
    part("timeline").setAttribute("aria-valuetext", part("action").textContent);
    enable("back", at > 0);
    enable("forward", at < this.#frames.length - 1);
    [...part("turns").children].forEach((item, index) => item.classList.toggle("now", index === turn));
  }

  #animate(from) {
    const count = this.#frames.length, pause = Math.min(FRAME_TIME, LONGEST_ANIMATION / (count - from));
    const step = (frame) => {
      this.#go(frame);
      if (this.#at < count - 1) this.#timer = setTimeout(step, pause, this.#at + 1);
    };
    step(matchMedia("(prefers-reduced-motion: reduce)").matches ? count : from);
  }

  #item(turn, index) {
    const item = element("li", turn.refused ? "refused" : ""), row = element("p", "row quiet");
    item.append(element("button", "said", turn.asked.said, () => {
      this.#go(this.#frames.findLastIndex((frame) => frame.turn <= index));
      part("picture").scrollIntoView({ block: "nearest" });
    }));
    if (turn.refused) item.append(element("p", "warning", turn.refused));
    if (turn.actions) {
      const more = turn.actions.length - ACTIONS_LISTED, listed = turn.actions.slice(0, ACTIONS_LISTED).join(", ");
      item.append(element("p", "quiet", (listed || "no action") + (more > 0 ? `, and ${more} more` : "")));
    }
    const unknown = turn.unknown_words?.filter((word) => !turn.refused?.includes(`'${word}'`));
    if (unknown?.length) item.append(element("p", "warning", `Unknown words: ${unknown.join(", ")}`));
    if (turn.asked.fix) {
      row.append("Corrected by you");
    } else if (!turn.refused) {
      const meter = Object.assign(element("meter", ""), { value: turn.confidence, ariaHidden: true });
      row.append(meter, `confidence ${turn.confidence.toFixed(2)}`);
    } else if (turn.asked.below !== 0) {
      const anyway = (now) => now.replace(index, { ...turn.asked, below: 0 });
      const done = (made) => WorldView.summary(made.turns[index]);
      row.append(element("button", "anyway", "Do it anyway", () => this.#change("Thinking…", anyway, { done })));
    }
    row.append(element("button", "fix", "Fix this turn", () => this.#openFix(index)));
    item.append(row);
    return item;
  }

  #openFix(index) {
    const { start, turns } = this.#shown, { legal } = this.#shown.before(index);
    this.#fixing = index;
    part("fix-said").textContent = turns[index].asked.said;
    part("fix-by-actions").hidden = !start.has_actions;
    part("fix-by-state").hidden = part("fix-actions").required = start.by_actions;
    part("fix-state-label").textContent = start.has_actions ? "Or the right state, if one action leads to it" : "The right state";
    part("legal").replaceChildren(...legal.map((action) => new Option(action)));
    part("fix-actions").value = "";
    part("fix-actions").placeholder = legal[0] ?? "";
    part("fix-state").value = turns[index].state;
    showError("fix-error", null);
    part("fixing").returnValue = "";
    part("fixing").showModal();
  }

  async #fix() {
    const actions = part("fix-actions").value.trim(), index = this.#fixing;
    const fix = actions ? { actions } : { after: part("fix-state").value };
    const done = (made) => made.turns[index].asked.fix ? "Corrected." : "That is the model's own answer, so it is not marked as corrected.";
    if (await this.#change("Correcting…", (now) => now.correct(index, fix), { done, errorId: "fix-error" })) {
      part("fixing").close("fixed");
      part("instruction").focus();
    }
  }
}
