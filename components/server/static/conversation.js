// What has been played with one model. It touches no element.
// A conversation is never changed, so a failed call loses nothing, and undo keeps the old one.
// Each turn holds what the user `asked`, and the server's answer. A subclass supplies `answer`.
export class Conversation {
  constructor(model, start, turns = []) {
    Object.assign(this, { model, start, turns });
  }

  withTurns(turns) {
    return new this.constructor(this.model, this.start, turns);
  }

  upTo(count) {
    return this.withTurns(this.turns.slice(0, count));
  }

  async play(...requests) {
    let played = this;
    for (const asked of requests) {
      played = played.withTurns([...played.turns, { asked, ...await played.answer(asked) }]);
    }
    return played;
  }

  // What a link needs to play it again.
  get saved() {
    return { model: this.model, state: this.start.state, turns: this.turns.map((turn) => turn.asked) };
  }

  episode(labelled) {
    const labels = this.turns.some((turn) => turn.asked.fix) ? "model, corrected" : "model";
    const { world, state } = this.start;
    return { id: `playground-${Date.now()}`, world, state, ...labelled, tags: { source: "playground", labels } };
  }
}
