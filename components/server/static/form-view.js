// A conversation beside its form.
import { element, part } from "./elements.js";
import { controlFor, read, write, written } from "./form-controls.js";
import { valueIn } from "./form-conversation.js";

const UNSURE = 0.8;  // A change below this confidence is drawn as doubtful.

// The server counts characters, where JavaScript's own indices count UTF-16 units.
const between = (text, start, end) => [...text].slice(start, end).join("");

// A list has a change for each item, and each holds the whole list.
const distinct = (changes) => [...new Set(changes.map(({ field, value, isFix }) => `${field} → ${written(value)}${isFix ? " (corrected)" : ""}`))];

export class FormView {
  #change; #shown; #rows = []; #bubbles = []; #picked = null; #pointed = null;

  // `change(waiting, make, options)` has the page show the conversation that `make` returns.
  constructor(change) {
    this.#change = change;
    part("latest").onclick = () => {
      this.#pick(null);
      part("instruction").focus();
    };
  }

  show(conversation, grew) {
    const keepsPlace = conversation.start === this.#shown?.start && conversation.followed.length === this.#shown.followed.length;
    if (conversation.start !== this.#shown?.start) {
      this.#rows = conversation.start.fields.map((field, index) => this.#row(field, index));
      this.#pointed = null;
      part("fields").replaceChildren(...this.#rows.map(({ item }) => item));
    }
    this.#shown = conversation;
    this.#drawChat();
    this.#hideUsedExamples();
    this.#pick(keepsPlace ? this.#picked : null);
    if (!keepsPlace || (grew && !conversation.last.asked.fix)) part("chat").scrollTop = part("chat").scrollHeight;
  }

  static summary({ asked, changes, withheld }) {
    if (asked.speaker === "assistant") return "The form changes when the user answers.";
    const doubts = withheld ? ` Withheld, as unsure or against the schema: ${distinct(withheld).join("; ")}.` : "";
    return (changes.length ? `Changed ${distinct(changes).join("; ")}.` : "Nothing changed.") + doubts;
  }

  // On a phone they stand between the conversation and its form.
  #hideUsedExamples() {
    const said = new Set(this.#shown.followed.map(({ user }) => user)), buttons = [...part("examples").children];
    const focused = buttons.find((button) => button === document.activeElement);
    for (const button of buttons) button.hidden = said.has(button.textContent);
    if (focused?.hidden) (buttons.find((button) => !button.hidden) ?? part("chat")).focus();
  }

  #drawChat() {
    const { followed, turns } = this.#shown, items = [];
    const hadFocus = part("chat").contains(document.activeElement);
    const bubble = (speaker, tag, text, onclick) => {
      const item = element("li", speaker), said = element(tag, "said", text, onclick);
      item.append(element("span", "speaker", speaker), said);
      if (text) items.push(item);
      return said;
    };
    this.#bubbles = followed.map(({ assistant, user, at, end }, index) => {
      const pick = () => {
        this.#pick(index < followed.length - 1 ? index : null);
        part("form-title").scrollIntoView({ block: "nearest" });
      };
      const pair = { assistant: bubble("assistant", "p", assistant), user: bubble("user", "button", user, pick) };
      const changes = element("p", "changes");
      for (const { asked, changes: made } of turns.slice(at, end)) {
        changes.append(...distinct(made).map((text) => element("span", asked.fix ? "fixed" : "", text)));
      }
      pair.user.after(changes);
      return pair;
    });
    bubble("assistant", "p", this.#shown.assistantBetween(followed.at(-1)?.at ?? 0));
    part("chat").replaceChildren(...items);
    if (hadFocus) part("instruction").focus();
  }

  // Shows the form after the user's message at `index`, or the latest form if that is null.
  #pick(index) {
    const { followed, turns } = this.#shown, picked = followed.at(index ?? -1);
    const until = this.#shown.upTo(picked?.end ?? turns.length), { state, missing, confidence } = until.last;
    this.#picked = index;
    this.#bubbles.forEach(({ user }, at) => user.parentElement.classList.toggle("now", at === index));
    part("form-title").textContent = index === null ? "The form" : `The form after turn ${index + 1}`;
    part("latest").hidden = index === null;
    part("form-confidence").textContent = picked ? `confidence ${confidence.toFixed(2)}` : "";
    for (const row of this.#rows) {
      const value = valueIn(state, row.field.keys), isOwn = ({ field }) => field === row.field.path;
      const at = until.turns.findLastIndex((turn) => turn.changes.some(isOwn)), changes = turns[at]?.changes.filter(isOwn) ?? [];
      // What the user is typing in one field must outlive the answer about another.
      if (JSON.stringify(value) !== JSON.stringify(row.value)) write(row.control, value);
      Object.assign(row, { value, evidence: changes.map((change) => change.evidence).filter((each) => this.#bubbleOf(each)) });
      const isMissing = missing.includes(row.field.path), sure = Math.min(...changes.map((change) => change.confidence));
      const source = at < 0 ? "" : turns[at].asked.fix ? "Set by you" : `${this.#quoted(row)}confidence ${sure.toFixed(2)}`;
      row.note.textContent = [isMissing && "Still needed", source].filter(Boolean).join(" · ");
      row.item.classList.toggle("missing", isMissing);
      row.item.classList.toggle("changed", at >= (picked?.at ?? 0));
      row.item.classList.toggle("unsure", sure < UNSURE);
    }
    this.#mark(this.#pointed);
  }

  #quoted({ evidence }) {
    const words = evidence.map((each) => `“${between(this.#bubbleOf(each).textContent, each.start, each.end)}”`);
    return words.length ? `from ${words.join(", ")}, ` : "";
  }

  #bubbleOf(evidence) {
    return evidence && this.#bubbles[evidence.turn]?.[evidence.speaker];
  }

  // Marks the words that a row's value came from, and no others.
  #mark(row) {
    const chat = part("chat");
    this.#pointed = row;
    for (const { parentElement: bubble } of chat.querySelectorAll("mark")) bubble?.replaceChildren(bubble.textContent);
    // From the last to the first, so that each lies in its bubble's first piece of text.
    for (const each of row?.evidence.toSorted((a, b) => b.start - a.start) ?? []) {
      const plain = this.#bubbleOf(each).firstChild, { start, end } = each, text = plain.textContent;
      plain.replaceWith(between(text, 0, start), element("mark", "", between(text, start, end)), between(text, end));
    }
    // Only the conversation scrolls, as the page must hold still under the pointer.
    const frame = chat.getBoundingClientRect(), { top, bottom } = chat.querySelector("mark")?.getBoundingClientRect() ?? frame;
    if (top < frame.top || bottom > frame.bottom) chat.scrollTop += top - frame.top - frame.height / 2;
  }

  #row(field, index) {
    const item = element("li", ""), label = element("label", "", field.path), note = element("p", "quiet");
    const control = controlFor(field), row = { field, item, control, note };
    label.htmlFor = control.id = `field-${index}`;
    label.title = field.description;
    control.setAttribute("aria-describedby", note.id = `note-${index}`);
    control.onchange = () => this.#correct(row);
    item.onpointerenter = control.onfocus = () => this.#mark(row);
    item.onpointerleave = () => this.#mark(this.#rows.find((each) => each.control === document.activeElement));
    control.onblur = () => this.#pointed === row && this.#mark(null);
    item.append(label, control, note);
    return row;
  }

  async #correct(row) {
    const fix = { field: row.field.path, value: read(row.field, row.control) }, index = this.#picked;
    const make = (now) => now.correct(now.followed[index]?.end ?? now.turns.length, fix);
    const done = () => `Set ${fix.field} to ${written(fix.value)}.`;
    if (!await this.#change("Correcting…", make, { done, errorId: "field-error" })) write(row.control, row.value);
  }
}
