// What has been played with one model, and the calls that change it. It touches no element.

export async function call(path, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`playground/${path}`, sent);
  } catch {
    throw new Error("The server does not answer. Is worldstep serve still running?");
  }
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const stateAfter = (turn) => turn.frames.at(-1).state;

// A conversation is never changed, so a failed call loses nothing, and undo keeps the old one.
// Each turn holds what the user `asked`: {said, below} and, if corrected, {fix: {actions, after}}.
export class Conversation {
  constructor(model, start, turns = []) {
    Object.assign(this, { model, start, turns });
  }

  static async begin(model, world = {}) {
    return new Conversation(model, await call(`${encodeURIComponent(model)}/start`, world));
  }

  // The turn, or the start, that the turn at `index` began from.
  before(index) {
    return this.turns.slice(0, index).findLast((turn) => !turn.refused) ?? this.start;
  }

  upTo(count) {
    return new Conversation(this.model, this.start, this.turns.slice(0, count));
  }

  async play(...requests) {
    let played = this;
    for (const asked of requests) {
      const turn = { asked, ...await played.#answer(asked) };
      played = new Conversation(this.model, this.start, [...played.turns, turn]);
    }
    return played;
  }

  // Changes what one turn asked, and plays the later ones again. A fix holds only for its own state.
  async replace(index, asked) {
    let played = await this.upTo(index).play(asked);
    for (let at = index + 1; at < this.turns.length; at++) {
      const fits = stateAfter(played.before(at)) === stateAfter(this.before(at));
      played = await played.play({ ...this.turns[at].asked, ...!fits && { fix: undefined } });
    }
    return played;
  }

  #answer(asked) {
    const model = encodeURIComponent(this.model);
    if (asked.fix) return call(`${model}/correct`, { state: stateAfter(this.before(Infinity)), ...asked.fix });
    const done = this.turns.filter((turn) => !turn.refused);
    const fixed = done.findLastIndex((turn) => turn.asked.fix);
    return call(`${model}/follow`, {
      state: stateAfter(done[fixed] ?? this.start),
      instructions: [...done.slice(fixed + 1).map((turn) => turn.asked.said), asked.said],
      min_confidence: asked.below,
    });
  }

  get frames() {
    return [this.start, ...this.turns].flatMap((turn, at) => turn.frames.map((frame) => ({ ...frame, turn: at - 1 })));
  }

  toHash() {
    const saved = { model: this.model, state: stateAfter(this.start), turns: this.turns.map((turn) => turn.asked) };
    return `#${encodeURIComponent(JSON.stringify(saved))}`;
  }

  static async fromHash(hash) {
    let saved;
    try {
      saved = JSON.parse(decodeURIComponent(hash.slice(1)));
      saved.turns = saved.turns.map(({ said, below, fix }) => ({ said, below, fix }));
    } catch {
      throw new Error("This link is damaged, or was cut short.");
    }
    return (await Conversation.begin(saved.model, { state: saved.state })).play(...saved.turns);
  }

  toEpisode() {
    const done = this.turns.filter((turn) => !turn.refused);
    return {
      id: `playground-${Date.now()}`,
      world: this.start.world,
      state: stateAfter(this.start),
      instructions: done.map((turn) => turn.asked.said),
      states: done.map(stateAfter),
      ...this.start.has_actions && { actions: done.map((turn) => turn.is_one_turn ? turn.actions : null) },
      tags: { source: "playground", labels: done.some((turn) => turn.asked.fix) ? "model, corrected" : "model" },
    };
  }
}
