import { Conversation } from "./conversation.js";
import { call } from "./server.js";

const isUsers = (turn) => turn.asked.speaker === "user";

export function valueIn(form, keys) {
  const value = keys.reduce((holder, key) => holder && Object.hasOwn(holder, key) ? holder[key] : null, form);
  return value === "" || value?.length === 0 ? null : value;
}

// Returns undefined for an object that is left empty, which JSON then leaves out.
function withValue(form, [key, ...inner], value) {
  const held = inner.length ? withValue(valueIn(form, [key]), inner, value) : value;
  const entries = Object.entries({ ...form, [key]: held }).filter(([, each]) => each != null);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

// A turn here is a message, which asks {speaker, said}, or a correction, which asks {fix: {field, value}}.
export class FormConversation extends Conversation {
  get last() {
    return this.turns.at(-1) ?? this.start;
  }

  // One for each of the user's messages. Its turns end at `end`, after the corrections to its form.
  get followed() {
    const places = this.turns.flatMap((turn, at) => isUsers(turn) ? [at] : []);
    return places.map((at, index) => ({
      at,
      end: places[index + 1] ?? this.turns.length,
      assistant: this.assistantBetween(places[index - 1] ?? 0, at),
      user: this.turns[at].asked.said,
    }));
  }

  // The server joins them in this way, and evidence counts the characters of the whole.
  assistantBetween(from, to) {
    const asked = this.turns.slice(from, to).map((turn) => turn.asked);
    return asked.filter(({ speaker }) => speaker === "assistant").map(({ said }) => said).join("\n");
  }

  async answer({ speaker, said, fix }) {
    const path = `v1/track/${encodeURIComponent(this.model)}`, { state, memory, confidence } = this.last;
    if (!fix) return call(path, { state, memory, messages: [{ role: speaker, content: said }] });
    const keys = this.#keysOf(fix.field);
    const checked = await call(path, { state: withValue(state, keys, fix.value), messages: [] });
    return { ...checked, memory, confidence, changes: [{ field: fix.field, value: valueIn(checked.state, keys), isFix: true }] };
  }

  // Sets a field of the form as it stands after `count` turns, and plays the later ones again.
  async correct(count, fix) {
    const since = this.turns.slice(0, count).findLastIndex(isUsers) + 1, earlier = this.upTo(since);
    const others = this.turns.slice(since, count).filter((turn) => turn.asked.fix?.field !== fix.field);
    const asked = (turns) => turns.map((turn) => turn.asked);
    const unfixed = await earlier.play(...asked(others)), fixed = await unfixed.play({ fix });
    // A fix that says what the model itself wrote is no correction, so it is not kept.
    const [own, given] = [unfixed, fixed].map(({ last }) => JSON.stringify(valueIn(last.state, this.#keysOf(fix.field))));
    return (own === given ? unfixed : fixed).play(...asked(this.turns.slice(count)));
  }

  #keysOf(path) {
    const field = this.start.fields.find((each) => each.path === path);
    if (!field) throw new Error(`This model's form has no field ${path}.`);
    return field.keys;
  }

  toEpisode() {
    const { followed } = this;
    return this.episode({
      state: this.upTo(followed[0].at).last.state,
      assistant: followed.map(({ assistant }) => assistant),
      instructions: followed.map(({ user }) => user),
      states: followed.map(({ end }) => this.upTo(end).last.state),
    });
  }
}
